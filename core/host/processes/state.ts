import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { identify, isAlive } from "./identity.ts";
import {
  type ExitRecord,
  indexFile,
  processFolder,
  type ProcessRef,
  readExit,
  type StartRecord,
  type StopReason,
} from "./records.ts";
import { endProcessTree } from "./tree.ts";

export const PROCESS_STATUSES = ["running", "exited", "timed_out", "stopped", "lost"] as const;

export type ProcessStatus = (typeof PROCESS_STATUSES)[number];

export type ProcessState = { status: ProcessStatus; exit?: ExitRecord };

export function stateOf(ref: ProcessRef, start: StartRecord): ProcessState {
  // Looked at first: a supervisor records the exit before it ends, so one that is gone by now has written all it will.
  const watched = isAlive(start.supervisor) || isAlive(start.leader);
  const exit = readExit(ref);
  if (exit) return { status: exit.status, exit };
  return { status: watched ? "running" : (stopReasonOf(ref) ?? "lost") };
}

/** Whether the leader's pid still names this command's process group, which may outlast the leader: `server &`. */
export function holdsGroup(ref: ProcessRef, { leader, supervisor }: StartRecord): boolean {
  const holder = identify(leader.pid);
  if (holder) return holder.started === leader.started;
  return existsSync(indexFile(ref, "live")) && isAlive(supervisor);
}

/** Any process on the host can stop a command; its supervisor need not answer, or be alive. */
export async function stopCommand(ref: ProcessRef, start: StartRecord, reason: StopReason): Promise<void> {
  if (!holdsGroup(ref, start)) return;
  try {
    if (isAlive(start.leader) && !stopReasonOf(ref)) mkdirSync(join(processFolder(ref), reason));
  } catch {
    // On a full disk the command is stopped all the same, and reported by the signal that ended it.
  }
  await endProcessTree(start.leader.pid);
}

export function stopReasonOf(ref: ProcessRef): StopReason | undefined {
  return (["timed_out", "stopped"] as const).find((reason) => existsSync(join(processFolder(ref), reason)));
}
