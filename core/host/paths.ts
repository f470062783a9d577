import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export type Environment = Readonly<Record<string, string | undefined>>;

/** The folder that holds all data. */
export function homeOf(env: Environment): string {
  return resolve(env.PERDURE_HOME || join(homedir(), ".perdure"));
}

export function makePrivateFolder(path: string): string {
  mkdirSync(path, { recursive: true, mode: 0o700 });
  return path;
}

/** A session's files on its host: environment, processes, database, traces. It may not exist yet. */
export function sessionFolder(home: string, sessionId: string): string {
  return join(home, "sessions", sessionId);
}

/** Starts the id that a host command has in place of a session's, when it asks what a new session would be like. */
export const UNSTORED_PREFIX = ".command-";

/** How such an id starts for this command. */
export const unstoredPrefixOf = (command: string): string => `${UNSTORED_PREFIX}${command}-`;

/** How the model names a session's scratch folder, to commands and to the file tools alike. */
export const SCRATCH_VARIABLE = "PERDURE_SCRATCH";

export function scratchFolder(home: string, rootId: string): string {
  return join(sessionFolder(home, rootId), "scratch");
}

/** The store, unless it is in PostgreSQL. */
export function storeFile(home: string): string {
  return join(home, "store.db");
}

/** Where the local stack's Temporal server keeps its histories. */
export function temporalDatabase(home: string): string {
  return join(home, "stack", "temporal.db");
}

/** The database of the `sql` tool, in a session's folder. */
export const SESSION_DATABASE = "session.sqlite";

/** The file, in a session's folder, by which a worker knows that this home has the session's local files. */
export const DISK_MARK = "disk-mark";

function findPackageRoot(folder: string): string {
  return existsSync(join(folder, "package.json")) ? folder : findPackageRoot(dirname(folder));
}

export const PACKAGE_ROOT: string = findPackageRoot(dirname(fileURLToPath(import.meta.url)));

/** A file of the build, such as a child process's entry point. Right from the source too, where tests run. */
export function builtFile(path: string): string {
  return join(PACKAGE_ROOT, "dist", path);
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as { version: string }).version;
}
