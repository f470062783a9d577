import type { Json, JsonObject } from "../../core/json.ts";
import { textOf, type ToolResultBlock } from "../../core/transcript.ts";
import type { Argument, Step } from "./plan.ts";

/** Where a plan stands: at its next call, at its end, or stopped. */
export type Progress = { call: { name: string; input: JsonObject } } | { results: Json[] } | { error: string };

export function resolve(argument: Argument, results: Json[]): Json {
  if (typeof argument !== "object") return argument;
  if (Array.isArray(argument)) return argument.map((part) => resolve(part, results)).join("");
  const result = results[argument.step] ?? null;
  if (!argument.field) return result;
  return ((Array.isArray(result) ? result[0] : result) as JsonObject | undefined)?.[argument.field] ?? null;
}

function read(block: ToolResultBlock): { value: Json } | { error: string } {
  const text = textOf(block.content);
  // Remarks may follow the value, and logs the error.
  const [first = ""] = text.split("\n\n");
  if (block.isError) return { error: first.replace(/^(The script failed( at line \d+)?\. )?\w*Error: /, "") };
  try {
    return { value: JSON.parse(first) as Json };
  } catch {
    return { error: `A tool's result could not be read: ${first}` };
  }
}

export function progressOfScript(block: ToolResultBlock): Progress {
  const outcome = read(block);
  return "error" in outcome ? outcome : { results: [outcome.value].flat() };
}

/** With no scripts, each step is a call of its own, made from the results so far. */
export function progressOfCalls(steps: Step[], blocks: ToolResultBlock[]): Progress {
  const results: Json[] = [];
  let used = 0;
  for (const [step, { tool, args, noFigure, mayBeNeedless }] of steps.entries()) {
    const input = Object.fromEntries(Object.entries(args).map(([key, value]) => [key, resolve(value, results)]));
    if (mayBeNeedless && input.from === input.to) {
      results.push(input.value!);
      continue;
    }
    const block = blocks[used++];
    if (!block) return { call: { name: tool, input } };
    const outcome = read(block);
    if ("error" in outcome) return outcome;
    results.push(outcome.value);
    if (noFigure && resolve({ step, field: "value" }, results) === null) return { error: noFigure };
  }
  return { results };
}
