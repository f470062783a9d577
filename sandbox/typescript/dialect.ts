import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { type BriefDeclaration, printBriefs } from "../brief.ts";
import type { Dialect } from "../engine.ts";
import { shapeOf } from "../shape.ts";
import { namespaceOf } from "./namespace.ts";
import { lineComment, signatureOf } from "./signature.ts";

const INSTRUCTIONS = `Run a TypeScript script, with top-level await. It is type-checked first. You see only what it logs and \
returns, so do a whole job in one script and return only what you need.
The functions below are globals of scripts, not tools. Await each call; a failure throws. Promise.all runs calls in \
parallel, and settle(promises) gives each as {ok, value} or {ok, error}.
Variables end with the script: keep data with await store(key, value), load(key) and stored(). await sleep(ms) may last days.
This is not Node, but it has fetch, node:fs/promises, node:path and node:crypto.`;

function namesOf(tool: FunctionDeclaration, all: readonly FunctionDeclaration[]): string[] {
  const name = toolName(tool);
  return (namespaceOf(all).functions.get(name) ?? namespaceOf([tool]).functions.get(name))?.names ?? tool.path;
}

function stubs(shown: readonly FunctionDeclaration[], all: readonly FunctionDeclaration[]): string {
  const named = shown.filter(({ intrinsic }) => !intrinsic).map((tool) => ({ tool, names: namesOf(tool, all) }));
  const [globals, members] = [
    named.filter(({ names }) => names.length === 1),
    named.filter(({ names }) => names.length > 1),
  ];
  const shadowing = new Set(members.flatMap(({ names }) => names.slice(1)));
  // A long result that several functions share is spelt out only for the first.
  const references = new Map<string, string>();
  const groups = new Map<string, string[]>();
  for (const { tool, names } of [...globals, ...members]) {
    const [parent, name] = [names.slice(0, -1).join("."), names.at(-1)!];
    const { takes, gives, types } = signatureOf(tool, name, true);
    const result = references.get(gives) ?? gives;
    const reference = `ReturnType<typeof ${names.join(".")}>`;
    if (result === gives && gives.length > reference.length * 2 && !shadowing.has(names[0]!))
      references.set(gives, reference);
    const lines = groups.get(parent) ?? [];
    lines.push(...types, ...(tool.description.trim() ? [lineComment(tool.description)] : []));
    lines.push(`${parent ? "" : "declare "}function ${name}${takes}: ${result}`);
    groups.set(parent, lines);
  }
  return [...groups]
    .flatMap(([parent, lines]) => (parent ? [`declare namespace ${parent} {`, ...lines, "}"] : lines))
    .join("\n");
}

function briefs(shown: readonly BriefDeclaration[], all: readonly FunctionDeclaration[]): string {
  return printBriefs(shown, {
    parameters({ input }) {
      const { root } = shapeOf(input);
      return root.kind === "object" ? root.fields : [];
    },
    call: (tool, parameters) => `${namesOf(tool, all).join(".")}(${parameters && `{${parameters}}`})`,
    gives: ": ",
    list: (item) => `${item}[]`,
    type: ({ kind }) => (kind === "integer" ? "number" : kind),
    comment: lineComment,
  });
}

export const dialect: Dialect = {
  toolName: "execute_code",
  instructions: (imports) => INSTRUCTIONS + (imports.length > 0 ? ` You may also import ${imports.join(", ")}.` : ""),
  stubs,
  briefs,
  callName: (tool, all) => namesOf(tool, all).join("."),
};
