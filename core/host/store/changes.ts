import { setTimeout as delay } from "node:timers/promises";
import type { Store } from "./index.ts";

/** A script can commit every millisecond. A reader that has been woken this often in a row takes the rest in batches. */
const BATCHING = { afterWakes: 20, everyMs: 50 };

/** Lets a reader sleep until its session changes, without missing a change that came while it was reading. */
export class Changes {
  readonly close: () => void;
  #changed = false;
  #wokenAt = 0;
  #quickWakes = 0;
  #wake: (() => void) | undefined;

  constructor(store: Store, sessionId: string) {
    this.close = store.database.watch(sessionId, (): void => {
      this.#changed = true;
      this.#wake?.();
    });
  }

  /** Returns at the next change, on abort, or after a second in case a notification was lost. */
  async next(signal?: AbortSignal): Promise<void> {
    if (!this.#changed && !signal?.aborted) {
      await new Promise<void>((resolve): void => {
        const wake = (): void => {
          clearTimeout(timer);
          signal?.removeEventListener("abort", wake);
          resolve();
        };
        const timer = setTimeout(wake, 1000);
        signal?.addEventListener("abort", wake);
        this.#wake = wake;
      });
    }
    const earlyMs = this.#wokenAt + BATCHING.everyMs - performance.now();
    this.#quickWakes = earlyMs > 0 ? this.#quickWakes + 1 : 0;
    if (this.#quickWakes > BATCHING.afterWakes) await delay(earlyMs);
    this.#wokenAt = performance.now();
    this.#changed = false;
  }
}

/** Reads again after each change to the session, until `read` finds something. Throws if `signal` aborts. */
export async function waitFor<Found>(
  store: Store,
  sessionId: string,
  read: () => Promise<Found | undefined | false>,
  signal?: AbortSignal,
): Promise<Found> {
  const changes = new Changes(store, sessionId);
  try {
    for (;;) {
      const found = await read();
      if (found !== undefined && found !== false) return found;
      await changes.next(signal);
      signal?.throwIfAborted();
    }
  } finally {
    changes.close();
  }
}
