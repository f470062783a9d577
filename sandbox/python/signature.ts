import type { Json } from "../../core/json.ts";
import type { FunctionDeclaration } from "../../core/tools.ts";
import { type Field, type ObjectShape, type Shape, type Shaped, shapeOf } from "../shape.ts";
import { keywordNames } from "./names.ts";

interface Parameters {
  fields: (Field & { keyword: string })[];
  /** Whether other keywords are taken too. */
  open: boolean;
  definitions: Shaped["definitions"];
}

/** Keywords cannot say "these or those", so alternatives become one list, in which only common needs are required. */
export function parametersOf(tool: FunctionDeclaration): Parameters {
  const { root, definitions } = shapeOf(tool.input);
  const options = (root.kind === "union" ? root.options : [root]).map((option) =>
    option.kind === "ref" ? definitions.get(option.name)! : option,
  );
  const objects = options.filter((option) => option.kind === "object");
  const all = objects.flatMap(({ fields }) => fields);
  const names = [...new Set(all.map(({ name }) => name))];
  const keywords = keywordNames(names);
  const fields = names.map((name) => {
    const same = all.filter((field) => field.name === name);
    const agree = new Set(same.map(({ shape }) => JSON.stringify(shape))).size === 1;
    return {
      ...same[0]!,
      shape: agree ? same[0]!.shape : { kind: "unknown" as const },
      required: same.length === objects.length && same.every(({ required }) => required),
      keyword: keywords.get(name)!,
    };
  });
  return { fields, open: objects.length === 0 || objects.some(({ rest }) => rest), definitions };
}

export function literal(value: Json): string {
  if (value === null) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value !== "object") return JSON.stringify(typeof value === "string" ? value.toWellFormed() : value);
  if (Array.isArray(value)) return `[${value.map(literal).join(", ")}]`;
  const entries = Object.entries(value).map(([key, item]) => `${literal(key)}: ${literal(item)}`);
  return `{${entries.join(", ")}}`;
}

/** How a printer writes the two kinds of type that Python has no expression for. */
export interface Naming {
  object(shape: ObjectShape): string;
  ref(name: string): string;
}

const SCALARS = { unknown: "Any", never: "Any", null: "None", boolean: "bool", integer: "int", number: "float" };

export function typeText(shape: Shape, naming: Naming): string {
  const options = shape.kind === "union" ? shape.options : [shape];
  const literals: string[] = [];
  const others = options.flatMap((option): string[] => {
    if (option.kind === "literal") {
      if (typeof option.value === "number" && !Number.isSafeInteger(option.value)) return ["float"];
      literals.push(literal(option.value));
      return [];
    }
    if (option.kind === "array") return [`list[${typeText(option.items, naming)}]`];
    if (option.kind === "ref") return [naming.ref(option.name)];
    if (option.kind === "object") {
      return [
        option.fields.length > 0
          ? naming.object(option)
          : `dict[str, ${typeText(option.rest ?? { kind: "unknown" }, naming)}]`,
      ];
    }
    return [
      option.kind === "string" ? "str" : option.kind === "union" ? typeText(option, naming) : SCALARS[option.kind],
    ];
  });
  return [...(literals.length > 0 ? [`Literal[${literals.join(", ")}]`] : []), ...new Set(others)].join(" | ");
}

const COMPACT: Naming = {
  object({ fields, rest }) {
    const entries = fields.map(
      ({ name, required, shape }) => `${literal(name)}${required ? "" : "?"}: ${compactType(shape)}`,
    );
    return `{${[...entries, ...(rest ? ["..."] : [])].join(", ")}}`;
  },
  ref: (name) => name,
};

/** A type for reading. A dict shows its keys, with `?` after those that may be absent. */
export function compactType(shape: Shape): string {
  return typeText(shape, COMPACT);
}

export function parameterList({ fields, open }: Parameters, print: (field: Field) => string): string {
  const keywords = fields.map((field) => `${field.keyword}: ${print(field)}`);
  return [...(fields.length > 0 ? ["*"] : []), ...keywords, ...(open ? ["**__more: Any"] : [])].join(", ");
}

/** A function's line as models and people read it, after a line for each type that it names. */
export function signature(tool: FunctionDeclaration, callName: string): string {
  const parameters = parametersOf(tool);
  const result = shapeOf(tool.output ?? true);
  const list = parameterList(parameters, ({ shape, required, default: fallback }) => {
    return (
      compactType(shape) +
      (required ? "" : ` = ${fallback === undefined || fallback === null ? "..." : literal(fallback)}`)
    );
  }).replace("**__more", "**more");
  const aliases = [...parameters.definitions, ...result.definitions].map(
    ([name, shape]) => `type ${name} = ${compactType(shape)}`,
  );
  return [...new Set(aliases), `async def ${callName}(${list}) -> ${compactType(result.root)}`].join("\n");
}
