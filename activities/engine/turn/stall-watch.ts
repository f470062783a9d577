const TICK_MS = 250;
/** With the wait between two heartbeats, a little more than this lets the activity time out and go to another worker. */
const STALL_MS = 3000;

/** Notices if this process stands still, as when it is frozen or its machine sleeps, without asking anything outside. */
export class StallWatch {
  readonly #timer = setInterval(() => this.#tick(), TICK_MS);
  #lastTick = Date.now();
  #hasStalled = false;

  /** Throws if it has since the watch began. What it then knew of its step may no longer be true. */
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
