import { namedError } from "./host.ts";
import { requireHonoured, script } from "./options.ts";
import { ask, call, fail, withdraw } from "./run.ts";

const CENTURY_MS = 100 * 365 * 86_400_000;

/** The call that each live timer waits for. */
const timers = new Map<unknown, number>();
let lastTimer = 0;

function duration(ms: unknown): { ms: number } {
  return { ms: Math.min(Math.max(Math.ceil(Number(ms)) || 0, 0), CENTURY_MS) };
}

export async function sleep(ms: unknown): Promise<void> {
  if (typeof ms === "object" && ms !== null) throw new TypeError("sleep takes a number. Write `await sleep(1000)`.");
  await call("sleep", duration(ms));
}

function startTimer(repeats: boolean, run: (...args: unknown[]) => unknown, ms?: unknown, ...args: unknown[]): number {
  if (typeof run !== "function") throw new TypeError("A timer takes a function. To wait, write `await sleep(ms)`.");
  const timer = ++lastTimer;
  const fire = (): void => {
    if (!timers.delete(timer)) return;
    if (repeats) arm();
    run(...args);
  };
  // As a microtask, it keeps its place among the calls that settle in the same exchange.
  const arm = (): void =>
    void timers.set(
      timer,
      ask("sleep", duration(ms), () => queueMicrotask(fire)),
    );
  arm();
  return timer;
}

export const setTimeout: (run: () => unknown, ms?: unknown) => number = startTimer.bind(null, false);
export const setInterval: typeof setTimeout = startTimer.bind(null, true);

export function clearTimeout(timer: unknown): void {
  const id = timers.get(timer);
  timers.delete(timer);
  if (id !== undefined) withdraw(id);
}

/** `setTimeout` of node:timers/promises. */
export function delay(ms: unknown, value: unknown, options: { signal?: AbortSignal } = {}): Promise<unknown> {
  requireHonoured("setTimeout", options, { signal: true, ref: [true] });
  const { signal } = options;
  if (!signal || script.isFormat1) return sleep(ms).then(() => value);
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => resolve(value), ms);
    const abort = (): void => {
      clearTimeout(timer);
      reject(namedError("AbortError", "The operation was aborted.", "ABORT_ERR"));
    };
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
  });
}

export function queueMicrotask(run: () => unknown): void {
  Promise.resolve()
    .then(() => void run())
    .catch(fail);
}

export class AbortSignal {
  aborted = false;
  reason: unknown;
  readonly #listeners = new Set<() => void>();

  static timeout(ms: number): AbortSignal {
    const signal = new AbortSignal();
    setTimeout(() => AbortSignal.trigger(signal, namedError("TimeoutError", "The operation timed out.")), ms);
    return signal;
  }

  static trigger(signal: AbortSignal, reason: unknown): void {
    if (signal.aborted) return;
    Object.assign(signal, { aborted: true, reason });
    for (const listener of signal.#listeners) listener();
  }

  addEventListener(_type: "abort", listener: () => void): void {
    this.#listeners.add(listener);
  }

  removeEventListener(_type: "abort", listener: () => void): void {
    this.#listeners.delete(listener);
  }

  throwIfAborted(): void {
    if (this.aborted) throw this.reason;
  }
}

export class AbortController {
  readonly signal: AbortSignal = new AbortSignal();

  abort(reason: unknown = namedError("AbortError", "The operation was aborted.")): void {
    AbortSignal.trigger(this.signal, reason);
  }
}
