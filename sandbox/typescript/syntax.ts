import * as ts from "typescript/ast";
import { type Member, memberAt } from "./namespace.ts";

/** Drops a Markdown fence, a byte order mark and a `#!` line. Every line keeps its number. */
export function unwrap(source: string): string {
  const text = source.replace(/^\ufeff/, "").replace(/\r\n?/g, "\n");
  const opening = /^(\s*)(`{3,}|~{3,})[\w -]*(?=\n)/.exec(text);
  if (!opening) return text.replace(/^#!.*/, "");
  const body = text.slice(opening[0].length).trimEnd();
  return opening[1] + (body.endsWith(opening[2]!) ? body.slice(0, -opening[2]!.length) : body);
}

/** Calls `visit` on every node. It keeps its own stack, since a long chain of `+` is a very deep tree. */
export function forEachNode(root: ts.Node, visit: (node: ts.Node) => void): void {
  const stack = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    visit(node);
    node.forEachChild((child) => void stack.push(child));
  }
}

/** Remembers `compute` for each node, so that a long script with many diagnostics takes no quadratic time. */
function perNode<T>(compute: (node: ts.Node) => T): (node: ts.Node) => T {
  const known = new WeakMap<ts.Node, T>();
  return (node) => known.get(node) ?? known.set(node, compute(node)).get(node)!;
}

const childrenOf = perNode((node) => {
  const children: ts.Node[] = [];
  node.forEachChild((child) => void children.push(child));
  return children;
});

function childAt(node: ts.Node, position: number): ts.Node | undefined {
  const children = childrenOf(node);
  let [low, high] = [0, children.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (children[middle]!.end <= position) low = middle + 1;
    else high = middle;
  }
  const child = children[low];
  return child && child.pos <= position ? child : undefined;
}

/** The nodes that contain `position`, innermost first. */
export function nodesAt(file: ts.SourceFile, position: number): ts.Node[] {
  const nodes: ts.Node[] = [];
  for (let node: ts.Node | undefined = file; node; node = childAt(node, position)) nodes.push(node);
  return nodes.reverse();
}

function specifierOf(node: ts.Node): ts.Node | undefined {
  if (ts.isImportDeclaration(node) || ts.isExportDeclaration(node)) return node.moduleSpecifier;
  if (ts.isExternalModuleReference(node)) return node.expression;
  if (ts.isModuleDeclaration(node)) return node.name;
  if (ts.isImportTypeNode(node) && ts.isLiteralTypeNode(node.argument)) return node.argument.literal;
  if (!ts.isCallExpression(node)) return undefined;
  const loads = node.expression.kind === ts.SyntaxKind.ImportKeyword || keysOf(node.expression).join() === "require";
  return loads ? node.arguments[0] : undefined;
}

const byPosition = (a: { position: number }, b: { position: number }): number => a.position - b.position;

/** Each module or file that a script names, also for its types alone, since a type error could quote what is in it. */
export function importsOf(file: ts.SourceFile): { name: string; position: number }[] {
  const references = [...file.referencedFiles, ...file.typeReferenceDirectives];
  const found = references.map(({ fileName, pos }) => ({ name: fileName, position: pos }));
  // A walk of the tree is slow, and most scripts have none of these words. A name may be spelt with an escape.
  if (!/import|export|require|module|namespace|\\u/.test(file.text)) return found.sort(byPosition);
  forEachNode(file, (node) => {
    const literal = specifierOf(node);
    if (literal && ts.isStringLiteralLikeNode(literal))
      found.push({ name: literal.text, position: literal.getStart() });
  });
  return found.sort(byPosition);
}

/** Where a variable's value comes from: `from`, or its property `key` in `const { key } = from`. */
type Origin = { from: ts.Node; key?: string };

const variablesOf = perNode((block) => {
  const variables = new Map<string, Origin>();
  const declarations = childrenOf(block)
    .filter(ts.isVariableStatement)
    .flatMap((statement) => [...statement.declarationList.declarations]);
  for (const { name, initializer: from } of declarations) {
    if (from && ts.isIdentifier(name)) variables.set(name.text, { from });
    if (!from || !ts.isObjectBindingPattern(name)) continue;
    for (const { name: alias, propertyName = alias } of name.elements) {
      if (alias) variables.set(alias.getText(), { from, key: propertyName?.getText() });
    }
  }
  return variables;
});

/** Looks `name` up in the blocks among `nodes`. */
export function originOf(name: string, nodes: ts.Node[]): Origin | undefined {
  return nodes.map((node) => variablesOf(node).get(name)).find(Boolean);
}

/** `["mcp", "my-server", "sum"]` for `mcp["my-server"].sum`. Empty if it is not such a chain. */
export function keysOf(node: ts.Node): string[] {
  if (ts.isIdentifier(node)) return [node.text];
  if (!ts.isPropertyAccessExpression(node) && !ts.isElementAccessExpression(node)) return [];
  const key = ts.isPropertyAccessExpression(node) ? node.name : node.argumentExpression;
  const isFixed = ts.isPropertyAccessExpression(node) || ts.isStringLiteralLikeNode(key);
  const before = isFixed ? keysOf(node.expression) : [];
  return before.length > 0 ? [...before, (key as ts.Identifier).text] : [];
}

/** The surface's function, if the innermost call among `nodes` is to one. */
export function calledAt(nodes: ts.Node[], root: Member): Member | undefined {
  const call = nodes.find(ts.isCallExpression);
  const [first, ...rest] = call ? keysOf(call.expression) : [];
  if (first === undefined) return undefined;
  const alias = originOf(first, nodes);
  const keys = alias ? [...keysOf(alias.from), ...(alias.key ? [alias.key] : []), ...rest] : [first, ...rest];
  const member = keys.reduce<Member | undefined>((parent, key) => parent && memberAt(parent, key), root);
  return member?.declaration && member;
}

/** The names of the properties that a script assigns to, as plain JavaScript does to grow an object. */
export function assignedProperties(file: ts.SourceFile): Set<string> {
  const names = new Set<string>();
  forEachNode(file, (node) => {
    if (!ts.isBinaryExpression(node) || !ts.isPropertyAccessExpression(node.left)) return;
    const { kind } = node.operatorToken;
    if (kind >= ts.SyntaxKind.FirstAssignment && kind <= ts.SyntaxKind.LastAssignment) names.add(node.left.name.text);
  });
  return names;
}
