import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Environment } from "../paths.ts";
import { stopInGuest } from "../sandboxes/guest/commands.ts";
import { openSandbox, readSandboxRecord } from "../sandboxes/index.ts";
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
import { endProcessTree, processTree, startedWith } from "./tree.ts";

export const PROCESS_STATUSES = ["running", "exited", "timed_out", "stopped", "lost"] as const;

export type ProcessStatus = (typeof PROCESS_STATUSES)[number];

export type ProcessState = { status: ProcessStatus; exit?: ExitRecord };

/** Set in each command's environment, to its id. */
export const ID_VARIABLE = "PERDURE_PROCESS_ID";

export function stateOf(ref: ProcessRef, start: StartRecord): ProcessState {
  let exit = readExit(ref);
  if (!exit && (isAlive(start.supervisor) || (start.leader && isAlive(start.leader)))) return { status: "running" };
  // The supervisor may have recorded the exit, and ended, since the first look.
  exit ??= readExit(ref);
  return { status: exit?.status ?? stopReasonOf(ref) ?? "lost", exit };
}

/** The state that the `process` functions report: `running` for as long as anything that the command started is. */
export function handleStateOf(ref: ProcessRef, start: StartRecord): ProcessState {
  const state = stateOf(ref, start);
  if (state.status === "running") return state;
  const leftSomething = start.leader
    ? pidsOf(ref, start).length > 0
    : existsSync(indexFile(ref, "live")) && isAlive(start.supervisor);
  return leftSomething ? { ...state, status: "running" } : state;
}

export function exitCodeOf({ status, exit }: ProcessState): number | null {
  return status === "exited" ? (exit?.exitCode ?? null) : null;
}

export function pidsOf(ref: ProcessRef, start: StartRecord): number[] {
  return start.leader && holdsGroup(ref, start) ? processTree(start.leader.pid).map(({ pid }) => pid) : [];
}

/** Whether the leader's pid still names this command's process group, which may outlast the leader: `server &`. */
function holdsGroup(ref: ProcessRef, { leader, supervisor }: StartRecord): boolean {
  if (!leader) return false;
  if (!existsSync(indexFile(ref, "live"))) return !readExit(ref) && isAlive(leader);
  const holder = identify(leader.pid);
  if (holder) return holder.started === leader.started;
  // A living supervisor would have removed the `live` entry of an empty group. If it is dead, the pid may have been
  // reused, so look for a member that has this command's id in its environment.
  return isAlive(supervisor) || processTree(leader.pid).some(({ pid }) => startedWith(pid, `${ID_VARIABLE}=${ref.id}`));
}

/** Any process on the host can stop a command; its supervisor need not answer, or be alive. A hosted one needs the key in `env`. */
export async function stopCommand(
  ref: ProcessRef,
  start: StartRecord,
  reason: StopReason,
  env: Environment,
): Promise<void> {
  if (start.leader) {
    if (!holdsGroup(ref, start)) return;
    if (isAlive(start.leader)) noteStop(ref, reason);
    return endProcessTree(start.leader.pid);
  }
  const hasExited = readExit(ref) !== undefined;
  if (hasExited && !existsSync(indexFile(ref, "live"))) return;
  if (!hasExited) noteStop(ref, reason);
  const record = readSandboxRecord(start.sandbox as string);
  const sandbox = record && (await openSandbox(record, env));
  if (sandbox && "exec" in sandbox) await stopInGuest(sandbox, ref.id);
}

function noteStop(ref: ProcessRef, reason: StopReason): void {
  try {
    if (!stopReasonOf(ref)) mkdirSync(join(processFolder(ref), reason));
  } catch {
    // On a full disk the command is stopped all the same, and reported by the signal that ended it.
  }
}

export function stopReasonOf(ref: ProcessRef): StopReason | undefined {
  return (["timed_out", "stopped"] as const).find((reason) => existsSync(join(processFolder(ref), reason)));
}
