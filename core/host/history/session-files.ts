import { constants, copyFileSync, createReadStream, existsSync, lstatSync } from "node:fs";
import { cp, mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { keepBetweenTurns, movedSecrets, readEnvironment } from "../environment/saved.ts";
import { DISK_MARK, scratchFolder, SESSION_DATABASE, sessionFolder } from "../paths.ts";
import { stopProcesses } from "../processes/index.ts";

/** The database of the tool `sql`. It exists once the session has used it. */
export function databaseFile(home: string, sessionId: string): string {
  return join(sessionFolder(home, sessionId), SESSION_DATABASE);
}

/** Gives a fork its parent's lifted secrets, and its own copies of the parent's database and scratch folder. */
export async function inheritFiles(home: string, parentId: string, forkId: string): Promise<void> {
  keepBetweenTurns(home, forkId, movedSecrets(readEnvironment(home, parentId) ?? {}));
  if (existsSync(databaseFile(home, parentId))) await copyDatabase(home, parentId, databaseFile(home, forkId));
  const markOf = (id: string): string => join(sessionFolder(home, id), DISK_MARK);
  if (existsSync(markOf(parentId))) copyFileSync(markOf(parentId), markOf(forkId));
  const [from, to] = [scratchFolder(home, parentId), scratchFolder(home, forkId)];
  if (!existsSync(from)) return;
  // A command may have left a socket or a FIFO there, which cannot be copied.
  const filter = (path: string): boolean => {
    const entry = lstatSync(path, { throwIfNoEntry: false });
    return !!entry && (entry.isFile() || entry.isDirectory() || entry.isSymbolicLink());
  };
  await rm(to, { recursive: true, force: true });
  await cp(from, to, { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE, filter });
}

/** A session's database as of one moment, in pieces. */
export async function* readDatabase(home: string, sessionId: string): AsyncGenerator<Buffer> {
  if (!existsSync(databaseFile(home, sessionId))) return;
  const scratch = await mkdtemp(join(sessionFolder(home, sessionId), "export-"));
  try {
    await copyDatabase(home, sessionId, join(scratch, "copy"));
    yield* createReadStream(join(scratch, "copy"), { highWaterMark: 1024 * 1024 });
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

async function copyDatabase(home: string, sessionId: string, to: string): Promise<void> {
  await (await import("../store/copy-sqlite.ts")).copySqlite(databaseFile(home, sessionId), to);
}

/** Stops a session's processes, and removes all that it has on this host. */
export async function removeFiles(home: string, sessionId: string): Promise<void> {
  const folder = sessionFolder(home, sessionId);
  await stopProcesses(folder);
  await rm(folder, { recursive: true, force: true, maxRetries: 5 });
}
