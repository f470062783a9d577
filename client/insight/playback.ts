import { isDeepStrictEqual } from "node:util";
import type { AskedCall, ClockReadings, Machine, ScriptEnd } from "../../sandbox/engine.ts";
import type { JournalCall, Settled } from "../../sandbox/journal.ts";

/** The first call that is not the journal's. One side is null where it has no call. */
export interface Difference {
  recorded: AskedCall | null;
  made: AskedCall | null;
}

export type Progress = ({ type: "call" } & JournalCall) | { type: "log"; text: string };

const ENDLESS = 2 ** 31 - 1;

/**
 * Feeds a machine a journal's results. The script as recorded gets them just as it did the first time. An edited one
 * must make the same calls in the same order, but may make them sooner or later, and may read the clock at will.
 */
export class Playback {
  readonly #machine: Machine;
  readonly #recorded: AskedCall[];
  /** Calls that the script waits for. */
  readonly waiting = new Map<number, AskedCall>();
  /** Results that came before the script asked for them. */
  readonly #early = new Map<number, Settled>();
  #asked = 0;
  #started = false;
  #now: number;
  end: ScriptEnd | undefined;
  difference: Difference | undefined;

  constructor(machine: Machine, recorded: AskedCall[], startedAt: number) {
    this.#machine = machine;
    this.#recorded = recorded;
    this.#now = startedAt;
  }

  get isOver(): boolean {
    return this.difference !== undefined || this.end?.ok === false;
  }

  async *deliver(settled: Settled[], clock: ClockReadings): AsyncGenerator<Progress> {
    for (const result of settled) if (result.id >= this.#asked) this.#early.set(result.id, result);
    let ready = settled.filter(({ id }) => this.waiting.has(id));
    let readings = clock;
    this.#now = clock.at(-1)?.[0] ?? this.#now;
    while (!this.isOver && (ready.length > 0 || !this.#started)) {
      for (const { id, outcome } of ready) {
        yield { type: "call", ...this.waiting.get(id)!, outcome };
        this.waiting.delete(id);
      }
      // Past its recorded readings, the clock stands still.
      const reaction = await this.#machine.react({ settled: ready, clock: [...readings, [this.#now, ENDLESS]] });
      for (const text of reaction.logs) yield { type: "log", text };
      for (const call of reaction.asked) this.#ask(call);
      for (const id of reaction.withdrawn) this.waiting.delete(id);
      this.end = reaction.end ?? this.end;
      this.#started = true;
      readings = [];
      ready = reaction.asked.flatMap(({ id }) => (this.waiting.has(id) ? (this.#early.get(id) ?? []) : []));
      for (const { id } of ready) this.#early.delete(id);
    }
  }

  /** A script that stops short of the journal's calls differs from it too. */
  finish(): void {
    const recorded = this.#recorded[this.#asked];
    if (recorded) this.difference ??= { recorded, made: null };
  }

  #ask(made: AskedCall): void {
    if (this.difference) return;
    const recorded = this.#recorded[this.#asked++] ?? null;
    if (recorded?.name === made.name && isSameJson(recorded.args, made.args)) this.waiting.set(made.id, made);
    else this.difference = { recorded, made };
  }
}

/** The order of an object's keys does not count. One side has been stored as JSON, so both go through it. */
export function isSameJson(a: unknown, b: unknown): boolean {
  const [first, second] = [JSON.stringify(a), JSON.stringify(b)];
  return first === second || isDeepStrictEqual(JSON.parse(first), JSON.parse(second));
}
