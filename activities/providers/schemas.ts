import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import type { ModelTool } from "../../core/transcript.ts";
import type { WireTool } from "./adapter.ts";
import { digest, wireName } from "./calls.ts";

// A provider refuses a whole request for one schema that it dislikes. So schemas are rewritten into what all of them
// take. The tool's own schema still checks each call.

const HOLD_SCHEMAS = new Set(
  "items prefixItems additionalProperties contains propertyNames not if then else anyOf oneOf allOf".split(" "),
);
const HOLD_NAMED_SCHEMAS = new Set(["properties", "patternProperties", "$defs", "definitions"]);

interface WireTools {
  tools: WireTool[];
  /** For each property that had to be renamed, such as `$filter`: its own name, and the one that is sent. */
  renamed: Map<string, string>;
}

/** With `plain`, a schema keeps only its properties' names and types, and the rest is told in the description. */
export function wireTools(tools: ModelTool[], plain: boolean): WireTools {
  const renamed = new Map<string, string>();
  const wired = tools.map(({ name, description, input, takesSource = false }): WireTool => {
    // Providers want a plain object at the top.
    const { anyOf, oneOf, allOf, not: _not, enum: _enum, ...schema } = objectOf(modernize(input, renamed));
    const properties = [anyOf, oneOf, allOf, schema]
      .flat()
      .flatMap((part) => Object.entries(objectOf(objectOf(part).properties)));
    const parameters = { ...schema, type: "object" as const, properties: Object.fromEntries(properties) };
    if (!plain || takesSource) return { name: wireName(name), description, parameters, takesSource };
    return {
      name: wireName(name),
      description: `${description}\n\nIts arguments follow this JSON Schema: ${JSON.stringify(parameters)}`,
      parameters: {
        type: "object",
        properties: Object.fromEntries(properties.map(([key, of]) => [key, typeOnly(of)])),
      },
      takesSource,
    };
  });
  return { tools: wired, renamed };
}

export function renameKeys(value: Json, names: ReadonlyMap<string, string>): Json {
  if (names.size === 0 || typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map((item) => renameKeys(item, names));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [names.get(key) ?? key, renameKeys(item, names)]),
  );
}

function objectOf(value: Json | undefined): JsonObject {
  return isJsonObject(value) ? value : {};
}

function typeOnly(schema: Json | undefined): JsonObject {
  const { type, items } = objectOf(schema);
  if (type === "array") return { type, items: typeOnly(items) };
  return typeof type === "string" && /^(string|number|integer|boolean|object)$/.test(type) ? { type } : {};
}

/** The same schema in draft 2020-12, with legal names for its properties. */
function modernize(given: Json, renamed: Map<string, string>): Json {
  if (Array.isArray(given)) return given.map((item) => modernize(item, renamed));
  if (!isJsonObject(given)) return given;
  const legalKey = (key: string): string => {
    if (!/^[\w.-]{1,64}$/.test(key))
      renamed.set(key, `${key.replace(/[^\w.-]/g, "_").slice(0, 57)}_${digest(key).slice(0, 6)}`);
    return renamed.get(key) ?? key;
  };

  const { $schema: _draft, additionalItems, ...schema } = given;
  if (Array.isArray(schema.items)) [schema.prefixItems, schema.items] = [schema.items, additionalItems ?? {}];
  // OpenAI refuses a list that says nothing of its items.
  if (schema.type === "array") schema.items ??= {};
  for (const [exclusive, bound] of [
    ["exclusiveMinimum", "minimum"],
    ["exclusiveMaximum", "maximum"],
  ] as const) {
    if (schema[exclusive] === true && schema[bound] !== undefined) schema[exclusive] = schema[bound];
    else if (typeof schema[exclusive] === "boolean") delete schema[exclusive];
  }
  if (Array.isArray(schema.required))
    schema.required = [...new Set(schema.required.map((key) => legalKey(String(key))))];
  else delete schema.required;

  for (const [keyword, value] of Object.entries(schema)) {
    if (HOLD_SCHEMAS.has(keyword)) schema[keyword] = modernize(value, renamed);
    if (!HOLD_NAMED_SCHEMAS.has(keyword)) continue;
    const named = Object.entries(objectOf(value));
    schema[keyword] = Object.fromEntries(
      named.map(([key, inner]) => [keyword === "properties" ? legalKey(key) : key, modernize(inner, renamed)]),
    );
  }
  return schema;
}
