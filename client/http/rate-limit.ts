import { LRUCache } from "lru-cache";
import { TooManyRequests } from "./errors.ts";

const MINUTE_MS = 60_000;
/** A stream costs one request however long it lasts, so the rate alone would let one user take every connection. */
const MAX_OPEN = 100;

/** Each user may send a minute's requests at once, and gets them back evenly. The counts are this process's own. */
export class UserLimits {
  readonly #perMinute: number;
  readonly #allowances = new LRUCache<string, { left: number; at: number }>({ max: 100_000 });
  readonly #open = new Map<string, number>();

  constructor(perMinute = 600) {
    this.#perMinute = perMinute;
  }

  /** Counts a request, or throws a 429. Call what it returns, once, when the request is over. */
  enter(user: string, now: number = performance.now()): () => void {
    const perMinute = this.#perMinute;
    if (perMinute === 0) return () => {};
    const last = this.#allowances.get(user) ?? { left: perMinute, at: now };
    const left = Math.min(perMinute, last.left + ((now - last.at) * perMinute) / MINUTE_MS);
    if (left < 1) {
      const seconds = Math.ceil(((1 - left) * 60) / perMinute);
      throw new TooManyRequests(`You may send ${perMinute} requests a minute. Try again in ${seconds} s.`, seconds);
    }
    if ((this.#open.get(user) ?? 0) >= MAX_OPEN)
      throw new TooManyRequests(`You have ${MAX_OPEN} requests and streams open. Close some, and try again.`, 1);
    this.#allowances.set(user, { left: left - 1, at: now });
    this.#count(user, 1);
    return () => this.#count(user, -1);
  }

  #count(user: string, change: number): void {
    const open = (this.#open.get(user) ?? 0) + change;
    if (open > 0) this.#open.set(user, open);
    else this.#open.delete(user);
  }
}
