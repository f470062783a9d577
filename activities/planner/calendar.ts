import { type ClockReading, readClock } from "./tools/clock.ts";

// A day is written `today`, `2030-03-01`, or `03-01` for a day that comes every year.

const MONTHS = "january february march april may june july august september october november december".split(" ");
const MONTH = `(${MONTHS.map((name) => `${name}|${name.slice(0, 3)}`).join("|")}|sept)\\.?`;
const DAY = "(\\d{1,2})(?:st|nd|rd|th)?";
const YEAR = "(?:,? (\\d{4}))?\\b";
const DAY_MS = 86_400_000;

/** Rewrites each date in lower-case text as `@` and a day. */
export function markDates(text: string): string {
  const mark = (month: string, day: string, year?: string): string => {
    const number = String(MONTHS.findIndex((name) => name.startsWith(month)) + 1);
    return ` @${year ? `${year}-` : ""}${number.padStart(2, "0")}-${day.padStart(2, "0")} `;
  };
  return text
    .replace(/\b\d{4}-[01]\d-[0-3]\d\b/g, " @$& ")
    .replace(/\bchristmas(?: day)?(?! eve)\b/g, "december 25")
    .replace(/\bnew year(?:'?s)?(?: day)?(?!'?s? eve)\b/g, "january 1")
    .replace(new RegExp(`\\b${DAY} (?:of )?${MONTH}${YEAR}`, "g"), (_, day, month, year) => mark(month, day, year))
    .replace(new RegExp(`\\b${MONTH} ${DAY}${YEAR}`, "g"), (_, month, day, year) => mark(month, day, year));
}

export type DateQuestion =
  | { asks: "month" }
  | { asks: "time"; shiftMinutes?: number }
  | { asks: "date"; day: string; shiftDays: number }
  | { asks: "days"; from: string; to: string };

export function isRealDay(day: string): boolean {
  const full = day.length === 5 ? `2000-${day}` : day;
  return day === "today" || new Date(full).toJSON()?.slice(0, 10) === full;
}

/** A day with no year is the nearest one to `near`, looking in `direction`. */
function timeOf(day: string, near: string, direction: 1 | -1): number {
  if (day.length > 5) return Date.parse(day);
  for (let year = Number(near.slice(0, 4)); ; year += direction) {
    const full = `${String(year).padStart(4, "0")}-${day}`;
    if (year < 1 || year > 9999) return NaN;
    if (isRealDay(full) && (Date.parse(full) - Date.parse(near)) * direction >= 0) return Date.parse(full);
  }
}

function describeDay(time: number): string {
  if (Number.isNaN(new Date(time).getTime())) return "That date is out of range";
  const long = new Date(time).toLocaleDateString("en-US", { dateStyle: "full", timeZone: "UTC" });
  return `${long} (${new Date(time).toISOString().split("T")[0]})`;
}

/** `clock` is needed unless the question names whole dates only. */
export function answerDate(question: DateQuestion, clock: ClockReading | undefined): string | number {
  const today = clock?.date ?? "";
  const named = (day: string): string => (day === "today" ? today : day);
  switch (question.asks) {
    case "time": {
      const { shiftMinutes = 0 } = question;
      const instant = new Date(Date.parse(clock!.iso) + shiftMinutes * 60_000);
      if (!(Math.abs(shiftMinutes) < 1e8)) return "That time is out of range.";
      // Read afresh, since the zone's offset can change on the way.
      const { time, date, timezone, utc_offset: offset } = readClock(instant, clock!.timezone, undefined);
      return `${shiftMinutes ? "That" : "It"} is ${time.slice(0, 5)} on ${describeDay(Date.parse(date))}, in ${timezone} (UTC${offset}).`;
    }
    case "month":
      return `${new Date(today).toLocaleDateString("en-US", { month: "long", year: "numeric", timeZone: "UTC" })}.`;
    case "date":
      return `${describeDay(timeOf(named(question.day), today, 1) + question.shiftDays * DAY_MS)}.`;
    case "days": {
      const [from, to] = [named(question.from), named(question.to)];
      const start = timeOf(from, to.length > 5 ? to : today, -1);
      return (timeOf(to, new Date(start).toJSON() ?? today, 1) - start) / DAY_MS;
    }
  }
}
