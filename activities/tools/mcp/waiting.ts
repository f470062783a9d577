/** The SDK always sets a timer. This is the longest that it can be, for requests whose limit is kept elsewhere. */
export const NO_TIMEOUT: number = 2 ** 31 - 1;

/** A time limit that can be held and started afresh. Its signal also aborts with `parent`, and when it ends. */
export class TimeLimit {
  readonly #controller = new AbortController();
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #seconds: number;
  readonly #fault: () => Error;
  #timer: NodeJS.Timeout | undefined;

  constructor(seconds: number, parent: AbortSignal, fault: () => Error) {
    this.#seconds = seconds;
    this.#fault = fault;
    const follow = (): void => this.#controller.abort(parent.reason);
    if (parent.aborted) follow();
    else parent.addEventListener("abort", follow, { signal: this.signal });
    this.restart();
  }

  hold(): void {
    clearTimeout(this.#timer);
  }

  restart(): void {
    this.hold();
    if (this.signal.aborted) return;
    this.#timer = setTimeout(() => this.#controller.abort(this.#fault()), this.#seconds * 1000);
  }

  end(): void {
    this.hold();
    this.#controller.abort();
  }
}
