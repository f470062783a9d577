import { type ClockReading, findTimeZone } from "./tools/clock.ts";

export interface DateQuestion {
  /** For the tool `now`. */
  args: Record<string, string>;
  /** A number is a count of days. */
  answer(clock: ClockReading): string | number;
}

const DAY_MS = 86_400_000;
const MONTHS = "january february march april may june july august september october november december".split(" ");
const PADDING = /\b(?:is|it|will|be|was|are|there|current|right|now|today|of week)\b/g;

function describeDay({ date }: ClockReading, daysLater: number): string {
  const day = new Date(Date.parse(date) + daysLater * DAY_MS);
  const words = day.toLocaleDateString("en-US", { dateStyle: "full", timeZone: "UTC" });
  return `${words} (${day.toISOString().slice(0, 10)})`;
}

function describeTime(now: ClockReading): string {
  return `It is ${now.time.slice(0, 5)} on ${describeDay(now, 0)}, in ${now.timezone} (UTC${now.utc_offset}).`;
}

function daysUntil({ date }: ClockReading, month: number, day: number): string | number {
  // Two leap days can be eight years apart.
  for (let days = 0; days <= 8 * 366; days++) {
    const then = new Date(Date.parse(date) + days * DAY_MS);
    if (then.getUTCMonth() === month && then.getUTCDate() === day) return days;
  }
  return "There is no such day.";
}

export function readDateQuestion(clause: string): DateQuestion | undefined {
  const bare = clause.replace(PADDING, "").replace(/ +/g, " ").trim();
  const [, beforePlace, place] = /^((?:time|utc|da[yt]).*) in (\D+)$/.exec(bare) ?? [];
  const timezone = place && findTimeZone(place);
  const text = (timezone ? beforePlace! : bare).replace("tomorrow", "in 1 day").replace("yesterday", "1 day ago");
  const asks = (answer: DateQuestion["answer"]): DateQuestion => ({ args: timezone ? { timezone } : {}, answer });

  if (text === "time" || text === "utc offset") return asks(describeTime);
  const [isDay, count = "0", unit, ago] = /^(?:day|date)(?: (?:in )?(\d{1,5}) (day|week)s?( ago)?)?$/.exec(text) ?? [];
  if (isDay) return asks((now) => `${describeDay(now, Number(count) * (unit === "week" ? 7 : 1) * (ago ? -1 : 1))}.`);
  const [, month = "", day] = /^days (?:until|till) (\w+) (\d+)(?:st|nd|rd|th)?$/.exec(text) ?? [];
  return MONTHS.includes(month) ? asks((now) => daysUntil(now, MONTHS.indexOf(month), Number(day))) : undefined;
}
