import type { Json, JsonObject } from "../../core/json.ts";
import { awaited, type Language } from "../../core/settings/scripts.ts";
import type { Outcome } from "../../core/tools.ts";

/** An earlier step's result. With a field, that of the best fact which a search found. */
export interface Reference {
  step: number;
  field?: "value" | "unit";
}

/** A list is text, joined from its parts. */
type Argument = string | number | Reference | (string | Reference)[];

export interface Step {
  tool: "calculator" | "unit_convert" | "local_search" | "now";
  args: Record<string, Argument>;
  /** For a search whose figure is needed: the error if it finds none. */
  noFigure?: string;
}

/** Where a plan stands: at its next call, at its end, or stopped. */
export type Progress = { call: { name: string; input: JsonObject } } | { results: Json[] } | { error: string };

const NOUNS = { calculator: "result", unit_convert: "converted", local_search: "facts", now: "clock" };

export function resolve(argument: Argument, results: Json[]): Json {
  if (typeof argument !== "object") return argument;
  if (Array.isArray(argument)) return argument.map((part) => resolve(part, results)).join("");
  const result = results[argument.step] ?? null;
  return argument.field ? ((result as JsonObject[])[0]?.[argument.field] ?? null) : result;
}

/** With no scripts, each step is a call of its own, made from the results so far. */
export function progressOfCalls(steps: Step[], outcomes: Outcome[]): Progress {
  const results: Json[] = [];
  let used = 0;
  for (const [step, { tool, args, noFigure }] of steps.entries()) {
    const input = Object.fromEntries(Object.entries(args).map(([key, value]) => [key, resolve(value, results)]));
    const isNeedless = tool === "unit_convert" && input.from === input.to;
    const outcome = isNeedless ? ({ ok: true, value: input.value! } as const) : outcomes[used++];
    if (!outcome) return { call: { name: tool, input } };
    if (!outcome.ok) return { error: outcome.error.message };
    results.push(outcome.value);
    if (noFigure && resolve({ step, field: "value" }, results) === null) return { error: noFigure };
  }
  return { results };
}

/** A script that takes the steps in order, and gives the list of their results. */
export function writeScript(steps: Step[], language: Language): string {
  const isPython = language !== "typescript";
  const names = steps.map(({ tool }, index) => `${NOUNS[tool]}${steps.length > 1 ? index + 1 : ""}`);
  const ofBestFact = (field: string): string => (isPython ? `[0]['${field}']` : `[0].${field}`);
  const code = (argument: Argument): string => {
    if (typeof argument !== "object") return JSON.stringify(argument);
    if ("step" in argument) return names[argument.step] + (argument.field ? ofBestFact(argument.field) : "");
    // These parts are numbers and signs, so nothing in them needs escaping.
    const text = argument.map((part) => (typeof part === "string" ? part : `${isPython ? "" : "$"}{${code(part)}}`));
    if (argument.every((part) => typeof part === "string")) return code(text.join(""));
    return isPython ? `f"${text.join("")}"` : `\`${text.join("")}\``;
  };

  const lines = steps.flatMap(({ tool, args, noFigure }, index): string[] => {
    const list = Object.entries(args).map(([key, argument]) =>
      isPython ? `${key === "from" ? "from_" : key}=${code(argument)}` : `${key}: ${code(argument)}`,
    );
    let call = isPython ? awaited(language, `${tool}(${list.join(", ")})`) : `await ${tool}({ ${list.join(", ")} })`;
    if (typeof args.to === "object") {
      // The units of facts are known only when the script runs, and may turn out to be the same.
      const [value, from, to] = [args.value!, args.from!, args.to].map(code);
      call = isPython ? `${value} if ${from} == ${to} else ${call}` : `${from} === ${to} ? ${value} : ${call}`;
    }
    const name = names[index];
    const guard = isPython
      ? `if not ${name} or ${name}[0]['value'] is None:\n    raise ValueError(${code(noFigure ?? "")})`
      : `if (typeof ${name}[0]?.value !== "number") throw new Error(${code(noFigure ?? "")});`;
    const assignment = isPython ? `${name} = ${call}` : `const ${name} = ${call.replace("{  }", "{}")};`;
    return noFigure ? [assignment, guard] : [assignment];
  });
  return [
    ...(language === "cpython" ? ["import tools"] : []),
    ...lines,
    isPython ? `[${names.join(", ")}]` : `return [${names.join(", ")}];`,
  ].join("\n");
}
