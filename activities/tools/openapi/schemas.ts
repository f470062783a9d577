// OpenAPI's schemas as JSON Schemas that stand alone, which is what a tool declares.
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { identifier } from "../../../sandbox/names.ts";
import { type ApiDocument, resolve, targetOf } from "./document.ts";

type Direction = "request" | "response";

/**
 * In some documents every schema leads to every other. So a function takes along only this many characters of shared
 * schemas, the nearest first, and the rest have no type.
 */
const BUDGET: Record<Direction, number> = { request: 60_000, response: 16_000 };
const MAX_DEPTH = 64;
const MAX_DESCRIPTION_LENGTH = 200;
const DEFINITIONS = "#/$defs/";

const TYPES: Json[] = ["null", "boolean", "integer", "number", "string", "array", "object"];
const BOUNDS = [
  "minimum",
  "maximum",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minProperties",
  "maxProperties",
];

/** What a script gives for a file. Plain text is its content. */
const FILE: JsonObject = {
  anyOf: [
    { type: "string" },
    {
      type: "object",
      properties: Object.fromEntries(
        ["text", "base64", "filename", "content_type"].map((name) => [name, { type: "string" }]),
      ),
      additionalProperties: false,
    },
  ],
};

export function isFileSchema(schema: Json | undefined): boolean {
  if (!isJsonObject(schema)) return false;
  const isBytes = schema.contentMediaType !== undefined && schema.contentEncoding === undefined;
  return (
    schema.type === "file" || schema.format === "binary" || (isBytes && !/json/.test(`${schema.contentMediaType}`))
  );
}

export function descriptionOf({ description }: { description?: unknown }): JsonObject {
  return typeof description === "string" ? { description: oneLine(description, MAX_DESCRIPTION_LENGTH) } : {};
}

interface Definition {
  schema: Json;
  size: number;
  /** The names of the definitions that it refers to. */
  uses: Set<string>;
}

/** Converts the schemas of one document in one direction. Each shared schema is converted once. */
export class Schemas {
  readonly #document: ApiDocument;
  readonly #direction: Direction;
  readonly #names = new Map<string, string>();
  readonly #references = new Map<string, string>();
  readonly #definitions = new Map<string, Definition>();

  constructor(document: ApiDocument, direction: Direction) {
    this.#document = document;
    this.#direction = direction;
  }

  /** The schema that `build` puts together from converted parts, with the definitions that those need. */
  standalone(build: (convert: (schema: Json | undefined) => Json) => JsonObject): JsonObject {
    const wanted = new Set<string>();
    const schema = build((part) => this.#convert(part, wanted, []));
    const definitions: [string, Json][] = [];
    const nearest = wanted.size;
    let left = BUDGET[this.#direction];
    for (const name of wanted) {
      const definition = this.#definition(name);
      const fits = definitions.length < nearest || definition.size <= left;
      definitions.push([name, fits ? definition.schema : {}]);
      if (!fits) continue;
      left -= definition.size;
      for (const used of definition.uses) wanted.add(used);
    }
    return definitions.length > 0 ? { ...schema, $defs: Object.fromEntries(definitions) } : schema;
  }

  #definition(name: string): Definition {
    if (!this.#definitions.has(name)) {
      const uses = new Set<string>();
      const schema = this.#convert(targetOf(this.#document, this.#references.get(name)!), uses, []);
      this.#definitions.set(name, { schema, size: JSON.stringify(schema).length, uses });
    }
    return this.#definitions.get(name)!;
  }

  #nameOf(reference: string): string {
    if (!this.#names.has(reference)) {
      const last = reference
        .replace(/(\.\w+)?#$/, "")
        .split(/[/#]/)
        .at(-1)!;
      const stem = identifier(last).replace(/\W|__proto__/g, "_");
      let name = stem;
      for (let count = 2; this.#references.has(name); count++) name = `${stem}_${count}`;
      this.#names.set(reference, name);
      this.#references.set(name, reference);
    }
    return this.#names.get(reference)!;
  }

  /** `above` holds the schemas that this one is inside of, since YAML's aliases can form a circle. */
  #convert(schema: Json | undefined, uses: Set<string>, above: Json[]): Json {
    if (!isJsonObject(schema) || above.length > MAX_DEPTH || above.includes(schema))
      return schema === false ? false : {};
    const isRequest = this.#direction === "request";
    const path = [...above, schema];
    const convert = (part: Json | undefined): Json => this.#convert(part, uses, path);
    const notes = isRequest ? { ...descriptionOf(schema), ...scalarsOf(schema, ["default"]) } : {};
    if (isRequest && isFileSchema(schema)) return { ...FILE, ...descriptionOf(schema) };

    // Before 3.1, what stands beside a reference does not count.
    const isBare = typeof schema.$ref === "string" && !/^3\.[1-9]/.test(String(this.#document.root.openapi));
    let converted: JsonObject = isBare ? {} : { ...valuesOf(schema, isRequest), ...this.#parts(schema, convert) };
    if (typeof schema.$ref === "string") {
      const name = this.#nameOf(schema.$ref);
      uses.add(name);
      const reference = { $ref: DEFINITIONS + name };
      converted = Object.keys(converted).length === 0 ? reference : { allOf: [reference, converted] };
    }
    const isNullable = schema.nullable === true || schema["x-nullable"] === true;
    return { ...(isNullable ? { anyOf: [converted, { type: "null" }] } : converted), ...notes };
  }

  /** The keywords that hold schemas. */
  #parts(schema: JsonObject, convert: (part: Json | undefined) => Json): JsonObject {
    const parts: JsonObject = {};
    const { properties, patternProperties, additionalProperties, required, items } = schema;
    const each = (named: JsonObject): JsonObject =>
      Object.fromEntries(Object.entries(named).map(([name, part]) => [name, convert(part)]));
    if (isJsonObject(properties) && Object.keys(properties).length > 0) parts.properties = each(properties);
    else if (isJsonObject(properties)) parts.type = schema.type ?? "object";
    if (isJsonObject(patternProperties)) parts.patternProperties = each(patternProperties);
    if (additionalProperties !== undefined)
      parts.additionalProperties = additionalProperties === true || convert(additionalProperties);
    if (Array.isArray(required))
      parts.required = [...new Set(required)].filter(
        (name) => typeof name === "string" && !this.#isOneWay(schema, name),
      );
    const tuple = [schema.prefixItems, items].find(Array.isArray) as Json[] | undefined;
    if (!tuple && items !== undefined) parts.items = convert(items);

    // The choices of a `oneOf` often overlap, where servers take any of them.
    const choices = [schema.anyOf, schema.oneOf].filter(
      (list): list is Json[] => Array.isArray(list) && list.length > 0,
    );
    const [first, ...others] = choices.map((list) => ({ anyOf: list.map(convert) }));
    const all = [...(Array.isArray(schema.allOf) ? schema.allOf.map(convert) : []), ...others];
    return { ...parts, ...first, ...(all.length > 0 && { allOf: all }) };
  }

  /** Whether a property travels only the other way, so that it cannot be required in this one. */
  #isOneWay(schema: Json | undefined, name: string, depth = 0): boolean {
    if (!isJsonObject(schema) || depth > 4) return false;
    const property = resolve(this.#document, isJsonObject(schema.properties) ? schema.properties[name] : undefined);
    if (isJsonObject(property)) return property[this.#direction === "request" ? "readOnly" : "writeOnly"] === true;
    const bases = Array.isArray(schema.allOf) ? schema.allOf : [];
    return bases.some((base) => this.#isOneWay(resolve(this.#document, base), name, depth + 1));
  }
}

function isScalar(value: Json | undefined): boolean {
  return value === null || (value !== undefined && typeof value !== "object");
}

function scalarsOf(schema: JsonObject, keywords: string[]): JsonObject {
  return Object.fromEntries(keywords.flatMap((key) => (isScalar(schema[key]) ? [[key, schema[key]!]] : [])));
}

/** The keywords that hold plain values. A result is not validated, so it needs only those that make a type. */
function valuesOf(schema: JsonObject, withBounds: boolean): JsonObject {
  const values = scalarsOf(schema, ["const"]);
  const types = [schema.type ?? "any"].flat();
  if (types.every((type) => TYPES.includes(type))) values.type = schema.type!;
  if (Array.isArray(schema.enum) && schema.enum.length > 0 && schema.enum.every(isScalar)) {
    // YAML reads an unquoted 1 or true as something other than the text that its author meant.
    const isText = schema.type === "string";
    values.enum = [...new Set(schema.enum.map((value) => (isText && value !== null ? String(value) : value)))];
  }
  if (!withBounds) return values;
  // A bound may be in quotes.
  for (const key of BOUNDS)
    if (/^-?\d+(\.\d+)?(e[+-]?\d+)?$/.test(String(schema[key]))) values[key] = Number(schema[key]);
  if (schema.exclusiveMinimum === true && "minimum" in values) values.exclusiveMinimum = values.minimum!;
  if (schema.exclusiveMaximum === true && "maximum" in values) values.exclusiveMaximum = values.maximum!;
  if (typeof schema.pattern === "string" && isPattern(schema.pattern)) values.pattern = schema.pattern;
  return values;
}

/** Patterns are often written for another language, in which `\A` and `\z` are anchors, or between slashes. */
function isPattern(text: string): boolean {
  try {
    return !/\\[AzZ]|^\/.*\/\w*$|\[:\w+:\]/.test(new RegExp(text).source && text);
  } catch {
    return false;
  }
}
