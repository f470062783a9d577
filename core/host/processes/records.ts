import { mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { listFolder } from "../files/look.ts";
import { replaceFile } from "../files/replace-file.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import type { ProcessIdentity } from "./identity.ts";

/** One command of one session. */
export type ProcessRef = { sessionFolder: string; id: string };

export type StartRecord = {
  command: string;
  startedAt: number;
  /** When the command is stopped as timed out. */
  deadline?: number;
  supervisor: ProcessIdentity;
  /** The command's shell. Its pid is also the id of the command's process group. A command in a guest has none here. */
  leader?: ProcessIdentity;
  /** The folder of its sandbox's record, if its processes or its ports can be reached only through that. */
  sandbox?: string;
};

/** A cancel writes this where the start record would go, so that no attempt can start the command afterwards. */
type Fence = { fenced: true };

/** A position in each of a command's two output streams, in bytes. */
export type Offsets = { stdout: number; stderr: number };

export type StopReason = "stopped" | "timed_out";

export type ExitRecord = { status: "exited" | "lost" | StopReason; exitCode?: number; written: Offsets };

export function processFolder({ sessionFolder, id }: ProcessRef): string {
  return join(sessionFolder, "processes", id);
}

/**
 * A session may have run thousands of commands, so the few that matter are indexed: `live` has an entry while any
 * process of the command may be left, and `cursors` has one once the command has outlasted its call.
 */
export function indexFile({ sessionFolder, id }: ProcessRef, index: "live" | "cursors"): string {
  return join(sessionFolder, "processes", index, id);
}

export function indexed(sessionFolder: string, index: "live" | "cursors"): string[] {
  return listFolder(indexFile({ sessionFolder, id: "" }, index));
}

/** Removes the records and output of the commands that began and ended between two times. */
export async function forgetCommands(sessionFolder: string, from: number, to: number): Promise<void> {
  const live = new Set(indexed(sessionFolder, "live"));
  for (const id of listFolder(processFolder({ sessionFolder, id: "" }))) {
    const ref = { sessionFolder, id };
    const start = live.has(id) ? undefined : readStarted(ref);
    // The record of its end is the last to be put in its folder.
    if (!start || start.startedAt < from || statSync(processFolder(ref)).mtimeMs >= to) continue;
    await rm(indexFile(ref, "cursors"), { force: true });
    await rm(processFolder(ref), { recursive: true, force: true });
  }
}

/** Creates a command's folder with `record` in it, in one step. Only one attempt can, and the others get false. */
export function createExclusively(ref: ProcessRef, record: StartRecord | Fence): boolean {
  const folder = processFolder(ref);
  mkdirSync(dirname(folder), { recursive: true, mode: 0o700 });
  const staged = mkdtempSync(`${folder}.`);
  try {
    writeFileSync(join(staged, "start.json"), JSON.stringify(record));
    renameSync(staged, folder);
    return true;
  } catch (error) {
    rmSync(staged, { recursive: true, force: true });
    if (readStart(ref)) return false;
    throw error;
  }
}

export function readStart(ref: ProcessRef): StartRecord | Fence | undefined {
  // A command runs only after its record is on disk, so a half-written record means that it never ran.
  return readRecord<StartRecord | Fence>(join(processFolder(ref), "start.json"), { fenced: true });
}

/** Undefined for a command that has not started, or never will. */
export function readStarted(ref: ProcessRef): StartRecord | undefined {
  const record = readStart(ref);
  return record && !("fenced" in record) ? record : undefined;
}

/** Keeps a command from ever starting. Gives its record if it has started already. */
export function preventStart(ref: ProcessRef): StartRecord | undefined {
  if (!readStart(ref)) createExclusively(ref, { fenced: true });
  return readStarted(ref);
}

export function readExit(ref: ProcessRef): ExitRecord | undefined {
  return readRecord(join(processFolder(ref), "exit.json"));
}

export function readRecord<T>(path: string, ifTorn?: T): T | undefined {
  const text = unlessMissing(() => readFileSync(path, "utf8"));
  if (text === undefined) return undefined;
  try {
    return JSON.parse(text) as T;
  } catch {
    return ifTorn;
  }
}

export function writeRecord(path: string, record: object): void {
  replaceFile(path, JSON.stringify(record));
}
