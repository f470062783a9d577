// Monty has no generators, so an open file, a `csv.reader`, a generator and `os.walk` are plain lists, made at once. A
// script that counts on more than that would run, and give a wrong result.
import {
  ancestorsOf,
  type Chain,
  childrenOf,
  isComprehension,
  isTarget,
  loopVariables,
  type Node,
  type Problem,
  type Script,
} from "./syntax.ts";

const ITERATORS =
  /^(open|iter|map|filter|zip|enumerate|reversed|csv\.(Dict)?[rR]eader)$|\.(open|finditer|r?glob|iterdir)$/;
/** What goes through an iterator and, unlike in CPython, leaves it where it was. */
const DRAINERS =
  /^(list|tuple|set|dict|sorted|sum|min|max|any|all|iter|map|filter|zip|enumerate)$|\.(join|extend|update|Counter|(Dict)?[rR]eader|writerows|writelines)$/;
const READERS = ["read", "readline", "readlines"];
const PRUNERS = ["remove", "pop", "clear"];
const CHANGERS = [...PRUNERS, "add", "append", "discard", "extend", "insert", "setdefault", "sort", "update"];

/** The name of what `node` calls, with imports spelt out. */
function calleeOf(node: Node | null | undefined, script: Script): string {
  if (node?.name !== "CallExpression") return "";
  const parts = script.dotted(node.firstChild!);
  return parts ? (script.resolve(parts) ?? parts).join(".") : script.text(node.firstChild!);
}

/** The name of the function that takes `node` as an argument. */
export function takerOf({ parent, prevSibling, nextSibling }: Node, script: Script): string {
  const isWhole = /^[(,]$/.test(prevSibling?.name ?? "") && /^[),]$/.test(nextSibling?.name ?? "");
  return parent?.name === "ArgList" && isWhole ? calleeOf(parent.parent, script) : "";
}

/** The `for` statement that goes over `node`, also through `enumerate`. */
function loopOver(node: Node, script: Script): Node | undefined {
  const subject = takerOf(node, script) === "enumerate" ? node.parent!.parent! : node;
  return subject.prevSibling?.name === "in" && subject.parent?.name === "ForStatement" ? subject.parent : undefined;
}

/** The uses of a name after `node`, up to the end of `scope` or until it is bound anew. */
function usesAfter(node: Node, name: string, scope: Node, script: Script): Chain[] {
  const uses = script.chains.filter(
    (use) => use.parts[0] === name && use.node.from > node.to && use.node.to <= scope.to,
  );
  const rebound = uses.findIndex((use) => use.parts.length === 1 && isBinding(use.node));
  return rebound < 0 ? uses : uses.slice(0, rebound);
}

export function isBinding(node: Node): boolean {
  const loop = ancestorsOf(node).find((outer) => outer.getChild("for"));
  const isLoopVariable = loop !== undefined && loopVariables(loop).some(({ from }) => from === node.from);
  const isKeyword = node.parent!.name === "ArgList" && node.nextSibling?.name === "AssignOp";
  return isLoopVariable || node.parent!.name === "ParamList" || (isTarget(node) && !isKeyword);
}

/** What `name = …` or `… as name` binds the name to. */
function valueOf({ parent, prevSibling, nextSibling }: Node): Node | null {
  if (prevSibling?.name === "as") return prevSibling.prevSibling;
  return parent!.name === "AssignStatement" && nextSibling?.name === "AssignOp" && prevSibling?.name !== ","
    ? nextSibling.nextSibling
    : null;
}

/** The call that makes an iterator, if `binding` is bound to one. */
export function iteratorOf(binding: Node, script: Script): Node | undefined {
  const value = valueOf(binding);
  return ITERATORS.test(calleeOf(value, script)) ? value! : undefined;
}

/** Whether `use` takes one item, which only an iterator allows. */
export function takesOne({ node, parts }: Chain, script: Script): boolean {
  if (parts.length > 1) return parts.length === 2 && parts[1] === "readline" && node.nextSibling?.name === "ArgList";
  return node.prevSibling?.name === "(" && takerOf(node, script) === "next" && !script.bound.has("next");
}

function drainsHere({ node, parts }: Chain, script: Script): boolean {
  const isSpread = node.prevSibling?.name === "*";
  return parts.length === 1 && (node.prevSibling?.name === "in" || isSpread || DRAINERS.test(takerOf(node, script)));
}

/** The uses of the parameter that `node` becomes, if it is given by position to one of the script's top-level functions. */
function usesInCallee(node: Node, script: Script): Chain[] {
  const name = takerOf(node, script);
  if (!script.globals.has(name)) return [];
  const callee = script.root
    .getChildren("FunctionDefinition")
    .find((one) => script.text(one.getChild("VariableName")!) === name);
  if (!callee) return [];
  const position = node.parent!.getChildren(",").filter(({ from }) => from < node.from).length;
  const list = callee.getChild("ParamList")!;
  const parameter = [list.firstChild!, ...list.getChildren(",")][position]?.nextSibling;
  return parameter?.name === "VariableName" ? usesAfter(parameter, script.text(parameter), callee, script) : [];
}

function drains(use: Chain, script: Script): boolean {
  const passedOn = use.parts.length === 1 ? usesInCallee(use.node, script) : [];
  return [use, ...passedOn].some((one) => drainsHere(one, script));
}

/** Whether `use` runs again and again while `binding` does not. */
function isRepeated(use: Node, binding: Node): boolean {
  return [use, ...ancestorsOf(use)].some((inner) => {
    const loop = inner.parent;
    if (!loop || loop.from < binding.from) return false;
    if (isComprehension(loop)) return inner.from !== loop.getChild("in")!.nextSibling!.from;
    return /^(For|While)Statement$/.test(loop.name) && inner.name === "Body";
  });
}

function usedTwice({ node, parts }: Chain, script: Script): Problem[] {
  const value = parts.length === 1 ? valueOf(node) : null;
  const maker = calleeOf(value, script);
  const isParameter = node.parent!.name === "ParamList" && node.prevSibling?.name !== "AssignOp";
  if (value?.name !== "ComprehensionExpression" && !ITERATORS.test(maker) && !isParameter) return [];
  const name = parts[0]!;
  const uses = usesAfter(value && value.to > node.to ? value : node, name, node.parent!.parent!, script);
  if (isParameter && !uses.some((use) => takesOne(use, script))) return [];
  const first = uses.find((use) => drains(use, script));
  if (!first) return [];
  const block = ancestorsOf(first.node).find((outer) => outer.name === "Body") ?? script.root;
  const reads = (use: Chain): boolean =>
    drains(use, script) || READERS.includes(use.parts[1]!) || /^(next|json\.load)$/.test(takerOf(use.node, script));
  const again = isRepeated(first.node, node)
    ? first
    : uses.find((use) => use.node.from > first.node.from && use.node.to <= block.to && reads(use));
  const step = maker.endsWith("open") ? `while line := ${name}.readline():` : `item = next(${name}, None)`;
  const message =
    `Going through ${name} does not move its position here, so it would give its items again. ` +
    `To go through them twice, write: items = list(${name}). To go on from where you were, write: ${step}`;
  return again ? [{ at: again.node.from, message }] : [];
}

function isChanged({ node, parts }: Chain): boolean {
  const isItemSet = node.nextSibling?.name === "Subscript" && isTarget(node.parent!);
  return CHANGERS.includes(parts[1]!) || isItemSet || (node.parent!.name !== "ArgList" && isTarget(node));
}

/** A generator that reads what is changed before its last item is taken. */
function staleGenerator(generator: Node, script: Script): Problem[] {
  const variable = generator.parent!.name === "AssignStatement" ? generator.parent!.firstChild! : undefined;
  const uses = variable ? usesAfter(generator, script.text(variable), generator.parent!.parent!, script) : [];
  const last = uses.at(-1)?.node ?? generator;
  const end = (loopOver(last, script) ?? last).to;
  const parameters = generator.lastChild!.getChild("LambdaExpression")?.getChildren("ParamList") ?? [];
  const own = [...loopVariables(generator), ...parameters].flatMap((one) => script.text(one).match(/\w+/g) ?? []);
  const read = script.chainsIn(generator).filter(({ parts }) => !own.includes(parts[0]!));
  const names = read.filter(({ node }) => !isFirstSource(node, generator)).map(({ parts }) => parts[0]);
  const changed = script.chains.find(
    (use) => use.node.from > generator.to && use.node.to < end && names.includes(use.parts[0]) && isChanged(use),
  );
  const message = `A generator runs at once here, so it would not see this change to ${changed?.parts[0]}. Write a for loop with an if inside.`;
  return changed ? [{ at: changed.node.from, message }] : [];
}

/** CPython too evaluates this part at once. */
function isFirstSource(node: Node, generator: Node): boolean {
  const source = isComprehension(generator)
    ? generator.getChild("in")!.nextSibling!
    : childrenOf(generator.lastChild!).at(-2)!;
  return node.from >= source.from && node.to <= source.to;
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
  const problems = script.chains.flatMap((chain) => [...usedTwice(chain, script), ...prunedWalk(chain, script)]);
  script.root.cursor().iterate(({ name, node }) => {
    if (name === "ComprehensionExpression" || /^(map|filter)$/.test(calleeOf(node, script)))
      problems.push(...staleGenerator(node, script));
  });
  return problems;
}
