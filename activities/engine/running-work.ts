import { setMaxListeners } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { Context } from "@temporalio/activity";
import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from "../../core/protocol.ts";

const STILL_NEEDED_POLL_MS = 500;
/** However long the timeout, a heartbeat is given no more than this to reach the server. */
const HEARTBEAT_MARGIN_MS = 30_000;

type Work<Result> = (signal: AbortSignal) => Promise<Result>;

interface Task {
  result: Promise<unknown>;
  controller: AbortController;
  /** An activity has waited for it. */
  isJoined: boolean;
}

export function heartbeatInterval(timeoutMs: number): number {
  return Math.max(timeoutMs / 5, timeoutMs - HEARTBEAT_MARGIN_MS);
}

/**
 * Work in progress on this worker. Cancelling an activity only detaches it from its work, since a timeout, a restart
 * of the server and continue-as-new cancel activities too. The work goes on and commits to the store, and a retry that
 * lands here joins it. It is aborted once the store shows that nobody needs it, or when the worker shuts down.
 */
export class RunningWork {
  readonly #tasks = new Map<string, Task>();

  /** Starts `work`, or joins the work that has the same key, and sends the activity's heartbeats until it ends. */
  async runOrJoin<Result>(key: string, work: Work<Result>, isNeeded?: () => Promise<boolean>): Promise<Result> {
    const activity = Context.current();
    const task = this.#tasks.get(key) ?? this.#start(key, work, isNeeded);
    task.isJoined = true;
    const intervalMs = heartbeatInterval(activity.info.heartbeatTimeoutMs ?? DEFAULT_HEARTBEAT_TIMEOUT_MS);
    const heartbeat = setInterval(() => activity.heartbeat(), intervalMs);
    try {
      return await Promise.race([task.result as Promise<Result>, activity.cancelled]);
    } finally {
      clearInterval(heartbeat);
    }
  }

  /** Starts work that has no activity of its own, though one may join it later. */
  start<Result>(key: string, work: Work<Result>, isNeeded: () => Promise<boolean>): Promise<Result> {
    return this.#start(key, work, isNeeded).result as Promise<Result>;
  }

  isJoined(key: string): boolean {
    return this.#tasks.get(key)?.isJoined === true;
  }

  /** Aborts at once what the next poll of the store would abort. */
  abort(key: string): void {
    this.#tasks.get(key)?.controller.abort();
  }

  /** Work that no activity has waited for has not had the time that a shutdown gives to activities, and gets `drainMs`. */
  async close(drainMs = 0): Promise<void> {
    const tasks = [...this.#tasks.values()];
    const unjoined = tasks.filter((task) => !task.isJoined).map((task) => task.result);
    await Promise.race([Promise.allSettled(unjoined), delay(drainMs, undefined, { ref: false })]);
    for (const task of tasks) task.controller.abort();
    await Promise.allSettled(tasks.map((task) => task.result));
  }

  #start(key: string, work: Work<unknown>, isNeeded?: () => Promise<boolean>): Task {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    // Temporal tells of a cancel only in the answer to a heartbeat, which can be minutes away.
    const poll =
      isNeeded &&
      setInterval(async (): Promise<void> => {
        if (!(await isNeeded().catch(() => true))) controller.abort();
      }, STILL_NEEDED_POLL_MS);
    const result = work(controller.signal).finally((): void => {
      if (this.#tasks.get(key) === task) this.#tasks.delete(key);
      clearInterval(poll);
    });
    const task: Task = { result, controller, isJoined: false };
    this.#tasks.set(key, task);
    return task;
  }
}
