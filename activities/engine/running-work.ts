import { setMaxListeners } from "node:events";
import { Context } from "@temporalio/activity";

const HEARTBEAT_MS = 1000;
const RELEVANCE_POLL_MS = 250;

interface Task {
  result: Promise<unknown>;
  controller: AbortController;
  watch?: NodeJS.Timeout;
}

/**
 * Work in progress on this worker. Cancelling an activity only detaches it from its work, since a timeout, a restart
 * of the server and continue-as-new cancel activities too. The work goes on and commits to the store, and a retry that
 * lands here joins it. It is aborted once the store shows that nobody needs it, or when the worker shuts down.
 */
export class RunningWork {
  readonly #tasks = new Map<string, Task>();

  /** Runs `work` under the current activity, unless work with the same key is under way. */
  async runOrJoin<Result>(
    key: string,
    work: (signal: AbortSignal) => Promise<Result>,
    isNeeded?: () => Promise<boolean>,
  ): Promise<Result> {
    const activity = Context.current();
    const task = this.#tasks.get(key) ?? this.#launch(key, work);
    const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    try {
      return await Promise.race([task.result as Promise<Result>, activity.cancelled]);
    } finally {
      clearInterval(heartbeat);
      if (isNeeded && this.#tasks.get(key) === task) task.watch ??= abortWhenNeedless(task, isNeeded);
    }
  }

  /** Tells work here at once what it would soon learn from the store. */
  abort(key: string): void {
    this.#tasks.get(key)?.controller.abort();
  }

  async close(): Promise<void> {
    const tasks = [...this.#tasks.values()];
    for (const task of tasks) task.controller.abort();
    await Promise.allSettled(tasks.map((task) => task.result));
  }

  #launch(key: string, work: (signal: AbortSignal) => Promise<unknown>): Task {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const result = work(controller.signal).finally((): void => {
      this.#tasks.delete(key);
      clearInterval(task.watch);
    });
    const task: Task = { result, controller };
    this.#tasks.set(key, task);
    return task;
  }
}

function abortWhenNeedless({ controller }: Task, isNeeded: () => Promise<boolean>): NodeJS.Timeout {
  return setInterval(async (): Promise<void> => {
    if (!(await isNeeded().catch(() => true))) controller.abort();
  }, RELEVANCE_POLL_MS);
}
