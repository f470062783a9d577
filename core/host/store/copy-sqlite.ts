import Sqlite from "better-sqlite3";

/** A consistent copy, also of a database that is being written. */
export async function copySqlite(from: string, to: string): Promise<void> {
  const source = new Sqlite(from, { fileMustExist: true });
  try {
    await source.backup(to);
  } finally {
    source.close();
  }
}
