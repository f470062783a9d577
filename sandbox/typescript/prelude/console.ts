import { clip } from "../../../core/text.ts";
import { MAX_LOG_LINE } from "../../logs.ts";
import { performance } from "./clock.ts";
import { host } from "./host.ts";
import { toText } from "./values.ts";

/** What a line costs on its way to the host, besides its text. */
const LINE_OVERHEAD = 500;

let inTransit = 0;
const stopwatches = new Map<unknown, number>();

function format([first, ...rest]: unknown[]): string {
  const fill = (mark: string): string => (rest.length > 0 ? toText(rest.shift()) : mark);
  const start = typeof first === "string" ? first.replace(/%[sdifoOj](?![a-z])/g, fill) : toText(first);
  return [start, ...rest.map(toText)].join(" ");
}

function log(...values: unknown[]): void {
  const line = values.length > 0 ? `${clip(format(values), MAX_LOG_LINE)}` : "";
  inTransit += line.length + LINE_OVERHEAD;
  if (inTransit < MAX_LOG_LINE) return host.log(line);
  // A flood must not fill the host's memory with lines that it has yet to take.
  inTransit = 0;
  host.logAndWait(line);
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
