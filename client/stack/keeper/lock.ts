import { statSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { codeOf } from "../../../core/errors.ts";
import { stackFolder } from "../state.ts";

interface Lock {
  /** False once the lock's file is gone, as it is when the home is deleted. */
  isHeld(): boolean;
}

/**
 * Takes the home's lock until this process ends, unless another has it. SQLite's is the kernel's file lock, which Node
 * does not expose: unlike a pid file, it is never stale.
 */
export function takeLock(home: string): Lock | undefined {
  const path = join(stackFolder(home), "keeper.lock");
  const database = new Database(path, { timeout: 500 });
  try {
    database.exec("PRAGMA journal_mode = MEMORY; BEGIN IMMEDIATE");
  } catch (error) {
    if (codeOf(error) === "SQLITE_BUSY") return undefined;
    throw error;
  }
  const { ino } = statSync(path);
  // The closure keeps the connection, and so the lock, from being collected.
  return { isHeld: () => database.inTransaction && statSync(path, { throwIfNoEntry: false })?.ino === ino };
}
