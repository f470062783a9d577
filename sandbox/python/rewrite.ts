import { libraryName } from "./library/index.ts";
import { SUPPLIED_MODULES } from "./modules.ts";
import { ANNOTATION_MODULES } from "./rules.ts";
import { childrenOf, type Import, type Node, type Script } from "./syntax.ts";

// Monty's Node binding has no hooks for files or the clock, and no objects whose methods a host can supply. So the
// script's uses of them are pointed at the library, in the text. Every statement stays on its line.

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
export function rewrite(script: Script, functions: ReadonlyMap<string, string>): Rewritten {
  const { source } = script;
  const value = lastExpression(script);
  const usesPaths = script.imports.some(({ imported }) => imported[0] === "pathlib");
  const lineBreaks = (node: Node): string => script.text(node).replace(/[^\n]/g, "");

  function copy(node: Node, top: boolean, change?: (child: Node) => string | undefined): string {
    let text = "";
    let from = node.from;
    for (const child of childrenOf(node)) {
      text += source.slice(from, child.from) + (change?.(child) ?? print(child, top));
      from = child.to;
    }
    return text + source.slice(from, node.to);
  }

  function member(node: Node, top: boolean): string {
    const parts = script.dotted(node);
    const dotted = parts && script.resolve(parts);
    const replaced = dotted ? libraryName(dotted) : parts && functions.get(parts.join("."));
    if (replaced) return lineBreaks(node) ? `(${replaced}${lineBreaks(node)})` : replaced;
    const [receiver, property] = [node.firstChild!, node.lastChild!];
    const assigned = /^(Assign|Update)Op$/.test(node.nextSibling?.name ?? "");
    if (property.name !== "PropertyName" || assigned) return copy(node, top);
    const gap = source.slice(receiver.to, property.from).replace(/[^\n]/g, "");
    if (script.text(property) === "__name__" && receiver.name === "CallExpression" && !gap) {
      const [callee, args] = childrenOf(receiver) as [Node, Node];
      if (script.text(callee) === "type") return `__type_name${print(args, top)}`;
    }
    const method = libraryName(["method", script.text(property)]);
    if (method) return `__bind(${method}, ${print(receiver, top)}${gap})`;
    const attribute = libraryName(["attribute", script.text(property)]);
    return attribute ? `${attribute}(${print(receiver, top)}${gap})` : copy(node, top);
  }

  /** `with a as f:` becomes `if [(f := a)]:`, and a flush follows the block. */
  function withStatement(node: Node, top: boolean): string {
    const children = childrenOf(node);
    const body = children.at(-1)!;
    const header = children.slice(1, -1);
    const items = header.flatMap((child, index) => {
      if (["as", ",", "(", ")"].includes(child.name) || header[index - 1]?.name === "as") return [];
      const target = header[index + 1]?.name === "as" ? header[index + 2] : undefined;
      return [target ? `(${script.text(target)} := ${print(child, top)})` : print(child, top)];
    });
    const breaks = source.slice(node.from, body.from).split("\n").length - items.join("").split("\n").length;
    const indent = source.slice(source.lastIndexOf("\n", node.from) + 1, node.from);
    const block = print(body, top);
    const end = block.trimEnd().length;
    return `if [${items.join(", ")}${"\n".repeat(breaks)}]${block.slice(0, end)}\n${indent}${ADDED}${block.slice(end)}`;
  }

  function print(node: Node, top: boolean): string {
    switch (node.name) {
      case "ImportStatement": {
        const own = script.imports.filter(({ statement }) => statement.from === node.from);
        return own.map(importText).join("; ") + (lineBreaks(node) && `; (${lineBreaks(node)})`);
      }
      case "MemberExpression":
        return member(node, top);
      case "VariableName": {
        const name = script.text(node);
        const replaced = name === "open" || (name === "sorted" && usesPaths);
        return replaced && node.parent?.name === "CallExpression" ? `__${name}` : name;
      }
      case "BinaryExpression": {
        const operator = node.getChild("ArithOp");
        if (!usesPaths || !operator || script.text(operator) !== "/") return copy(node, top);
        // The parser lets `await` take in more than Python does, so its operands cannot be trusted there.
        if (/\bawait\b/.test(source.slice(source.lastIndexOf("\n", node.from) + 1, node.to))) return copy(node, top);
        return `__divide(${copy(node, top, (child) => (child.from === operator.from ? "," : undefined))})`;
      }
      case "WithStatement":
        return node.firstChild!.name === "with" ? withStatement(node, top) : copy(node, top);
      case "FunctionDefinition":
        return copy(node, false);
      case "ReturnStatement":
        return top
          ? `return await __finish((${copy(node, top).slice("return".length).trim() || "None"}))`
          : copy(node, top);
      case "ExpressionStatement":
        return node.from === value?.from ? `return await __finish((${copy(node, top)}))` : copy(node, top);
      default:
        return copy(node, top);
    }
  }

  const code = source.slice(0, script.root.from) + print(script.root, true);
  return { code, addedLines: code.split("\n").flatMap((line, index) => (line.includes(ADDED) ? [index + 1] : [])) };
}
