import { clip } from "../../../core/text.ts";
import { logLimit, MAX_LOG_CHARACTERS, MAX_LOG_LINES } from "../../limits.ts";
import { performance } from "./clock.ts";
import { host, namedError } from "./host.ts";
import { fail } from "./run.ts";
import { toText } from "./values.ts";

const MAX_LINE = 1_000_000;

let lines = 0;
let characters = 0;
const stopwatches = new Map<unknown, number>();

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string): string => (rest.length > 0 ? toText(rest.shift()) : mark);
  const start = typeof first === "string" ? first.replace(/%[sdifoOj](?![a-z])/g, fill) : toText(first);
  return [start, ...rest.map(toText)].join(" ");
}

function log(...values: unknown[]): void {
  const line = values.length > 0 ? `${clip(format(values), MAX_LINE)}` : "";
  characters += line.length;
  if (++lines <= MAX_LOG_LINES && characters <= MAX_LOG_CHARACTERS) return host.log(line);
  const { name, message } = logLimit();
  const error = namedError(name, message);
  fail(error);
  throw error;
}

export const console: Record<string, (...values: unknown[]) => void> = {
  ...Object.fromEntries(["log", "info", "warn", "error", "debug", "trace", "group"].map((name) => [name, log])),
  dir: (value) => log(value),
  table: (rows) => log(rows),
  groupEnd: () => {},
  assert: (holds, ...values) => void (holds || log("Assertion failed:", ...values)),
  time: (label = "default") => void stopwatches.set(label, performance.now()),
  timeEnd: (label = "default") => log(`${label}: ${performance.now() - (stopwatches.get(label) ?? 0)}ms`),
};
