// A call that leaves a sprint gets an activity, which may go to any worker and knows nothing of the attempt before it.
// So the store tells it to wait while that attempt is at work, or backs off. Without that it would take the attempt
// for dead, which is safe but ends some calls as OutcomeUnknown.
import { ApplicationFailure } from "@temporalio/common";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { comeBack } from "../retries.ts";
import type { Services } from "../step/services.ts";

const LEASE_MS = 3000;
const LOOK_AGAIN_MS = 100;

export function respectHoldBack({ notBefore }: CallEntry): void {
  const leftMs = notBefore - Date.now();
  // A lease most often ends early, with an outcome.
  if (leftMs > 0) throw comeBack("An earlier attempt runs or backs off", Math.max(LOOK_AGAIN_MS, leftMs - LEASE_MS));
}

/** Holds other attempts back for one that has no activity. */
export class HoldBack {
  readonly #services: Services;
  readonly #id: string;
  #written: Promise<void> = Promise.resolve();
  #renewal: NodeJS.Timeout | undefined;
  #hasEnded = false;

  constructor(services: Services, id: string) {
    this.#services = services;
    this.#id = id;
  }

  /** Runs the attempt. */
  async around<Result>(attempt: Promise<Result>): Promise<Result> {
    try {
      return await attempt.finally((): void => {
        this.#hasEnded = true;
        clearInterval(this.#renewal);
      });
    } catch (error) {
      const backoff = error instanceof ApplicationFailure ? error.nextRetryDelay : undefined;
      await this.#write(Number(backoff ?? 0));
      throw error;
    }
  }

  /** For an attempt that outlives its sprint. The lease lasts until an activity's heartbeats speak for it. */
  async lease(): Promise<void> {
    if (this.#hasEnded) return;
    this.#renewal = setInterval((): void => {
      if (this.#services.runningWork.isJoined(this.#id)) clearInterval(this.#renewal);
      else void this.#write(LEASE_MS);
    }, LEASE_MS / 3);
    await this.#write(LEASE_MS);
  }

  #write(ms: number): Promise<void> {
    const { store, log } = this.#services;
    return (this.#written = this.#written
      .then(() => store.calls.holdBack(this.#id, Date.now() + ms))
      .catch((error: unknown) => log.warn({ err: error }, "Cannot hold back a call's next attempt")));
  }
}
