import type { ClockReadings } from "../../engine.ts";
import { namedError } from "./host.ts";

const realNow = Date.now;
/** What is left of the readings to replay, last first. */
let recorded: ClockReadings | undefined;
let finished = "";
let value = 0;
let count = 0;
let origin: number | undefined;

/** Sets the clock for one exchange: to `readings` on a replay, and otherwise to the real one. */
export function setClock(readings: ClockReadings | undefined): void {
  recorded = readings?.reverse();
}

function replayed(readings: ClockReadings): number {
  const next = readings.at(-1);
  if (!next) throw namedError("ReplayDiverged", "The script read the clock more often than on its first run.");
  if (--next[1] === 0) readings.pop();
  return next[0];
}

function closeRun(): void {
  if (count > 0) finished += `${finished && ","}[${value},${count}]`;
  count = 0;
}

function now(): number {
  const reading = recorded ? replayed(recorded) : realNow();
  if (reading !== value) closeRun();
  value = reading;
  count++;
  origin ??= reading;
  return reading;
}

/** This exchange's readings, as the JSON inside an array. */
export function takeReadings(): string {
  closeRun();
  const readings = finished;
  finished = "";
  return readings;
}

export const performance = { now: (): number => now() - origin! };

/** Routes every way of asking the time through `now`. */
export function installClock(): void {
  Date.now = now;
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    apply: (target) => new target(now()).toString(),
    construct: (target, args, newTarget) => Reflect.construct(target, args.length > 0 ? args : [now()], newTarget),
  });

  const { prototype } = Intl.DateTimeFormat;
  const { formatToParts } = prototype;
  const boundFormat = Object.getOwnPropertyDescriptor(prototype, "format")!.get!;
  prototype.formatToParts = function (date = now()): Intl.DateTimeFormatPart[] {
    return formatToParts.call(this, date);
  };
  Object.defineProperty(prototype, "format", {
    get(): (date?: Date | number) => string {
      const format = boundFormat.call(this);
      return (date = now()) => format(date);
    },
  });
}
