import { z } from "zod";
import { evaluate, round, tidy } from "../../../core/arithmetic.ts";
import { findUnit, type Unit, UNITS } from "../../../core/units.ts";
import { builtIn, type Tool, ToolError } from "../../engine/tool.ts";
import { clockReading, readClock } from "./clock.ts";
import { fact } from "./corpus.ts";
import { searchCorpus } from "./search.ts";

const common = { optional: "for-planner" as const, inline: true as const, recovery: "repeat" as const, effects: [] };

function requireUnit(spelling: string): Unit {
  const unit = findUnit(spelling);
  if (unit) return unit;
  const known = UNITS.map(({ symbol }) => symbol).join(", ");
  throw new ToolError(`"${spelling}" is not a unit of length, mass or temperature. Use one of: ${known}.`);
}

function convert(value: number, from: Unit, to: Unit): number {
  const named = ({ dimension, symbol }: Unit): string => `a ${dimension} (${symbol})`;
  if (from.dimension !== to.dimension) throw new ToolError(`${named(from)} cannot be converted to ${named(to)}.`);
  const base = (value + from.offset) * from.factor;
  const result = base / to.factor - to.offset;
  if (!Number.isFinite(result)) throw new ToolError("the result is out of range.");
  if (from.dimension !== "temperature") return tidy(result);
  if (base < 0) throw new ToolError("that temperature is below absolute zero.");
  // Taking an offset away leaves noise near zero, which significant digits would keep.
  return tidy(Math.abs(result) < 1e4 ? round(result, 10) : result);
}

/** The offline planner's tools. */
export const localTools: Tool[] = [
  builtIn({
    ...common,
    name: "calculator",
    description: "Evaluates arithmetic: + - * / % ^ !, parentheses, pi, sqrt, abs, round(x, decimals), min, max, log.",
    input: z.strictObject({ expression: z.string() }),
    output: z.number(),
    summarize: ({ expression }) => expression,
    run: ({ expression }) => evaluate(expression),
  }),
  builtIn({
    ...common,
    name: "unit_convert",
    description: "Converts a length, mass or temperature. Units are names or symbols: miles, kg, F.",
    input: z.strictObject({ value: z.number(), from: z.string(), to: z.string() }),
    output: z.number(),
    summarize: ({ value, from, to }) => `${value} ${from} to ${to}`,
    run: ({ value, from, to }) => convert(value, requireUnit(from), requireUnit(to)),
  }),
  builtIn({
    ...common,
    name: "local_search",
    description: "Finds the facts in a small bundled corpus that hold every keyword, best first.",
    input: z.strictObject({ query: z.string().max(1000) }),
    output: z.array(fact),
    summarize: ({ query }) => query,
    run: ({ query }) => searchCorpus(query),
  }),
  builtIn({
    ...common,
    name: "now",
    description: "The current date and time.",
    input: z.strictObject({ timezone: z.string().optional().describe("such as Asia/Tokyo; default: local") }),
    output: clockReading,
    summarize: ({ timezone }) => timezone ?? "",
    run: ({ timezone }, { settings }) => readClock(new Date(), timezone, settings.timezone),
  }),
];
