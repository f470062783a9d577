import type { Language } from "../../core/settings/scripts.ts";
import type { Argument, Reference, Step } from "./plan.ts";

const NOUNS: Record<Step["tool"], string> = {
  calculator: "result",
  unit_convert: "converted",
  local_search: "facts",
  now: "clock",
};

interface Syntax {
  field(name: string): string;
  text(parts: string[]): string;
  hole(code: string): string;
  call(tool: string, args: [string, string][]): string;
  unlessEqual(a: string, b: string, same: string, otherwise: string): string;
  assign(name: string, value: string): string;
  requireFigure(facts: string, error: string): string;
  end(names: string): string;
}

const SYNTAX: Record<Language, Syntax> = {
  typescript: {
    field: (name) => `.${name}`,
    text: (parts) => `\`${parts.join("")}\``,
    hole: (code) => `\${${code}}`,
    call: (tool, args) =>
      `await ${tool}({${args.map(([key, value]) => ` ${key}: ${value}`).join(",")} })`.replace("{ }", "{}"),
    unlessEqual: (a, b, same, otherwise) => `${a} === ${b} ? ${same} : ${otherwise}`,
    assign: (name, value) => `const ${name} = ${value};`,
    requireFigure: (facts, error) => `if (typeof ${facts}[0]?.value !== "number") throw new Error(${error});`,
    end: (names) => `return [${names}];`,
  },
  python: {
    field: (name) => `['${name}']`,
    text: (parts) => `f"${parts.join("")}"`,
    hole: (code) => `{${code}}`,
    call: (tool, args) =>
      `await ${tool}(${args.map(([key, value]) => `${key === "from" ? "from_" : key}=${value}`).join(", ")})`,
    unlessEqual: (a, b, same, otherwise) => `${same} if ${a} == ${b} else ${otherwise}`,
    assign: (name, value) => `${name} = ${value}`,
    requireFigure: (facts, error) => `if not ${facts} or ${facts}[0]['value'] is None:\n    raise ValueError(${error})`,
    end: (names) => `[${names}]`,
  },
};

/** A script that takes the steps in order, and gives the list of their results. */
export function writeScript(steps: Step[], language: Language): string {
  const syntax = SYNTAX[language];
  const names = steps.map(({ tool }, index) => `${NOUNS[tool]}${steps.length > 1 ? index + 1 : ""}`);
  const reference = ({ step, field }: Reference): string =>
    `${names[step]}${field === "value" || field === "unit" ? "[0]" : ""}${field ? syntax.field(field) : ""}`;
  const code = (argument: Argument): string => {
    if (typeof argument !== "object") return JSON.stringify(argument);
    if (!Array.isArray(argument)) return reference(argument);
    if (argument.every((part) => typeof part === "string")) return JSON.stringify(argument.join(""));
    // These parts are numbers and operators, so nothing in them needs escaping.
    return syntax.text(argument.map((part) => (typeof part === "string" ? part : syntax.hole(reference(part)))));
  };

  const lines = steps.flatMap(({ tool, args, noFigure, mayBeNeedless }, index): string[] => {
    const written = Object.entries(args).map(([key, value]): [string, string] => [key, code(value)]);
    const call = syntax.call(tool, written);
    const value = mayBeNeedless ? syntax.unlessEqual(code(args.from!), code(args.to!), code(args.value!), call) : call;
    const guard = noFigure ? [syntax.requireFigure(names[index]!, code(noFigure))] : [];
    return [syntax.assign(names[index]!, value), ...guard];
  });
  return [...lines, syntax.end(names.join(", "))].join("\n");
}
