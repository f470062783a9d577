import { type FSWatcher, watch } from "node:fs";
import type { Environment } from "../../../core/host/paths.ts";
import { processFolder, type ProcessRef, type StartRecord } from "../../../core/host/processes/records.ts";
import { type ProcessState, stopCommand } from "../../../core/host/processes/state.ts";
import { untilAborted } from "../../engine/until-aborted.ts";

/** A file watch reports an exit, but only polling finds that a supervisor has died. */
const LIVENESS_CHECK_MS = 500;

/** The promise's value, or undefined at the time `until`. Throws when `signal` aborts. */
export function before<T>(until: number, promise: Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  let timer: NodeJS.Timeout;
  const late = new Promise<undefined>((resolve) => {
    timer = setTimeout(() => resolve(undefined), Math.min(Math.max(until - Date.now(), 0), 2 ** 31 - 1));
  });
  return untilAborted(Promise.race([promise, late]), signal).finally(() => clearTimeout(timer));
}

/** Waits until `look` finds the command ended, or until the time `until`. It needs only the command's files. */
export async function waitForEnd(
  ref: ProcessRef,
  start: StartRecord,
  look: (ref: ProcessRef, start: StartRecord) => ProcessState,
  until: number,
  { signal, env }: { signal: AbortSignal; env: Environment },
): Promise<ProcessState> {
  let wake = (): void => {};
  let watcher: FSWatcher | undefined;
  try {
    for (;;) {
      const state = look(ref, start);
      if (state.status !== "running") return state;
      // A supervisor that is dead, or held up by a full disk, enforces no timeout.
      const overdue = !state.exit && Date.now() > (start.deadline ?? Infinity) + LIVENESS_CHECK_MS;
      if (overdue) await stopCommand(ref, start, "timed_out", env).catch(() => {});
      if (Date.now() >= until) return look(ref, start);
      if (!watcher && (watcher = watchForExit(ref, () => wake()))) continue;
      const woken = new Promise<void>((resolve) => (wake = resolve));
      await before(Math.min(until, Date.now() + LIVENESS_CHECK_MS), woken, signal);
    }
  } finally {
    watcher?.close();
  }
}

/** Undefined past the system's limit on watches, where the liveness check finds the exit. */
function watchForExit(ref: ProcessRef, onExit: () => void): FSWatcher | undefined {
  try {
    return watch(processFolder(ref), (_, name) => name === "exit.json" && onExit()).on("error", onExit);
  } catch {
    return undefined;
  }
}
