import { libraryName } from "./library/index.ts";
import { SUPPLIED_MODULES } from "./modules.ts";
import { generator, lambda } from "./rewrites/comprehensions.ts";
import { formatField } from "./rewrites/format-strings.ts";
import { makesSets, placeOf, showsOrder, takenOneByOne } from "./rewrites/iteration.ts";
import { binary, update, withTightAwaits } from "./rewrites/operators.ts";
import type { Printer } from "./rewrites/printer.ts";
import { call, member, variable } from "./rewrites/references.ts";
import { ANNOTATION_MODULES } from "./rules.ts";
import { ancestorsOf, childrenOf, type Import, type Node, type Script } from "./syntax.ts";

// Monty's Node binding has no hooks for files or the clock, and no objects whose methods a host can supply, and some of
// its own functions and operators differ from CPython's. So the script's uses of them are pointed at the library, in the
// text. Every statement stays on its line.

interface Rewritten {
  code: string;
  /** The lines of `code`, from 1, that the source does not have. */
  addedLines: number[];
}

const ADDED = "__flush()  # added by with";
const MAIN_GUARD = /^if\s+__name__\s*==/;

function importText({ imported, local, meaning }: Import): string {
  const [module, member] = meaning as [string, string?];
  const supplied = libraryName(meaning);
  if (supplied) return `${local} = ${supplied}`;
  // Their members are replaced where they are used.
  if ([...SUPPLIED_MODULES, ...ANNOTATION_MODULES].includes(module) || (module === "os" && member))
    return `${local} = None`;
  return member
    ? `from ${imported.slice(0, -1).join(".")} import ${imported.at(-1)} as ${local}`
    : `import ${module} as ${local}`;
}

/** The expression statement that gives the script its value. */
export function lastExpression(script: Script, block: Node = script.root): Node | undefined {
  const last = childrenOf(block).findLast(({ name }) => /Statement|Definition/.test(name));
  if (last?.name === "StatementGroup") return lastExpression(script, last);
  if (last?.name === "IfStatement" && MAIN_GUARD.test(script.text(last)))
    return lastExpression(script, last.getChild("Body")!);
  return last?.name === "ExpressionStatement" ? last : undefined;
}

/** `functions` gives the library's name for each call name. */
export function rewrite(written: Script, functions: ReadonlyMap<string, string>): Rewritten {
  const script = withTightAwaits(written);
  const { source } = script;
  const value = lastExpression(script);
  const hasSets = makesSets(script);
  const backwards = takenOneByOne(script);
  const printer: Printer = { script, print, copy, inPlaceOf };

  function copy(node: Node, change?: (child: Node) => string | undefined): string {
    let text = "";
    let from = node.from;
    for (const child of childrenOf(node)) {
      text += source.slice(from, child.from) + (change?.(child) ?? print(child));
      from = child.to;
    }
    return text + source.slice(from, node.to);
  }

  function inPlaceOf(node: Node, text: string): string {
    const missing = script.text(node).split("\n").length - text.split("\n").length;
    return `(${text}${"\n".repeat(Math.max(0, missing))})`;
  }

  /** `with a as f:` becomes `if [(f := a)]:`, and a flush follows the block. */
  function withStatement(node: Node): string {
    const children = childrenOf(node);
    const body = children.at(-1)!;
    const header = children.slice(1, -1);
    const items = header.flatMap((child, index) => {
      if (["as", ",", "(", ")"].includes(child.name) || header[index - 1]?.name === "as") return [];
      const target = header[index + 1]?.name === "as" ? header[index + 2] : undefined;
      return [target ? `(${script.text(target)} := ${print(child)})` : print(child)];
    });
    const breaks = source.slice(node.from, body.from).split("\n").length - items.join("").split("\n").length;
    const indent = source.slice(source.lastIndexOf("\n", node.from) + 1, node.from);
    const block = print(body);
    const end = block.trimEnd().length;
    return `if [${items.join(", ")}${"\n".repeat(breaks)}]${block.slice(0, end)}\n${indent}${ADDED}${block.slice(end)}`;
  }

  function print(node: Node): string {
    const text = printBare(node);
    return hasSets && showsOrder(node, script) ? ` __in_order(${text})` : text;
  }

  function printCall(node: Node): string {
    if (backwards.makers.has(placeOf(node))) return `__backwards(${call(node, printer, functions)})`;
    if (!backwards.takers.has(placeOf(node))) return call(node, printer, functions);
    const [callee, args] = [node.firstChild!, node.lastChild!];
    if (callee.name === "VariableName") return inPlaceOf(node, `__next_backwards${print(args)}`);
    return inPlaceOf(node, `__readline_backwards(${print(callee.firstChild!)}, ${print(args).slice(1)}`);
  }

  function printBare(node: Node): string {
    switch (node.name) {
      case "ImportStatement": {
        const own = script.imports.filter(({ statement }) => statement.from === node.from);
        return own.map(importText).join("; ") + (script.text(node).includes("\n") ? `; ${inPlaceOf(node, "")}` : "");
      }
      case "TypeDef":
        return script.text(node);
      case "VariableName":
        return variable(node, printer);
      case "MemberExpression":
        return member(node, printer, functions);
      case "CallExpression":
        return printCall(node);
      case "BinaryExpression":
        return binary(node, printer);
      case "UpdateStatement":
        return update(node, printer);
      case "FormatReplacement":
        return formatField(node, printer);
      case "ArgList":
      case "ComprehensionExpression":
        return generator(node, printer);
      case "LambdaExpression":
        return lambda(node, printer);
      case "WithStatement":
        return node.firstChild!.name === "with" ? withStatement(node) : copy(node);
      case "ReturnStatement":
        return ancestorsOf(node).some(({ name }) => name === "FunctionDefinition")
          ? copy(node)
          : `return await __finish((${copy(node).slice("return".length).trim() || "None"}))`;
      case "ExpressionStatement":
        return node.from === value?.from ? `return await __finish((${copy(node)}))` : copy(node);
      default:
        return copy(node);
    }
  }

  const code = source.slice(0, script.root.from) + print(script.root);
  return { code, addedLines: code.split("\n").flatMap((line, index) => (line.includes(ADDED) ? [index + 1] : [])) };
}
