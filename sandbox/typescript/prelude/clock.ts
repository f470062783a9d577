import { ScriptClock } from "../../clock.ts";
import { namedError } from "./host.ts";

export const scriptClock: ScriptClock = new ScriptClock();
let finished = "";
let value = 0;
let count = 0;
let origin: number | undefined;

function closeRun(): void {
  if (count > 0) finished += `${finished && ","}[${value},${count}]`;
  count = 0;
}

function now(): number {
  const reading = scriptClock.read();
  if (reading === undefined)
    throw namedError("ReplayDiverged", "The script read the clock more often than on its first run.");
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
