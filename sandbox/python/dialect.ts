import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { type BriefDeclaration, printBriefs } from "../brief.ts";
import type { Dialect } from "../engine.ts";
import { type Field, type Shape, shapeOf } from "../shape.ts";
import { allowedModules } from "./modules.ts";
import { callNames } from "./names.ts";
import { compactType, parametersOf, signature } from "./signature.ts";

function instructions(imports: readonly string[]): string {
  return `Run a Python script that calls the functions below. It is type-checked first. You see only what it prints and its last expression, so filter data in the script.
- Functions are async and take keywords: \`r = await shell(command="ls")\`, then \`r["stdout"]\`. Top-level await works.
- Overlap calls with \`await asyncio.gather(a(), b())\`. \`await settle([a(), b()])\` never raises: each item is {"ok": True, "value"} or {"ok": False, "error": {"name", "message"}}.
- A failed call raises ToolError (e.name, e.code), Denied, or OutcomeUnknown (it may have happened: check before repeating it).
- Variables do not outlive a script: use \`await store(key, value)\`, \`await load(key)\`, \`await stored()\`. \`await sleep(ms)\` may last days.
- open(), pathlib and os file functions work on the workspace.
- This is a subset of Python: no class, match, yield, del or decorators. collections has only Counter and defaultdict.
- Modules: ${allowedModules(imports).join(", ")}. For others (pandas), write a file and run python3 on it with shell.`;
}

function comment(text: string): string {
  return `# ${text
    .toWellFormed()
    .replace(/[\s\p{Cc}]+/gu, " ")
    .trim()}`;
}

function fieldsWithin(shape: Shape): Field[] {
  if (shape.kind === "array") return fieldsWithin(shape.items);
  if (shape.kind === "union") return shape.options.flatMap(fieldsWithin);
  return shape.kind === "object" ? shape.fields : [];
}

function notes(label: string, { description, shape }: Field): string[] {
  const inner = fieldsWithin(shape).flatMap((field) => notes(`${label}.${field.name}`, field));
  return description ? [`${label}: ${description}`, ...inner] : inner;
}

export function stub(tool: FunctionDeclaration, callName: string): string {
  const { fields, definitions } = parametersOf(tool);
  const learned = !tool.output && tool.learnedOutput ? shapeOf(tool.learnedOutput).root : undefined;
  const lines = [
    tool.description,
    ...fields.flatMap((field) => notes(field.keyword, field)),
    ...[...definitions].flatMap(([name, shape]) => notes(name, { name, shape, required: true })),
    learned ? `Earlier results looked like ${compactType(learned)}` : "",
  ];
  return [...[...new Set(lines)].filter((line) => line.trim()).map(comment), signature(tool, callName)].join("\n");
}

// Listings ask for one name at a time, and naming takes the whole surface.
const named = new WeakMap<readonly FunctionDeclaration[], Map<string, string>>();

function callName(tool: FunctionDeclaration, all: readonly FunctionDeclaration[]): string {
  if (!named.has(all)) named.set(all, callNames(all));
  return named.get(all)!.get(toolName(tool)) ?? toolName(tool);
}

function briefs(shown: readonly BriefDeclaration[], all: readonly FunctionDeclaration[]): string {
  return printBriefs(shown, {
    parameters: (tool) => parametersOf(tool).fields.map((field) => ({ ...field, name: field.keyword })),
    call: (tool, parameters) => `${callName(tool, all)}(${parameters && `*, ${parameters}`})`,
    gives: " -> ",
    list: (item) => `list[${item}]`,
    type: compactType,
    comment,
  });
}

export const dialect: Dialect = {
  toolName: "execute_python",
  instructions,
  callName,
  briefs,
  stubs: (shown, all) =>
    shown
      .filter(({ intrinsic }) => !intrinsic)
      .map((tool) => stub(tool, callName(tool, all)))
      .join("\n"),
};
