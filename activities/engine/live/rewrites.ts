import type { Settled } from "../../../sandbox/journal.ts";
import type { Conduct } from "../conduct.ts";

/** The files that an amend gives a whole new content. What the earlier script did to them has to be done again. */
export class Rewrites {
  /** For each file, how many calls have rewritten it or are about to. */
  readonly #counts = new Map<string, number>();
  readonly #unsettled = new Map<number, string[]>();

  static filesOf({ alters, files = [] }: Conduct): string[] {
    return alters === "whole" ? files : [];
  }

  get size(): number {
    return this.#counts.size;
  }

  has(file: string): boolean {
    return this.#counts.has(file);
  }

  /** A call counts from when it is asked for, since the script need not wait for it. */
  begin(id: number, files: string[]): void {
    if (files.length === 0 || this.#unsettled.has(id)) return;
    this.#unsettled.set(id, files);
    for (const file of files) this.#counts.set(file, (this.#counts.get(file) ?? 0) + 1);
  }

  /** A call that failed or was denied has left its files as they were. */
  settle({ id, outcome }: Settled): void {
    for (const file of outcome.ok ? [] : (this.#unsettled.get(id) ?? [])) {
      const left = this.#counts.get(file)! - 1;
      if (left > 0) this.#counts.set(file, left);
      else this.#counts.delete(file);
    }
    this.#unsettled.delete(id);
  }
}
