import type { FunctionDeclaration } from "../../core/tools.ts";
import { type Shape, type Shaped, shapeOf } from "../shape.ts";
import { compactType, literal, type Naming, parameterList, parametersOf, typeText } from "./signature.ts";

// The second part declares built-ins that Monty runs but its checker does not know.
const GLOBALS = `import typing as __typing
def __anything() -> __typing.Any: ...
__any = __anything()
input = __any
class ToolError(Exception): ...
class Denied(ToolError): ...
class OutcomeUnknown(Exception): ...
class StillRunning(Exception): ...
async def settle(works: __typing.Any) -> __typing.Any: ...
async def sleep(ms: float) -> None: ...
async def store(key: str, value: __typing.Any) -> None: ...
async def load(key: str) -> __typing.Any: ...
async def continue_with(input: __typing.Any = None) -> None: ...
async def stored() -> list[str]: ...
ascii = callable = filter = format = fresh = getattr = hasattr = iter = map = next = open = setattr = __any
FileExistsError = FileNotFoundError = ImportError = IsADirectoryError = ModuleNotFoundError = __any
NotADirectoryError = PermissionError = UnboundLocalError = UnicodeDecodeError = __any
from typing import Any, Literal`;

interface Declarations {
  /** Python for the checker to read ahead of the script. */
  text: string;
  /** The compact form of each generated type, by its name. */
  types: Map<string, string>;
}

type Namespace = Map<string, Namespace | FunctionDeclaration>;

/** `functions` is by call name. A namespace becomes an instance of a class. */
export function declare(functions: ReadonlyMap<string, FunctionDeclaration>): Declarations {
  const lines = [GLOBALS];
  const types = new Map<string, string>();

  function namingFor(definitions: Shaped["definitions"]): Naming {
    const refs = new Map<string, string>();
    const naming: Naming = {
      object(shape) {
        // The checker has no open TypedDict.
        if (shape.rest) return "dict[str, Any]";
        const name = `_T${types.size}`;
        types.set(name, compactType(shape));
        const keys = shape.fields.map(({ name: key, shape: value, required }) => {
          const type = typeText(value, naming);
          return `${literal(key)}: ${required ? type : `__typing.NotRequired[${type}]`}`;
        });
        lines.push(`${name} = __typing.TypedDict("${name}", {${keys.join(", ")}})`);
        return name;
      },
      ref(name) {
        // Inside itself a recursive type is `Any`, and validation checks the deeper levels.
        if (!refs.has(name)) refs.set(name, "Any").set(name, typeText(definitions.get(name)!, naming));
        return refs.get(name)!;
      },
    };
    return naming;
  }

  function define(name: string, tool: FunctionDeclaration, receiver: string): string {
    const parameters = parametersOf(tool);
    const naming = namingFor(parameters.definitions);
    const list = parameterList(
      parameters,
      ({ shape, required }) => typeText(shape, naming) + (required ? "" : " = ..."),
    );
    const result = shapeOf(tool.output ?? true);
    return `async def ${name}(${receiver}${list}) -> ${typeText(readable(result.root), namingFor(result.definitions))}: ...`;
  }

  let classes = 0;
  function members(namespace: Namespace, receiver: string): string[] {
    return [...namespace].map(([name, member]) => {
      if (!(member instanceof Map)) return define(name, member, receiver);
      const body = members(member, "_self_, /, ");
      lines.push(`class _N${++classes}:`, ...body.map((line) => `    ${line}`));
      return `${name} = _N${classes}()`;
    });
  }

  const root: Namespace = new Map();
  for (const [callName, tool] of functions) {
    const parts = callName.split(".");
    let namespace = root;
    for (const part of parts.slice(0, -1)) {
      if (!(namespace.get(part) instanceof Map)) namespace.set(part, new Map());
      namespace = namespace.get(part) as Namespace;
    }
    if (!namespace.has(parts.at(-1)!)) namespace.set(parts.at(-1)!, tool);
  }
  const globals = members(root, "");
  return { text: `${[...lines, ...globals].join("\n")}\n`, types };
}

/** The checker refuses a key that only some alternatives have, though the script may know which one it holds. */
function readable(shape: Shape): Shape {
  if (shape.kind === "array") return { kind: "array", items: readable(shape.items) };
  if (shape.kind === "object") {
    return { ...shape, fields: shape.fields.map((field) => ({ ...field, shape: readable(field.shape) })) };
  }
  if (shape.kind === "ref") return { kind: "unknown" };
  if (shape.kind !== "union") return shape;
  const present = shape.options.filter(({ kind }) => kind !== "null");
  return present.length === 1 ? readable(present[0]!) : { kind: "unknown" };
}
