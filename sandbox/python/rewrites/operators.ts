// Points operators at the library, where Monty's own would give another result than CPython's.
import { childrenOf, type Node, Script } from "../syntax.ts";
import type { Printer } from "./printer.ts";

const ORDERINGS: Record<string, string> = { "<": "__less", "<=": "__at_most", ">": "__greater", ">=": "__at_least" };
const EQUALITIES: Record<string, string> = { "==": "__equal", "!=": "not __equal" };

/** Each with the modules that make it matter, if it can be left to Monty in other scripts. That is faster. */
const OPERATORS: Record<string, [name: string, modules?: string[]]> = {
  "%": ["__modulo"],
  "//": ["__floor_divide"],
  "|": ["__or"],
  "&": ["__and"],
  "^": ["__xor"],
  "**": ["__power"],
  "/": ["__divide", ["pathlib", "datetime"]],
  "+": ["__add", ["collections"]],
  "-": ["__subtract", ["collections"]],
  "*": ["__multiply", []],
};

/** The parser lets `await` take in more than Python does: all of `await f() % 2`. Brackets put that right. */
export function withTightAwaits(script: Script): Script {
  const brackets: [at: number, bracket: string][] = [];
  script.root.cursor().iterate(({ name, node }) => {
    if (name !== "AwaitExpression") return;
    let operand = node.lastChild!;
    while (/^(Binary|Conditional)Expression$/.test(operand.name)) operand = operand.firstChild!;
    if (operand.to < node.to) brackets.push([node.from, "("], [operand.to, ")"]);
  });
  let { source } = script;
  for (const [at, bracket] of brackets.sort(([a], [b]) => b - a))
    source = source.slice(0, at) + bracket + source.slice(at);
  return brackets.length > 0 ? new Script(source) : script;
}

function symbolOf(node: Node, script: Script): string {
  return childrenOf(node)
    .slice(1, -1)
    .map((word) => script.text(word))
    .join(" ");
}

function isComparison(node: Node): boolean {
  return node.name === "BinaryExpression" && ["CompareOp", "in", "is"].some((name) => node.getChild(name));
}

/** Monty does no arithmetic on a bool, so one that is plain to see is made an int. */
function operand(node: Node, symbol: string, { print }: Printer): string {
  const inner = node.name === "ParenthesizedExpression" ? childrenOf(node)[1]! : node;
  const isBool = isComparison(inner) || inner.firstChild?.name === "not";
  return isBool && ["+", "-", "*"].includes(symbol) ? `int(${print(node)})` : print(node);
}

/** `a < b < c` becomes `less(a, keep(b)) and less(kept, c)`. */
function comparison(node: Node, printer: Printer, isContinued = false): string {
  const [first, last] = [node.firstChild!, node.lastChild!];
  const before = isComparison(first) ? `${comparison(first, printer, true)} and ` : "";
  const left = before ? "__kept[0]" : printer.print(first);
  const right = isContinued ? `__keep(${printer.print(last)})` : printer.print(last);
  const symbol = symbolOf(node, printer.script);
  const name = comparer(symbol, printer.script);
  return before + (name ? `${name}(${left}, ${right})` : `${left} ${symbol} ${right}`);
}

/** Monty's own `==` is right, and faster, unless a set meets a frozenset. */
function comparer(symbol: string, script: Script): string | undefined {
  return ORDERINGS[symbol] ?? (script.source.includes("frozenset") ? EQUALITIES[symbol] : undefined);
}

function functionFor(symbol: string, script: Script): string | undefined {
  const [name, modules] = OPERATORS[symbol] ?? [];
  return !modules || modules.some((module) => script.uses(module)) ? name : undefined;
}

export function binary(node: Node, printer: Printer): string {
  const { script, copy, inPlaceOf } = printer;
  const symbol = symbolOf(node, script);
  if (isComparison(node))
    return comparer(symbol, script) || isComparison(node.firstChild!)
      ? inPlaceOf(node, comparison(node, printer))
      : copy(node);
  const sides = [node.firstChild!, node.lastChild!];
  // Beside a number, "+" and "-" are Monty's to do.
  const isPlain = "+-".includes(symbol) && sides.some(({ name }) => name === "Number");
  const name = isPlain ? undefined : functionFor(symbol, script);
  if (!name) return copy(node, (child) => operand(child, symbol, printer));
  return inPlaceOf(node, `${name}(${sides.map((side) => operand(side, symbol, printer)).join(", ")})`);
}

/** The container and the key of `a[key]`, as arguments, or nothing for a slice or an attribute. */
export function subscript(node: Node, { print }: Printer): string | undefined {
  const index = node.name === "MemberExpression" ? node.getChild("Subscript") : null;
  if (!index || index.getChild("Slice")) return undefined;
  return `${print(node.firstChild!)}, (${childrenOf(index).slice(1, -1).map(print).join(" ")})`;
}

/** `a += b` and its kind. */
export function update(node: Node, printer: Printer): string {
  const { script, copy, inPlaceOf } = printer;
  const [target, operator, ...values] = childrenOf(node) as [Node, Node, ...Node[]];
  const symbol = script.text(operator).slice(0, -1);
  const isItem = target.name === "MemberExpression";
  const mayBeMissing = isItem && script.uses("collections");
  const isPlain = "+-".includes(symbol) && values[0]!.name === "Number";
  // These change a list or a set in place, in any script.
  const name = isPlain ? undefined : "+-*".includes(symbol) ? OPERATORS[symbol]![0] : functionFor(symbol, script);
  const place = isItem && (name || mayBeMissing) ? subscript(target, printer) : undefined;
  if (isItem ? !place : !name) return copy(node, (child) => operand(child, symbol, printer));
  const value = `(${values.map((part) => operand(part, symbol, printer)).join(" ")})`;
  const how = name ?? `lambda __a, __b: __a ${symbol} __b`;
  if (place) return inPlaceOf(node, `__update(${how}, __place(${place}), ${value})`);
  const variable = script.text(target);
  return `${variable} = ${inPlaceOf(node, `__in_place(${how}, ${variable}, ${value})`)}`;
}
