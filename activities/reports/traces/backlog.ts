import { setImmediate as yieldTurn } from "node:timers/promises";

const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 60_000;

/** Sessions that have work due. Each is worked on by one job at a time, and again after a failure. It holds only ids. */
export class Backlog {
  readonly #work: (id: string) => Promise<void>;
  readonly #onFailure: (id: string, error: unknown) => void;
  readonly #width: number;
  readonly #due = new Set<string>();
  readonly #running = new Map<string, Promise<void>>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  readonly #failures = new Map<string, number>();
  #closed = false;

  /** `onFailure` hears of the first failure in a row. */
  constructor(width: number, work: (id: string) => Promise<void>, onFailure: (id: string, error: unknown) => void) {
    this.#width = width;
    this.#work = work;
    this.#onFailure = onFailure;
  }

  /** Asking again within the delay, or while a retry waits, adds nothing. */
  add(id: string, delayMs = 0): void {
    if (this.#closed || (this.#timers.has(id) && (delayMs > 0 || this.#failures.has(id)))) return;
    if (delayMs === 0) this.#release(id);
    else this.#timers.set(id, setTimeout(() => this.#release(id), delayMs).unref());
  }

  /** Does what waits at once, and takes nothing more. */
  async close(): Promise<void> {
    this.#closed = true;
    for (const id of this.#timers.keys()) this.#release(id);
    while (this.#running.size > 0) await Promise.all(this.#running.values());
  }

  #release(id: string): void {
    clearTimeout(this.#timers.get(id));
    this.#timers.delete(id);
    this.#due.add(id);
    this.#fill();
  }

  #fill(): void {
    for (const id of this.#due) {
      if (this.#running.size >= this.#width) return;
      if (this.#running.has(id)) continue;
      this.#due.delete(id);
      this.#running.set(id, this.#run(id));
    }
  }

  async #run(id: string): Promise<void> {
    // The store answers without yielding, so a long backlog would otherwise hold up every session.
    await yieldTurn();
    try {
      await this.#work(id);
      this.#failures.delete(id);
    } catch (error) {
      const failures = this.#failures.get(id) ?? 0;
      if (failures === 0) this.#onFailure(id, error);
      this.#failures.set(id, failures + 1);
      this.#due.delete(id);
      this.add(id, Math.min(FIRST_RETRY_MS * 2 ** failures, LONGEST_RETRY_MS));
    }
    this.#running.delete(id);
    this.#fill();
  }
}
