import { childrenOf, isComprehension, loopVariables, type Node } from "../syntax.ts";
import type { Printer } from "./printer.ts";

/** The element of a generator that each built-in takes, made to note in `done` that no more are needed. */
const UNTIL_DONE: Record<string, (element: string, done: string) => string> = {
  any: (element, done) => `(${element}) and not ${done}.append(1)`,
  all: (element, done) => `(${element}) or ${done}.append(1)`,
  next: (element, done) => `${done}.append(1) or (${element})`,
};

/** Monty runs a generator to its end at once. Given straight to `any`, `all` or `next`, it skips what CPython never reaches. */
export function generator(node: Node, { script, print, copy, inPlaceOf }: Printer): string {
  const args = node.name === "ArgList" ? node : node.prevSibling?.name === "(" ? node.parent : undefined;
  const callee = args?.name === "ArgList" ? script.text(args.parent!.firstChild!) : "";
  if (!Object.hasOwn(UNTIL_DONE, callee) || !isComprehension(node)) return copy(node);
  const [element, ...clauses] = childrenOf(node).slice(1, -1) as [Node, ...Node[]];
  const [done, source] = [`__done${node.from}`, `__source${node.from}`];
  const sources = clauses.filter((_, index) => clauses[index - 1]?.name === "in");
  const loops = clauses.map((clause) =>
    sources.includes(clause) ? `${clause === sources[0] ? source : print(clause)} if not ${done}` : print(clause),
  );
  const start = `for ${done}, ${source} in [([], ${print(sources[0]!)})]`;
  return inPlaceOf(node, `[${UNTIL_DONE[callee]!(print(element), done)} ${start} ${loops.join(" ")}]`);
}

/** Monty's lambdas cannot see a comprehension's variables. One that is an argument, such as a sort key, gets them as defaults. */
export function lambda(node: Node, { script, copy }: Printer): string {
  const parameters = node.getChild("ParamList");
  if (!parameters || node.parent!.name !== "ArgList" || script.text(parameters).includes("*")) return copy(node);
  const outer: string[] = [];
  for (let inner = node; inner.parent; inner = inner.parent) {
    // A variable is not yet bound in the part that its own loop goes over.
    const isBound = (variable: Node): boolean => inner.prevSibling?.name !== "in" || variable.to < loopStart(inner);
    if (isComprehension(inner.parent))
      outer.push(...loopVariables(inner.parent).flatMap((one) => (isBound(one) ? script.text(one) : [])));
  }
  const own = childrenOf(parameters).map((parameter) => script.text(parameter));
  const used = script.chainsIn(node).map(({ parts }) => parts[0]!);
  const defaults = [...new Set(outer)].filter((name) => used.includes(name) && !own.includes(name));
  const list = [copy(parameters), ...defaults.map((name) => `${name}=${name}`)].filter(Boolean).join(", ");
  return copy(node, (child) => (child.name === "ParamList" && defaults.length > 0 ? ` ${list}` : undefined));
}

function loopStart(source: Node): number {
  let word = source;
  while (word.name !== "for") word = word.prevSibling!;
  return word.from;
}
