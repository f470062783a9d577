// Monty has no generators, so an open file and `os.walk` are plain lists. A loop that counts on more than that would
// run, and give a wrong result.
import { childrenOf, type Node, type Problem, type Script } from "./syntax.ts";

type Chain = Script["chains"][number];

const READERS = ["read", "readline", "readlines"];
const PRUNERS = ["remove", "pop", "clear"];

function calleeOf(node: Node | null | undefined): Node | undefined {
  return node?.name === "CallExpression" ? node.firstChild! : undefined;
}

/** The `for` statement that goes over `node`, also through `enumerate`. */
function loopOver(node: Node, script: Script): Node | undefined {
  const call = node.parent?.name === "ArgList" ? node.parent.parent : undefined;
  const subject = call && script.text(call.firstChild!) === "enumerate" ? call : node;
  return subject.prevSibling?.name === "in" && subject.parent?.name === "ForStatement" ? subject.parent : undefined;
}

/** The uses of a name after `node`, up to the end of `scope` or until it is bound anew. */
function usesAfter(node: Node, name: string, scope: Node, script: Script): Chain[] {
  const uses = script.chains.filter(
    (use) => use.parts[0] === name && use.node.from > node.to && use.node.to <= scope.to,
  );
  const rebound = uses.findIndex((use) => use.parts.length === 1 && isTarget(use.node));
  return rebound < 0 ? uses : uses.slice(0, rebound);
}

function isTarget({ prevSibling, nextSibling, parent }: Node): boolean {
  const isLoopVariable = parent?.name === "ForStatement" && prevSibling?.name !== "in";
  return isLoopVariable || prevSibling?.name === "as" || nextSibling?.name === "AssignOp";
}

function isBoundToFile({ prevSibling, nextSibling }: Node, script: Script): boolean {
  const assigned = nextSibling?.name === "AssignOp" ? nextSibling.nextSibling : undefined;
  const callee = calleeOf(prevSibling?.name === "as" ? prevSibling.prevSibling : assigned);
  return callee !== undefined && script.text(callee.lastChild ?? callee) === "open";
}

function readAfterLoop({ node, parts }: Chain, script: Script): Problem[] {
  if (parts.length > 1 || !isBoundToFile(node, script)) return [];
  const name = parts[0]!;
  const uses = usesAfter(node, name, node.parent!.parent!, script);
  const loop = uses.map((use) => use.parts.length === 1 && loopOver(use.node, script)).find(Boolean);
  if (!loop) return [];
  const again = uses.find(
    (use) =>
      use.node.from > loop.getChild("Body")!.from &&
      use.node.to <= loop.parent!.to &&
      (use.parts.length > 1 ? READERS.includes(use.parts[1]!) : loopOver(use.node, script)),
  );
  const message = `A loop does not move a file's position, so ${name} would give its lines again. Write: while line := ${name}.readline():`;
  return again ? [{ at: again.node.from, message }] : [];
}

function prunedWalk({ node, parts }: Chain, script: Script): Problem[] {
  const loop = script.resolve(parts)?.join(".") === "os.walk" ? loopOver(node.parent!, script) : undefined;
  const folders = loop && childrenOf(loop).filter(({ name }) => name === "VariableName")[1];
  if (!loop || !folders) return [];
  const pruning = usesAfter(folders, script.text(folders), loop, script).find(
    (use) => PRUNERS.includes(use.parts[1] ?? "") || /^\[:\]\s*=[^=]/.test(script.source.slice(use.node.to)),
  );
  const message =
    'os.walk cannot be told to leave out a folder. Write: if "build" in root.split("/"): continue, ' +
    'or paths = await glob(pattern="**/*.py"), which obeys .gitignore';
  return pruning ? [{ at: pruning.node.from, message }] : [];
}

export function misleadingLoops(script: Script): Problem[] {
  return script.chains.flatMap((chain) => [...readAfterLoop(chain, script), ...prunedWalk(chain, script)]);
}
