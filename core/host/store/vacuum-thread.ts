import { workerData } from "node:worker_threads";
import Sqlite from "better-sqlite3";

const LOCK_PATIENCE_MS = 30_000;

const database = new Sqlite(workerData as string, { fileMustExist: true, timeout: LOCK_PATIENCE_MS });
const emptyLog = (): void => {
  if (database.pragma("wal_checkpoint(TRUNCATE)", { simple: true }) !== 0) throw new Error("another program holds it");
};

/**
 * VACUUM parses the schema again, and this build of SQLite refuses strings in double quotes, which is how Temporal writes
 * its JSON paths. In single quotes they mean the same.
 */
function requoteJsonPaths(): void {
  const select = `SELECT name, sql FROM sqlite_schema WHERE sql LIKE '%"$.%'`;
  for (const { name, sql } of database.prepare<[], { name: string; sql: string }>(select).all()) {
    database.unsafeMode(true).pragma("writable_schema = ON");
    const update = database.prepare("UPDATE sqlite_schema SET sql = ? WHERE name = ? AND sql = ?");
    update.run(sql.replace(/"(\$\.\w+)"/g, "'$1'"), name, sql);
    database.pragma("writable_schema = RESET");
  }
}

try {
  // VACUUM needs room for a copy, so first give back what can be freed in place.
  database.pragma("incremental_vacuum");
  emptyLog();
  requoteJsonPaths();
  database.exec("VACUUM");
  emptyLog();
} catch (error) {
  // SQLite's own errors lose their message on the way out of a thread.
  throw new Error((error as Error).message, { cause: error });
} finally {
  database.close();
}
