import type { ClockReadings, Delivery } from "./engine.ts";

/** Takes the next value from readings that are kept last first. */
function take(readings: ClockReadings): number | undefined {
  const next = readings.at(-1);
  if (next && --next[1] === 0) readings.pop();
  return next?.[0];
}

const lastFirst = (readings: ClockReadings): ClockReadings =>
  readings.map(([value, count]): ClockReadings[number] => [value, count]).reverse();

/** Decides what a script's clock reads, in every language. */
export class ScriptClock {
  readonly #realNow = Date.now;
  #inherited: ClockReadings = [];
  #replayed: ClockReadings | undefined;
  #aheadMs = 0;

  /** For an amend: the readings of the script that it amends. */
  inherit(readings: ClockReadings = []): void {
    this.#inherited = lastFirst(readings);
  }

  /** Sets the clock for one exchange. */
  set({ clock, aheadMs = 0 }: Omit<Delivery, "settled">): void {
    this.#replayed = clock && lastFirst(clock);
    this.#aheadMs = aheadMs;
  }

  /** Undefined if a replay reads the clock more often than the first run did. */
  read(): number | undefined {
    // A replay uses up the inherited readings too, so that the script goes on with the right one.
    const inherited = take(this.#inherited);
    return this.#replayed ? take(this.#replayed) : (inherited ?? this.#realNow() + this.#aheadMs);
  }
}
