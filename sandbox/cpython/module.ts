// Writes the module `tools`: a typed and documented function for each of a session's.
import { type FunctionDeclaration, toolName } from "../../core/tools.ts";
import { functionsByName } from "../python/names.ts";
import { literal, type Naming, parameterList, parametersOf, typeText } from "../python/signature.ts";
import { type Shape, type Shaped, shapeOf } from "../shape.ts";

/** What `tools` has besides the generated functions, with each function's keywords. The module `_perdure` defines them. */
export const FIXED: ReadonlyMap<string, string[]> = new Map(
  Object.entries({
    ToolError: [],
    Denied: [],
    OutcomeUnknown: [],
    StillRunning: [],
    sleep: ["ms"],
    store: ["key", "value"],
    load: ["key"],
    stored: [],
    continue_with: ["input"],
  }),
);

// Annotations are never evaluated, so they may use what only a newer Python has.
const OPENING = `"""The functions of this Perdure session. Each takes keywords, and waits for its result."""
from __future__ import annotations
import typing as _typing
from typing import Any, Literal
import _perdure
from _perdure import ${[...FIXED.keys()].join(", ")}
NotRequired = getattr(_typing, "NotRequired", _typing.Optional)`;

type Namespace = Map<string, Namespace | FunctionDeclaration>;

function namespaceOf(all: readonly FunctionDeclaration[]): Namespace {
  const root: Namespace = new Map();
  for (const [callName, tool] of functionsByName(all)) {
    const parts = callName.split(".");
    let namespace = root;
    for (const part of parts.slice(0, -1)) {
      if (!(namespace.get(part) instanceof Map)) namespace.set(part, new Map());
      namespace = namespace.get(part) as Namespace;
    }
    if (!namespace.has(parts.at(-1)!)) namespace.set(parts.at(-1)!, tool);
  }
  return root;
}

/** Adds a `TypedDict` to `types` for each object that it names. */
function namingFor(definitions: Shaped["definitions"], types: string[]): Naming {
  const refs = new Map<string, string>();
  const naming: Naming = {
    object({ fields }) {
      const keys = fields.map(({ name, shape, required }) => {
        const type = typeText(shape, naming);
        return `${literal(name)}: ${literal(required ? type : `NotRequired[${type}]`)}`;
      });
      const name = `_T${types.length}`;
      types.push(`${name} = _typing.TypedDict("${name}", {${keys.join(", ")}})`);
      return name;
    },
    ref(name) {
      // Inside itself a recursive type is `Any`.
      if (!refs.has(name)) refs.set(name, "Any").set(name, typeText(definitions.get(name)!, naming));
      return refs.get(name)!;
    },
  };
  return naming;
}

function takesNull(shape: Shape): boolean {
  return shape.kind === "union" ? shape.options.some(takesNull) : shape.kind === "null" || shape.kind === "unknown";
}

function define(name: string, tool: FunctionDeclaration, types: string[]): string[] {
  const parameters = parametersOf(tool);
  const naming = namingFor(parameters.definitions, types);
  const list = parameterList(parameters, ({ shape, required }) => typeText(shape, naming) + (required ? "" : " = ..."));
  const result = shapeOf(tool.output ?? true);
  const returned = typeText(result.root, namingFor(result.definitions, types));
  const notes = parameters.fields.flatMap(({ keyword, description }) =>
    description ? `${keyword}: ${description}` : [],
  );
  // Python says "not given" with None, as in `cursor=None`, also where a schema has no null.
  const entries = parameters.fields.map(({ name: key, keyword, required, shape }) =>
    required || takesNull(shape) ? `${literal(key)}: ${keyword}` : `${literal(key)}: _perdure.unless_none(${keyword})`,
  );
  return [
    `def ${name}(${list}) -> ${returned}:`,
    `    ${literal([tool.description, notes.join("\n")].filter(Boolean).join("\n\n"))}`,
    `    return _perdure.call(${literal(toolName(tool))}, {${[...entries, ...(parameters.open ? ["**__more"] : [])].join(", ")}})`,
  ];
}

/** A namespace is a class of plain functions. It is also a module, for `from tools.mcp.github import …`. */
function members(namespace: Namespace, path: string, types: string[]): string[] {
  return [...namespace].flatMap(([name, member]) =>
    member instanceof Map
      ? [
          `@_perdure.namespace("${path}.${name}")`,
          `class ${name}:`,
          ...members(member, `${path}.${name}`, types).map((line) => `    ${line}`),
        ]
      : define(name, member, types),
  );
}

export function toolsModule(all: readonly FunctionDeclaration[]): string {
  const root = namespaceOf(all);
  const types: string[] = [];
  const definitions = members(root, "tools", types);
  return [OPENING, `__all__ = ${literal([...FIXED.keys(), ...root.keys()])}`, ...types, ...definitions, ""].join("\n");
}
