const TICK_MS = 250;
/** After a stall of about this length, Temporal may have timed the activity out and given it to another worker. */
const STALL_MS = 3000;

/** Notices, from a gap between the ticks of a timer, that this process was frozen or its machine slept. */
export class StallWatch {
  readonly #timer = setInterval(() => this.#tick(), TICK_MS);
  #lastTick = Date.now();
  #hasStalled = false;

  /** Throws if the process has stalled since the watch was made, because another worker may have taken its step. */
  readonly assertSteady = (): void => {
    this.#tick();
    if (this.#hasStalled) throw new Error("the worker stood still before it could send the request");
  };

  stop(): void {
    clearInterval(this.#timer);
  }

  #tick(): void {
    const now = Date.now();
    this.#hasStalled ||= now - this.#lastTick > STALL_MS;
    this.#lastTick = now;
  }
}
