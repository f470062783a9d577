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
export function walk(root: ts.Node, visit: (node: ts.Node) => void): void {
  const stack = [root];
  for (let node = stack.pop(); node; node = stack.pop()) {
    visit(node);
    node.forEachChild((child) => void stack.push(child));
  }
}

/** The nodes that contain `position`, innermost first. */
export function nodesAt(file: ts.SourceFile, position: number): ts.Node[] {
  const nodes: ts.Node[] = [];
  for (let node: ts.Node | undefined = file; node;) {
    nodes.push(node);
    node = node.forEachChild((child) => (child.pos <= position && position < child.end ? child : undefined));
  }
  return nodes.reverse();
}

/** The literal specifiers of a script's imports, `import()`s and `require()`s. Imports of types alone are left out. */
export function importsOf(file: ts.SourceFile): ts.StringLiteralLikeNode[] {
  const found: ts.StringLiteralLikeNode[] = [];
  walk(file, (node) => {
    let specifier: ts.Node | undefined;
    if (ts.isImportDeclaration(node) && node.importClause?.phaseModifier !== ts.SyntaxKind.TypeKeyword) {
      specifier = node.moduleSpecifier;
    } else if (ts.isExternalModuleReference(node)) {
      specifier = node.expression;
    } else if (ts.isCallExpression(node)) {
      const callee = node.expression;
      const loads =
        callee.kind === ts.SyntaxKind.ImportKeyword || (ts.isIdentifier(callee) && callee.text === "require");
      if (loads) specifier = node.arguments[0];
    }
    if (specifier && ts.isStringLiteralLikeNode(specifier)) found.push(specifier);
  });
  return found.reverse();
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

/** The surface's function whose own arguments, or whose name, hold the innermost of `nodes`. */
export function calledAt(nodes: ts.Node[], root: Member): Member | undefined {
  const call = nodes.find(
    (node, index) => ts.isCallExpression(node) && (index > 0 || node.parent?.kind !== ts.SyntaxKind.CallExpression),
  ) as ts.CallExpression | undefined;
  const keys = call ? keysOf(call.expression) : [];
  const member = keys.reduce<Member | undefined>((parent, key) => parent && memberAt(parent, key), root);
  return member?.declaration && member;
}

/** The names of the properties that a script assigns to, as plain JavaScript does to grow an object. */
export function assignedProperties(file: ts.SourceFile): Set<string> {
  const names = new Set<string>();
  walk(file, (node) => {
    if (!ts.isBinaryExpression(node) || !ts.isPropertyAccessExpression(node.left)) return;
    const { kind } = node.operatorToken;
    if (kind >= ts.SyntaxKind.FirstAssignment && kind <= ts.SyntaxKind.LastAssignment) names.add(node.left.name.text);
  });
  return names;
}
