// Points a script's names, attributes and calls at the library.
import { libraryName } from "../library/index.ts";
import { BUILTINS, METHODS } from "../names.ts";
import { isComprehension, isTarget, type Node, type Script } from "../syntax.ts";
import { subscript } from "./operators.ts";
import type { Printer } from "./printer.ts";

/** Types whose methods are passed around by name, as in `key=str.lower`. */
const TYPES = ["str", "list", "dict", "set", "datetime.datetime", "datetime.date", "pathlib.Path"];

function isCalled(node: Node): boolean {
  return node.nextSibling?.name === "ArgList";
}

/** What a name or a run of dots means, with imports spelt out. Nothing if the script has bound it to something else. */
function meaningOf(node: Node, script: Script): string[] | undefined {
  const parts = script.dotted(node);
  if (!parts) return undefined;
  const isOwn = script.bound.has(parts[0]!) && !(isCalled(node) && parts.length === 1 && BUILTINS.has(parts[0]!));
  return isOwn ? undefined : (script.resolve(parts) ?? parts);
}

function libraryMethod(name: string, script: Script): string | undefined {
  const owners = [["method"], ...script.imports.map(({ imported }) => ["method", imported[0]!])];
  return owners.map((owner) => libraryName([...owner, name])).find(Boolean);
}

export function variable(node: Node, { script }: Printer): string {
  const [name, meaning] = [script.text(node), meaningOf(node, script)];
  if (!meaning || isTarget(node)) return name;
  const { parent, prevSibling } = node;
  const isMapped = prevSibling?.name === "(" && script.text(parent!.prevSibling ?? parent!) === "map";
  const keyword = prevSibling?.name === "AssignOp" ? script.text(prevSibling.prevSibling!) : "";
  // Elsewhere `str` or `int` may be wanted as a type.
  const isPassed = parent!.name === "ArgList" && (isMapped || ["key", "default"].includes(keyword));
  const made = isCalled(node) || isPassed ? libraryName(["new", ...meaning]) : undefined;
  return made ?? (meaning.length === 1 ? libraryName(["builtin", name]) : undefined) ?? name;
}

/** `functions` gives the library's name for each call name. */
export function member(node: Node, printer: Printer, functions: ReadonlyMap<string, string>): string {
  const { script, print, copy, inPlaceOf } = printer;
  const replaced = moduleMember(node, script, functions);
  if (replaced) return inPlaceOf(node, replaced);
  const [receiver, property] = [node.firstChild!, node.lastChild!];
  if (isTarget(node)) return copy(node);
  if (property.name !== "PropertyName") {
    const item = script.uses("collections") && subscript(node, printer);
    return item ? inPlaceOf(node, `__item(${item})`) : copy(node);
  }
  const name = script.text(property);
  if (name === "__name__" && receiver.name === "CallExpression" && script.text(receiver.firstChild!) === "type")
    return inPlaceOf(node, `__type_name${print(receiver.lastChild!)}`);
  const attribute = libraryName(["attribute", name]);
  if (attribute) return inPlaceOf(node, `${attribute}(${print(receiver)})`);

  // Monty can call a method, but cannot hand one over.
  const supplied = libraryMethod(name, script);
  const own = `lambda __self, *__a, **__k: __self.${name}(*__a, **__k) if __k else __self.${name}(*__a)`;
  const method = supplied ?? (METHODS.has(name) && own);
  if (method && isType(receiver, script)) return inPlaceOf(node, method);
  return method && !isCalled(node) ? inPlaceOf(node, `__bind(${method}, ${print(receiver)})`) : copy(node);
}

function isType(node: Node, script: Script): boolean {
  return TYPES.includes(meaningOf(node, script)?.join(".") ?? "");
}

function moduleMember(node: Node, script: Script, functions: ReadonlyMap<string, string>): string | undefined {
  const parts = script.dotted(node);
  const dotted = parts && script.resolve(parts);
  if (!dotted) return parts && functions.get(parts.join("."));
  return (isCalled(node) ? libraryName(["new", ...dotted]) : undefined) ?? libraryName(dotted);
}

/** `f.read(1)` becomes `read(f, 1)`, for a method of the library's. */
export function call(node: Node, printer: Printer, functions: ReadonlyMap<string, string>): string {
  const { script, print, copy, inPlaceOf } = printer;
  const [callee, args] = [node.firstChild!, node.lastChild!];
  const [receiver, property] = [callee.firstChild, callee.lastChild];
  // The library's iter copies all that it is given, and next takes only the first.
  const isTakenOnce = node.prevSibling?.name === "(" && script.text(node.parent!.prevSibling ?? node) === "next";
  if (isTakenOnce && script.text(callee) === "iter") return `iter${print(args)}`;
  const method = property?.name === "PropertyName" && libraryMethod(script.text(property), script);
  if (!method || moduleMember(callee, script, functions) || isType(receiver!, script)) return copy(node);
  const breaks = script.source.slice(receiver!.to, args.from).replace(/[^\n]/g, "");
  const rest = isComprehension(args) ? `${print(args)})` : print(args).slice(1);
  return inPlaceOf(node, `${method}(${print(receiver!)},${breaks} ${rest}`);
}
