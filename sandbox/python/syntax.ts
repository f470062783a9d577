import { parser } from "@lezer/python";

export type Node = ReturnType<typeof parser.parse>["topNode"];

/** Something that stops a script from running. `at` is an offset into its source. */
export interface Problem {
  at: number;
  message: string;
}

export interface Import {
  statement: Node;
  /** The dotted name of what is imported: `["os", "path"]` for both `import os.path` and `from os import path`. */
  imported: string[];
  /** The name that it binds, and the dotted name of what that stands for. */
  local: string;
  meaning: string[];
}

export function childrenOf(node: Node): Node[] {
  const children: Node[] = [];
  for (let child = node.firstChild; child; child = child.nextSibling) {
    if (child.name !== "Comment") children.push(child);
  }
  return children;
}

/** A name with the longest run of dots after it, such as `mcp.github.create_issue`. */
export interface Chain {
  node: Node;
  parts: string[];
}

/** The parser misreads the spec of `f"{n:=+6}"` and the number `4.`, so it is given look-alikes of the same length. */
export function parse(source: string): Node {
  const readable = source
    .replace(/:=(?=[-+ #\w,.%]*\})/g, ":>")
    .replace(/(?<![\w.])(\d+)\.(?!\w)/g, (_, digits) => `${digits}0`);
  return parser.parse(readable).topNode;
}

/** From the innermost outwards. */
export function ancestorsOf(node: Node): Node[] {
  const ancestors: Node[] = [];
  for (let outer = node.parent; outer; outer = outer.parent) ancestors.push(outer);
  return ancestors;
}

/** Also true of the brackets of a call whose one argument is a generator. */
export function isComprehension(node: Node): boolean {
  return node.name !== "ForStatement" && node.getChild("for") !== null;
}

/** The variables that a `for` statement or a comprehension binds. */
export function loopVariables(loop: Node): Node[] {
  const within = (node: Node): Node[] => (node.name === "VariableName" ? [node] : childrenOf(node).flatMap(within));
  let isBinding = false;
  return childrenOf(loop).flatMap((child) => {
    if (child.name === "for" || child.name === "in") isBinding = child.name === "for";
    return isBinding ? within(child) : [];
  });
}

/** Whether `node` is assigned to, or is the keyword of an argument. */
export function isTarget({ prevSibling, nextSibling }: Node): boolean {
  return prevSibling?.name === "as" || /^(AssignOp|UpdateOp|TypeDef)$/.test(nextSibling?.name ?? "");
}

const TARGET_ENDS = new Set(["AssignOp", "in"]);

/** A parsed script. The parser recovers from errors, so Monty has the last word on syntax. */
export class Script {
  readonly source: string;
  readonly root: Node;
  readonly imports: Import[] = [];
  /** Names that the script binds in any scope, other than by importing. */
  readonly bound: Set<string> = new Set();
  /** Those that it binds at the top level, imports included. */
  readonly globals: Set<string> = new Set();
  readonly chains: Chain[] = [];

  constructor(source: string) {
    this.source = source;
    this.root = parse(source);
    this.#read(this.root, true);
  }

  text(node: Node): string {
    return this.source.slice(node.from, node.to);
  }

  uses(module: string): boolean {
    return this.imports.some(({ imported }) => imported[0] === module);
  }

  chainsIn({ from, to }: Node): Chain[] {
    return this.chains.filter(({ node }) => node.from >= from && node.to <= to);
  }

  /** The parts of `a.b.c`, or nothing for any other expression. */
  dotted(node: Node): string[] | undefined {
    if (node.name === "VariableName") return [this.text(node)];
    if (node.name !== "MemberExpression" || node.lastChild!.name !== "PropertyName") return undefined;
    const owner = this.dotted(node.firstChild!);
    return owner && [...owner, this.text(node.lastChild!)];
  }

  /** `parts` with an imported name at its head spelt out, or nothing if the head was not imported. */
  resolve([head, ...rest]: string[]): string[] | undefined {
    const found = this.imports.findLast(({ local }) => local === head);
    return found && [...found.meaning, ...rest];
  }

  #read(node: Node, top: boolean): void {
    if (node.name === "ImportStatement") return this.#readImport(node, top);
    const parts = this.dotted(node);
    if (parts) return void this.chains.push({ node, parts });
    const children = childrenOf(node);
    const scoped = /Comprehension|ParamList|ArgList/.test(node.name);
    for (const target of this.#targets(node, children)) this.#bind(target, top && !scoped);
    for (const child of children) this.#read(child, top && node.name !== "FunctionDefinition");
  }

  #targets(node: Node, children: Node[]): Node[] {
    if (node.name === "FunctionDefinition" || node.name === "ParamList") return children;
    const end = children.findLastIndex(({ name }) => TARGET_ENDS.has(name));
    if (/^(AssignStatement|NamedExpression|ForStatement)$/.test(node.name)) return children.slice(0, Math.max(end, 0));
    return isComprehension(node) ? loopVariables(node) : children.filter((_, at) => children[at - 1]?.name === "as");
  }

  #bind(target: Node, top: boolean): void {
    if (/^(Tuple|Array)Expression$/.test(target.name)) childrenOf(target).forEach((item) => this.#bind(item, top));
    if (target.name !== "VariableName") return;
    this.bound.add(this.text(target));
    if (top) this.globals.add(this.text(target));
  }

  #readImport(statement: Node, top: boolean): void {
    const words = childrenOf(statement).map((child) => this.text(child));
    const split = words.indexOf("import");
    const from = split > 0 ? words.slice(1, split).join("").split(".") : [];
    const items = words.slice(split + 1).filter((word) => word !== "(" && word !== ")");
    for (const item of items
      .join(" ")
      .split(",")
      .filter((text) => text.trim())) {
      const [name = "", alias] = item.split(" as ").map((text) => text.replaceAll(" ", ""));
      const imported = [...from, ...name.split(".")];
      const meaning = alias || split > 0 ? imported : imported.slice(0, 1);
      const local = alias ?? meaning.at(-1)!;
      this.imports.push({ statement, imported, local, meaning });
      if (top && local !== "*") this.globals.add(local);
    }
  }
}
