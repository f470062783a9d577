import { findTimeZone } from "./tools/clock.ts";
import { type DateQuestion, isRealDay } from "./calendar.ts";
import { type Cursor, NotUnderstood } from "./tokens.ts";

export interface DateRequest {
  kind: "date";
  question: DateQuestion;
  timezone?: string;
  needsClock: boolean;
}

/** Words that a question about the clock may hold without changing what it asks. */
const PADDING = new Set(
  `what which is was will would it be the of on a current currently local right now today tell me give show get do you
  know have we are there does did fall this at moment and how many left number count check find can could week calculate`.split(
    /\s+/,
  ),
);
const DAY = "(today|now|@[\\d-]+)";
const RELATIVE: Record<string, string> = { tomorrow: "1 day after", yesterday: "1 day before" };

/** Reads a whole question about dates or the time, or nothing. */
export function readDateRequest(cursor: Cursor): DateRequest | undefined {
  const words: string[] = [];
  while (!cursor.done && !cursor.sees("?|.|;|!|then|and then|and what is|and how|and convert")) {
    words.push(cursor.peek().text);
    cursor.at++;
  }
  let text = words.filter((word) => word !== ",").join(" ");
  const place = / (?:in|for|at) (\p{L}[\p{L}_/ ]*?)(?: time(?: ?zone)?)?(?: right now| now| today| tomorrow)?$/u.exec(
    text,
  )?.[1];
  const timezone = place && findTimeZone(place.replace(/^the /, "").replaceAll(" / ", "/"));
  if (timezone) text = text.replace(new RegExp(` (?:in|for|at) ${place}( time( ?zone)?)?`, "u"), "");
  const isUtc = /\b(utc|gmt)\b(?! offset)/.test(text);
  const question = questionIn(text.replace(/\b(utc|gmt)\b(?! offset)/, ""));
  if (!question) return undefined;
  const days = question.asks === "date" ? [question.day] : question.asks === "days" ? [question.from, question.to] : [];
  if (!days.every(isRealDay)) throw new NotUnderstood();
  const needsClock = days.length === 0 || days.some((day) => day.length <= 5);
  return { kind: "date", question, timezone: timezone || (isUtc ? "UTC" : undefined), needsClock };
}

function questionIn(original: string): DateQuestion | undefined {
  let text = original
    .replace(
      /\b(?:the )?day (after tomorrow|before yesterday)/,
      (_, which: string) => `2 days ${which.split(" ")[0]} today`,
    )
    .replace(/\b(tomorrow|yesterday)\b/, (word) => `${RELATIVE[word]} today`)
    .replace(/\b(next|last) week\b/, (_, which: string) => `1 week ${which === "next" ? "after" : "before"} today`)
    .replace(/\ban? (day|week|hour)\b/, "1 $1")
    .replace(/\bin (\d+ (?:day|week|hour|minute)s?)(?: time| from (?:now|today))?/, "$1 after today")
    .replace(/\bago\b/, "before today");
  const cut = (pattern: string): string[] | undefined => {
    const match = new RegExp(pattern).exec(text);
    if (match) text = text.replace(match[0], " ");
    return match?.slice(1).map((part) => (part === "now" ? "today" : part?.replace("@", "")));
  };
  const rest = (): string =>
    text
      .split(" ")
      .filter((word) => word && !PADDING.has(word))
      .join(" ");

  const [amount, step, way] = cut("(?<![\\d.])(\\d+) (hour|minute)s? (after|from|before) (?:today|now)") ?? [];
  if (amount) {
    const shiftMinutes = Number(amount) * (step === "hour" ? 60 : 1) * (way === "before" ? -1 : 1);
    return rest() === "time" ? { asks: "time", shiftMinutes } : undefined;
  }
  const [count, span, direction, base] = cut(`(?<![\\d.])(\\d+) (day|week)s? (after|from|before) ${DAY}`) ?? [];
  if (!base) {
    const between = cut(`(?:between|from) ${DAY} (?:and|to|until|till) ${DAY}`);
    const until = between ? undefined : cut(`(?:until|till|to|before) ${DAY}`);
    const since = between || until ? undefined : cut(`(?:passed )?since ${DAY}`);
    const [from = "today", to = "today"] = between ?? since ?? ["today", until?.[0]];
    if (between ?? until ?? since) return /^(days|long)$/.test(rest()) ? { asks: "days", from, to } : undefined;
  }
  const day = base ?? cut("(@[\\d-]+)")?.[0];
  const shiftDays = Number(count ?? 0) * (span === "week" ? 7 : 1) * (direction === "before" ? -1 : 1);
  const asked = rest();
  if (/^((day|date|weekday) ?)+$/.test(asked) || (base && !asked))
    return { asks: "date", day: day ?? "today", shiftDays };
  if (day) return undefined;
  if (asked === "month") return { asks: "month" };
  if (/^((day|date|time|hour|timestamp|timezone|zone|utc|offset) ?)+$/.test(asked)) return { asks: "time" };
  return !asked && /\b(now|today)\b/.test(original) ? { asks: "time" } : undefined;
}
