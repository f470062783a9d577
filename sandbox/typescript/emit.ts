import { transform } from "esbuild";
import MagicString from "magic-string";
import * as ts from "typescript/ast";
import type { CompiledScript } from "./compiled.ts";
import { SCRIPT_SYNTAX, withEsbuild } from "./esbuild.ts";
import { forEachNode } from "./syntax.ts";

const DECLARES_ONLY = new Set([
  ts.SyntaxKind.FunctionDeclaration,
  ts.SyntaxKind.InterfaceDeclaration,
  ts.SyntaxKind.TypeAliasDeclaration,
  ts.SyntaxKind.ImportDeclaration,
  ts.SyntaxKind.ExportDeclaration,
  ts.SyntaxKind.EmptyStatement,
]);

function isFunction(node: ts.Node | undefined): boolean {
  if (node && ts.isParenthesizedExpression(node)) return isFunction(node.expression);
  return node !== undefined && (ts.isArrowFunction(node) || ts.isFunctionExpression(node));
}

function definesMainWithoutCalling(file: ts.SourceFile): boolean {
  const isMain = (name: ts.Node | undefined): boolean => !!name && ts.isIdentifier(name) && name.text === "main";
  const defines = file.statements.some((statement) =>
    ts.isVariableStatement(statement)
      ? statement.declarationList.declarations.some(({ name, initializer }) => isMain(name) && isFunction(initializer))
      : ts.isFunctionDeclaration(statement) && isMain(statement.name),
  );
  let mentions = 0;
  if (defines) forEachNode(file, (node) => void (mentions += Number(isMain(node))));
  return mentions === 1;
}

/** The script as a module whose default export runs it. Every line keeps its number. */
function asModule(file: ts.SourceFile, source: string): string {
  const text = new MagicString(source);
  const replace = (start: number, end: number, by: string): void =>
    void text.update(start, end, by + source.slice(start, end).replace(/[^\n]/g, ""));
  const imports: string[] = [];
  let ending = definesMainWithoutCalling(file) ? "return main();" : "";
  const last = file.statements.findLast(({ kind }) => !DECLARES_ONLY.has(kind));

  for (const statement of file.statements) {
    const start = statement.getStart();
    const isImport = ts.isImportDeclaration(statement) || ts.isImportEqualsDeclaration(statement);
    if (isImport) imports.push(source.slice(start, statement.end));
    if (isImport || ts.isExportDeclaration(statement)) {
      replace(start, statement.end, ";");
    } else if (
      ts.isExportAssignment(statement) ||
      (statement === last && !ending && ts.isExpressionStatement(statement))
    ) {
      const value = ts.isVoidExpression(statement.expression) ? statement.expression.expression : statement.expression;
      const isCalled = isFunction(value) || (ts.isIdentifier(value) && ts.isExportAssignment(statement));
      if (value.getStart() > start) replace(start, value.getStart(), "");
      text.appendLeft(start, isCalled ? ";return ((it) => typeof it === 'function' ? it() : it)(" : ";return (");
      text.appendLeft(value.end, ");");
    } else {
      for (const modifier of (statement as ts.FunctionDeclaration).modifiers ?? []) {
        if (modifier.kind === ts.SyntaxKind.ExportKeyword) replace(modifier.getStart(), modifier.end, ";");
        if (modifier.kind !== ts.SyntaxKind.DefaultKeyword) continue;
        const name = (statement as ts.FunctionDeclaration).name?.text;
        replace(modifier.getStart(), modifier.end, name ? "" : "const $default =");
        if (ts.isFunctionDeclaration(statement) && !source.includes(`${name}(`, statement.end)) {
          ending = `return ${name ?? "$default"}();`;
        }
      }
    }
  }
  return `export default async function () {${text}\n;${ending}}\n${imports.join("\n")}`;
}

export type Emitted = Pick<CompiledScript, "code" | "mappings">;

export async function emit(file: ts.SourceFile, source: string): Promise<Emitted> {
  const module = asModule(file, source);
  const { code, map } = await withEsbuild(() =>
    transform(module, {
      ...SCRIPT_SYNTAX,
      loader: "ts",
      banner: '"use strict";',
      sourcemap: "external",
      sourcesContent: false,
    }),
  );
  return { code, mappings: (JSON.parse(map) as { mappings: string }).mappings };
}
