import { setMaxListeners } from "node:events";
import { Context } from "@temporalio/activity";

const HEARTBEAT_MS = 1000;
const RELEVANCE_POLL_MS = 250;

interface Flight {
  result: Promise<unknown>;
  controller: AbortController;
  watch?: NodeJS.Timeout;
}

/**
 * Work in progress on this worker. Cancelling an activity only detaches it from its work, since a timeout, a restart
 * of the server and continue-as-new cancel activities too. The work goes on and commits to the store, and a retry that
 * lands here joins it. It is aborted once the store shows that nobody needs it, or when the worker shuts down.
 */
export class Flights {
  readonly #flights = new Map<string, Flight>();

  /** Runs `work` under the current activity, unless work with the same key is in flight. */
  async attend<Result>(
    key: string,
    work: (signal: AbortSignal) => Promise<Result>,
    isNeeded?: () => Promise<boolean>,
  ): Promise<Result> {
    const activity = Context.current();
    const flight = this.#flights.get(key) ?? this.#launch(key, work);
    const heartbeat = setInterval(() => activity.heartbeat(), HEARTBEAT_MS);
    try {
      return await Promise.race([flight.result as Promise<Result>, activity.cancelled]);
    } finally {
      clearInterval(heartbeat);
      if (isNeeded && this.#flights.get(key) === flight) flight.watch ??= abortWhenNeedless(flight, isNeeded);
    }
  }

  /** Tells work here at once what it would soon learn from the store. */
  abort(key: string): void {
    this.#flights.get(key)?.controller.abort();
  }

  async close(): Promise<void> {
    const flights = [...this.#flights.values()];
    for (const flight of flights) flight.controller.abort();
    await Promise.allSettled(flights.map((flight) => flight.result));
  }

  #launch(key: string, work: (signal: AbortSignal) => Promise<unknown>): Flight {
    const controller = new AbortController();
    setMaxListeners(0, controller.signal);
    const result = work(controller.signal).finally((): void => {
      this.#flights.delete(key);
      clearInterval(flight.watch);
    });
    const flight: Flight = { result, controller };
    this.#flights.set(key, flight);
    return flight;
  }
}

function abortWhenNeedless({ controller }: Flight, isNeeded: () => Promise<boolean>): NodeJS.Timeout {
  return setInterval(async (): Promise<void> => {
    if (!(await isNeeded().catch(() => true))) controller.abort();
  }, RELEVANCE_POLL_MS);
}
