import { Monty, MontyTypingError } from "@pydantic/monty";
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import type { FunctionDeclaration } from "../../core/tools.ts";
import { declare } from "./declarations.ts";
import { stub } from "./dialect.ts";
import { replacementFor, USE_CPYTHON } from "./hints.ts";
import { MODULES } from "./modules.ts";
import { lastExpression } from "./rewrite.ts";
import { signature } from "./signature.ts";
import type { Node, Problem, Script } from "./syntax.ts";

export interface Callables {
  /** The whole surface, by call name. */
  all: ReadonlyMap<string, FunctionDeclaration>;
  /** The part that the script names. Only this is declared, so a large surface costs the check nothing. */
  used: ReadonlyMap<string, FunctionDeclaration>;
  directOnly: readonly string[];
}

const DESCRIBED_LENGTH = 800;

const diagnostics = z.array(
  z.object({ code: z.string(), message: z.string(), location: z.object({ row: z.number(), column: z.number() }) }),
);
type Diagnostic = z.output<typeof diagnostics>[number];

export function diagnose(text: string): Diagnostic[] {
  try {
    // Given as a prefix, the script is checked even where Monty's own parser would stop.
    new Monty("").typeCheck(text);
    return [];
  } catch (error) {
    if (!(error instanceof MontyTypingError)) throw error;
    return diagnostics.parse(JSON.parse(error.displayDiagnostics("json")));
  }
}

/** The offset of a diagnostic's place. Its row and column count from 1, and the column counts whole characters. */
export function offsetOf(lines: string[], row: number, column: number): number {
  const start = [...(lines[row - 1] ?? "")].slice(0, column - 1).join("");
  return [...lines.slice(0, row - 1), start].join("\n").length;
}

/** The one of `names` that `name` may be a slip for. */
export function nearestName(name: string, names: string[]): string | undefined {
  const nearest = names.length > 0 ? closest(name, names) : undefined;
  return nearest && distance(name, nearest) <= Math.max(2, name.length / 3) ? nearest : undefined;
}

/** Whether a value of type `found` is sure not to fit. The checker also objects to much that would run. */
function cannotFit(expected: string, found: string): boolean {
  if (found.startsWith("CoroutineType")) return true;
  if (/^(list|dict|tuple|set)\b|^_T\d+$/.test(found))
    return !/list|dict|_T\d/.test(expected) && !found.includes("] | ");
  if (found === "str") return !expected.includes('Literal["');
  if (found === "int" || found === "bool") return !/Literal|int/.test(expected);
  if (found === "float") return !/int|float/.test(expected);
  return found === "None" || /^Literal\[("([^"\\]|\\.)*"|[\w-]+)\]$/.test(found);
}

function unknownFunction(name: string, { all, directOnly }: Callables): string | undefined {
  if (directOnly.includes(name)) return `${name} is a tool, not a function. Call it directly, outside the script.`;
  const nearest = nearestName(name, [...all.keys()]);
  if (!nearest) {
    const reserved = all.get(`${name}_tool`);
    return reserved && `Write: ${signature(reserved, `${name}_tool`)}`;
  }
  return `Did you mean ${nearest}?\n  ${signature(all.get(nearest)!, nearest)}`;
}

/** The innermost call around `node` of one of the surface's functions. */
function callAround(script: Script, node: Node | null, { used }: Callables): string | undefined {
  while (node && node.name !== "CallExpression") node = node.parent;
  const name = node && script.dotted(node.firstChild!)?.join(".");
  return name && used.has(name) ? name : undefined;
}

/** The prompt may have shown the function only in brief, so this adds its descriptions if they are not too long. */
function declarationOf(tool: FunctionDeclaration, callName: string): string {
  const described = stub(tool, callName);
  return described.length <= DESCRIBED_LENGTH ? described.replaceAll("\n", "\n  ") : signature(tool, callName);
}

/** What to tell the script's author, or nothing if running would be fine. */
function explain({ code, message }: Diagnostic, at: number, script: Script, callables: Callables): string | undefined {
  const node = script.root.resolveInner(at, 1);
  const called = callAround(script, node, callables);
  const withSignature = called ? `${message}\n  ${declarationOf(callables.used.get(called)!, called)}` : message;
  const quoted = [...message.matchAll(/`([^`]*)`/g)].map(([, text]) => text!);
  switch (code) {
    case "unresolved-reference": {
      const name = quoted[0]!;
      const chain = script.chains.find((one) => one.node.from === at)?.parts.join(".") ?? name;
      for (let outer: Node | null = node; outer; outer = outer.parent) if (outer.name === "TypeDef") return undefined;
      const missingImport = MODULES.includes(name) ? `Write: import ${name}` : undefined;
      const hint = missingImport ?? replacementFor(name) ?? unknownFunction(chain, callables);
      return `${chain} is not defined.${hint ? ` ${hint}` : ""}`;
    }
    case "unused-awaitable": {
      const last = lastExpression(script);
      const start = script.source.slice(at).split("\n", 1)[0];
      return last?.from === at ? undefined : `This call is never awaited, so it would not run. Write: await ${start}`;
    }
    case "unresolved-attribute":
    case "not-subscriptable":
    case "not-iterable": {
      const chain = script.chains.find((one) => one.node.from === at)?.parts ?? [];
      if (/type `CoroutineType/.test(message)) return "This is a call that was not awaited. Write: result = await f(…)";
      if (/type `_N\d+` has no attribute/.test(message)) {
        return `${chain.join(".")} is not defined. ${unknownFunction(chain.join("."), callables) ?? ""}`;
      }
      return /^Module `(math|sys|pathlib)` has no member/.test(message) ? `${message}. ${USE_CPYTHON}` : undefined;
    }
    case "invalid-key": {
      const key = /^Unknown key ("[^"]*")/.exec(message)?.[1];
      // A script may add keys to a result.
      const added = key && script.source.replace(/[ \t]/g, "").replaceAll("'", '"').includes(`[${key}]=`);
      return key && !added ? withSignature : undefined;
    }
    case "invalid-argument-type":
      return called && cannotFit(quoted.at(message.startsWith("Invalid") ? 0 : -2) ?? "", quoted.at(-1) ?? "")
        ? withSignature
        : undefined;
    case "missing-typed-dict-key":
      return called && withSignature;
    case "missing-argument":
    case "unknown-argument":
    case "too-many-positional-arguments":
      return called || /function `(sleep|store|load|stored|settle)`/.test(message) ? withSignature : undefined;
    default:
      return undefined;
  }
}

/** Type-checks the script as it was written. */
export function check(script: Script, callables: Callables): Problem[] {
  const { text, types } = declare(callables.used);
  const skipped = text.split("\n").length - 1;
  const lines = script.source.split("\n");

  const problems: Problem[] = [];
  for (const diagnostic of diagnose(text + script.source)) {
    const row = Math.min(diagnostic.location.row - skipped, lines.length) - 1;
    if (row < 0) {
      if (diagnostic.code === "invalid-syntax")
        throw new Error(`A generated stub is not Python: ${diagnostic.message}`);
      continue;
    }
    const at = offsetOf(lines, row + 1, diagnostic.location.column);
    const message = explain(diagnostic, at, script, callables);
    if (message)
      problems.push({ at, message: message.replace(/TypedDict |\b_T\d+\b/g, (name) => types.get(name) ?? "") });
  }
  return problems;
}
