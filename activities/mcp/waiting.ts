/** The SDK always sets a timer. This is the longest that it can be, for requests whose limit is kept elsewhere. */
export const NO_TIMEOUT: number = 2 ** 31 - 1;

/** Stops waiting when `signal` aborts, and throws its reason. The work itself goes on. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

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
