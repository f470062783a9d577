// What a script goes through: sets in CPython's order, and long iterators in linear time.
import { isBinding, iteratorOf, takerOf, takesOne } from "../loops.ts";
import { ancestorsOf, type Chain, isComprehension, type Node, type Script } from "../syntax.ts";

const SHOWS_ORDER = /^(list|tuple|iter|enumerate|zip|map|filter|dict\.fromkeys)$/;

export function makesSets(script: Script): boolean {
  let found = script.chains.some(({ parts }) => parts[0] === "set");
  script.root.cursor().iterate(({ name }) => void (found ||= /^Set(Comprehension)?Expression$/.test(name)));
  return found;
}

/** Whether the order of `node`'s items matters where it stands. */
export function showsOrder(node: Node, script: Script): boolean {
  if (node.prevSibling?.name === "in") return node.parent!.getChild("for") !== null && node.nextSibling?.name !== ",";
  const taker = takerOf(node, script);
  return SHOWS_ORDER.test(taker) && !script.bound.has(taker) && !isComprehension(node.parent!);
}

interface Backwards {
  /** The places of the calls that make such iterators. */
  makers: Set<string>;
  /** The places of the calls that take an item from one. */
  takers: Set<string>;
}

export const placeOf = ({ from, to }: Node): string => `${from}-${to}`;

/** The iterators that are bound to a name once, and of which the script only ever takes one item at a time. */
export function takenOneByOne(script: Script): Backwards {
  const found: Backwards = { makers: new Set(), takers: new Set() };
  const taken = script.chains.filter((use) => takesOne(use, script));
  for (const name of new Set(taken.map(({ parts }) => parts[0]!))) {
    for (const uses of usesByBinding(name, script)) {
      const [binding, ...rest] = uses.filter(({ parts }) => parts[1] !== "close");
      const maker = binding?.parts.length === 1 && isBinding(binding.node) && iteratorOf(binding.node, script);
      if (!maker || !standsAlone(maker) || rest.length === 0 || !rest.every((use) => taken.includes(use))) continue;
      found.makers.add(placeOf(maker));
      for (const { node, parts } of rest)
        found.takers.add(placeOf(parts.length > 1 ? node.parent! : node.parent!.parent!));
    }
  }
  return found;
}

/** In `a = b = open(…)` the value has another name, and in `a = open(…), b` it is only a part. */
function standsAlone(value: Node): boolean {
  const statement = value.parent!;
  return (
    statement.name === "WithStatement" ||
    statement.getChildren("AssignOp").length + statement.getChildren(",").length === 1
  );
}

/** A name such as `f` serves many files. They are told apart if each use lies in the `with` that binds it. */
function usesByBinding(name: string, script: Script): Chain[][] {
  const uses = script.chains.filter(({ parts }) => parts[0] === name);
  const blocks = uses.filter(({ node }) => node.prevSibling?.name === "as").map(({ node }) => placeOf(node.parent!));
  const homes = uses.map(({ node }) =>
    ancestorsOf(node)
      .map(placeOf)
      .find((place) => blocks.includes(place)),
  );
  return homes.includes(undefined) ? [uses] : blocks.map((block) => uses.filter((_, at) => homes[at] === block));
}
