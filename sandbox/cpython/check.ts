// What can be known of a CPython script before it runs. Only what is sure to fail, or is forbidden, refuses it.
import type { FunctionDeclaration } from "../../core/tools.ts";
import type { Compiled } from "../adapter.ts";
import type { Surface } from "../engine.ts";
import { diagnose, nearestName, offsetOf } from "../python/check.ts";
import { refusal, tidy } from "../python/compile.ts";
import { functionsByName } from "../python/names.ts";
import { parametersOf, signature } from "../python/signature.ts";
import { childrenOf, type Node, type Problem, Script } from "../python/syntax.ts";
import { FIXED } from "./module.ts";

const BUILTINS = new Set(
  `abs aiter all anext any ascii bin bool breakpoint bytearray bytes callable chr classmethod compile complex copyright
  credits delattr dict dir divmod enumerate eval exec exit filter float format frozenset getattr globals hasattr hash help
  hex id input int isinstance issubclass iter len license list locals map max memoryview min next object oct open ord pow
  print property quit range repr reversed round set setattr slice sorted staticmethod str sum super tuple type vars
  zip`.split(/\s+/),
);

interface Functions {
  byName: ReadonlyMap<string, FunctionDeclaration>;
  directOnly: readonly string[];
}

/** The first one, since the rest mostly follow from it. Monty's checker parses all of Python, though Monty runs only a part. */
function syntaxProblem(source: string): Problem | undefined {
  const found = diagnose(source).find(({ code }) => code === "invalid-syntax");
  if (!found) return undefined;
  const { message, location } = found;
  const hint = message.startsWith("`return`") ? ". A script's value is its last expression." : "";
  return { at: offsetOf(source.split("\n"), location.row, location.column), message: message + hint };
}

/** `Script` stumbles over some rare syntax. What it then says of scopes must not refuse a script. */
function isFullyParsed({ root }: Script): boolean {
  for (const cursor = root.cursor(); cursor.next();) if (cursor.type.isError) return false;
  return true;
}

function mayAwait({ name, firstChild }: Node): boolean {
  return name === "ComprehensionExpression" || (name === "FunctionDefinition" && firstChild?.name === "async");
}

/** Monty's checker lets an `await` stand anywhere. */
function strayAwait(script: Script): Problem | undefined {
  for (const cursor = script.root.cursor(); cursor.next();) {
    if (cursor.name !== "AwaitExpression") continue;
    let outer = cursor.node.parent;
    while (outer && !mayAwait(outer)) outer = outer.parent;
    if (!outer)
      return { at: cursor.from, message: "`await` outside an async function. The functions of tools are not async." };
  }
  return undefined;
}

function plainSignature(tool: FunctionDeclaration, name: string): string {
  return signature(tool, name).replace(/^async /m, "");
}

/** Undefined if `tools` has that function or namespace, or if `parts` goes on to an attribute of a function. */
function absence(parts: string[], { byName, directOnly }: Functions): string | undefined {
  const name = parts.join(".");
  const names = [...byName.keys(), ...FIXED.keys()];
  const isThere = names.some((other) => `${other}.`.startsWith(`${name}.`) || name.startsWith(`${other}.`));
  if (isThere || parts.length === 0 || parts.some((part) => /^__\w+__$/.test(part))) return undefined;
  if (directOnly.includes(name)) return `${name} is a tool, not a function. Call it directly, outside the script.`;
  const nearest = nearestName(name, names) ?? "";
  const tool = byName.get(nearest);
  return `tools has no ${name}.${tool ? ` Did you mean ${nearest}?\n  ${plainSignature(tool, nearest)}` : ""}`;
}

function importProblems(script: Script, functions: Functions, allowed: readonly string[]): Problem[] {
  const isAllowed = (imported: string[]): boolean =>
    allowed.length === 0 || ["__future__", ...allowed].some((name) => `${imported.join(".")}.`.startsWith(`${name}.`));
  return script.imports.flatMap(({ statement, imported }) => {
    const [module, ...rest] = imported.filter((part) => part !== "*");
    const forbidden = `${module} is not in the setting imports, which allows tools, ${allowed.join(", ")}.`;
    const message = module === "tools" ? absence(rest, functions) : isAllowed(imported) ? undefined : forbidden;
    return message ? [{ at: statement.from, message }] : [];
  });
}

/** The arguments of the call that `node` names the function of. */
function argumentsAfter(node: Node): Node | undefined {
  return node.parent?.name === "CallExpression" && node.nextSibling?.name === "ArgList" ? node.nextSibling : undefined;
}

function keywordProblem(script: Script, list: Node, tool: FunctionDeclaration): string | undefined {
  const { fields, open } = parametersOf(tool);
  const given: string[] = [];
  let isSpread = false;
  const parts = childrenOf(list);
  for (const [index, part] of parts.entries()) {
    if (!["(", ","].includes(parts[index - 1]?.name ?? "") || part.name === ")") continue;
    const next = parts[index + 1];
    if (/^\*\*?$/.test(script.text(part))) isSpread = true;
    else if (next && script.text(next) === "=") given.push(script.text(part));
    else return "takes only keywords";
  }
  const unknown = open ? undefined : given.find((keyword) => !fields.some((field) => field.keyword === keyword));
  if (unknown) return `has no keyword ${unknown}`;
  const missing = isSpread ? undefined : fields.find(({ keyword, required }) => required && !given.includes(keyword));
  return missing && `needs the keyword ${missing.keyword}`;
}

function callProblem(script: Script, node: Node, parts: string[], { byName }: Functions): string | undefined {
  const name = parts.join(".");
  const [list, tool, fixed] = [argumentsAfter(node), byName.get(name), FIXED.get(name)];
  const problem = list && tool && keywordProblem(script, list, tool);
  if (problem) return `${name} ${problem}.\n  ${plainSignature(tool, name)}`;
  const keywords = list?.getChildren("AssignOp").filter((sign) => script.text(sign) === "=") ?? [];
  const unknown = fixed && keywords.map((sign) => script.text(sign.prevSibling!)).find((word) => !fixed.includes(word));
  return unknown && `${name} has no keyword ${unknown}.\n  def ${name}(${fixed.join(", ")})`;
}

/** The names that stand anywhere but at the head of a call or a chain, and so may be bound there. */
function possiblyBound(script: Script): Set<string> {
  const heads = script.chains.filter(({ node, parts }) => parts.length > 1 || argumentsAfter(node));
  const uses = new Set(heads.map(({ node }) => node.from));
  const names = new Set(script.bound);
  script.root.cursor().iterate((part) => {
    if (part.name === "VariableName" && !uses.has(part.from)) names.add(script.source.slice(part.from, part.to));
  });
  return names;
}

function nameProblems(script: Script, functions: Functions): Problem[] {
  const starred = script.imports.filter(({ local }) => local === "*").map(({ imported }) => imported.slice(0, -1));
  const globals = new Set([...functions.byName.keys(), ...FIXED.keys()].map((name) => name.split(".")[0]!));
  const hasAll = starred.some((module) => module.join() === "tools");
  const mayHaveAnyName =
    !isFullyParsed(script) ||
    starred.some((module) => module.join() !== "tools") ||
    /\b(exec|globals|builtins)\b/.test(script.source);
  const bound = possiblyBound(script);
  const rebound = new Set([
    ...script.bound,
    ...script.chains.flatMap(({ node, parts }) => (isRebinding(node) ? parts : [])),
  ]);

  return script.chains.flatMap(({ node, parts }) => {
    const head = parts[0]!;
    if (rebound.has(head)) return [];
    const [module, ...path] = script.resolve(parts) ?? (hasAll && globals.has(head) ? ["tools", ...parts] : []);
    let message: string | undefined;
    if (module === "tools") {
      // A wrong import has been reported already.
      const isImported = !absence(script.resolve([head])?.slice(1) ?? [], functions);
      message = isImported ? (absence(path, functions) ?? callProblem(script, node, path, functions)) : undefined;
    } else if (!module && argumentsAfter(node) && !mayHaveAnyName && !bound.has(head) && !isBuiltIn(head)) {
      const hint = globals.has(head) ? `Write: from tools import ${head}` : "Import or define it.";
      message = `${head} is not defined. ${head === "tools" ? "Write: import tools" : hint}`;
    }
    return message ? [{ at: node.from, message }] : [];
  });
}

/** A class's name and a `match` pattern bind too, of which `Script.bound` does not know. */
function isRebinding(node: Node): boolean {
  return node.name === "VariableName" && /^(ClassDefinition|\w+Pattern)$/.test(node.parent?.name ?? "");
}

function isBuiltIn(name: string): boolean {
  return (
    BUILTINS.has(name) ||
    /^__|^[A-Z]\w*(Error|Warning|Exception|Exit|Interrupt|Iteration|Group)$|^Exception$/.test(name)
  );
}

/** What it compiles to is the source, less what models and editors put around it. */
export function checkCPython(
  written: string,
  { functions: all, directOnly }: Surface,
  imports: readonly string[],
): Compiled {
  const source = tidy(written);
  const script = new Script(source);
  const syntax = syntaxProblem(source) ?? (isFullyParsed(script) ? strayAwait(script) : undefined);
  if (syntax) return refusal("SyntaxError", source, [syntax]);
  const functions = { byName: functionsByName(all), directOnly };
  const problems = [...importProblems(script, functions, imports), ...nameProblems(script, functions)];
  return problems.length > 0 ? refusal("TypeCheckError", source, problems) : { ok: true, compiled: source };
}
