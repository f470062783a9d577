import { isJsonObject, type Json, type JsonObject, type JsonSchema } from "../core/json.ts";
import { identifier } from "./names.ts";

export interface Field {
  name: string;
  shape: Shape;
  required: boolean;
  description?: string;
  default?: Json;
}

/** An object with no `rest` is closed. */
export type ObjectShape = { kind: "object"; fields: Field[]; rest?: Shape };

/** A type that every language can print. Unions are flat, with two or more distinct options. */
export type Shape =
  | { kind: "unknown" | "never" | "null" | "boolean" | "integer" | "number" | "string" }
  | { kind: "literal"; value: string | number | boolean }
  | { kind: "array"; items: Shape }
  | ObjectShape
  | { kind: "union"; options: Shape[] }
  | { kind: "ref"; name: string };

export interface Shaped {
  root: Shape;
  /** What each `ref` stands for, by an identifier. Only recursive and shared parts are here. */
  definitions: Map<string, Shape>;
}

const UNKNOWN: Shape = { kind: "unknown" };
const NEVER: Shape = { kind: "never" };
const MAX_DEPTH = 32;
const MAX_COMBINATIONS = 64;
const SCALARS = ["null", "boolean", "integer", "number", "string"] as const;

function optionsOf(shape: Shape): Shape[] {
  return shape.kind === "union" ? shape.options : shape.kind === "never" ? [] : [shape];
}

function union(shapes: Shape[]): Shape {
  const all = shapes.flatMap(optionsOf);
  if (all.some(({ kind }) => kind === "unknown")) return UNKNOWN;
  const options = all.length > 1 ? [...new Map(all.map((shape) => [JSON.stringify(shape), shape])).values()] : all;
  return options.length > 1 ? { kind: "union", options } : (options[0] ?? NEVER);
}

function constant(value: Json): Shape {
  if (value === null) return { kind: "null" };
  if (Array.isArray(value)) return { kind: "array", items: UNKNOWN };
  return isJsonObject(value) ? { kind: "object", fields: [], rest: UNKNOWN } : { kind: "literal", value };
}

function mergeObjects(a: ObjectShape, b: ObjectShape): Shape {
  const fields = new Map(a.fields.map((field) => [field.name, field]));
  for (const field of b.fields) {
    const earlier = fields.get(field.name) ?? field;
    const shape = earlier === field ? field.shape : intersect(earlier.shape, field.shape);
    fields.set(field.name, { ...earlier, ...field, shape, required: earlier.required || field.required });
  }
  return { kind: "object", fields: [...fields.values()], ...(a.rest && b.rest ? { rest: a.rest } : {}) };
}

/** What fits both. Where that is hard to say, it errs towards accepting. */
function intersect(a: Shape, b: Shape): Shape {
  if (a.kind === "unknown" || b.kind === "never") return b;
  if (b.kind === "unknown" || a.kind === "never") return a;
  if (a.kind === "ref" || b.kind === "ref") return UNKNOWN;
  if (a.kind === "union" || b.kind === "union") {
    const [left, right] = [optionsOf(a), optionsOf(b)];
    if (left.length > 2 && right.length > 2 && left.length * right.length > MAX_COMBINATIONS) return UNKNOWN;
    return union(left.flatMap((one) => right.map((other) => intersect(one, other))));
  }
  if (a.kind === "object" && b.kind === "object") return mergeObjects(a, b);
  if (a.kind === "array" && b.kind === "array") return { kind: "array", items: intersect(a.items, b.items) };
  if (a.kind === "literal" && b.kind === "literal") return a.value === b.value ? a : NEVER;
  const family = (shape: Shape): string =>
    shape.kind === "literal" ? typeof shape.value : shape.kind === "integer" ? "number" : shape.kind;
  if (family(a) !== family(b)) return NEVER;
  return b.kind === "literal" || a.kind === "number" ? b : a;
}

function mapChildren(shape: Shape, change: (child: Shape) => Shape): Shape {
  if (shape.kind === "array") return { kind: "array", items: change(shape.items) };
  if (shape.kind === "union") return union(shape.options.map(change));
  if (shape.kind !== "object") return shape;
  const fields = shape.fields.map((field) => ({ ...field, shape: change(field.shape) }));
  return { kind: "object", fields, ...(shape.rest ? { rest: change(shape.rest) } : {}) };
}

/** The part of a schema that a local `$ref` points to. */
export function followPointer(document: Json, pointer: string): Json | undefined {
  if (pointer !== "#" && !pointer.startsWith("#/")) return undefined;
  let found: Json | undefined = document;
  for (const part of pointer.split("/").slice(1)) {
    const key = unescape(part).replaceAll("~1", "/").replaceAll("~0", "~");
    found = typeof found === "object" && found && Object.hasOwn(found, key) ? (found as JsonObject)[key] : undefined;
  }
  return found;
}

/** Reads one schema document. Each `$ref` target is read once, and named by its pointer. */
class Reader {
  readonly targets = new Map<string, Shape | undefined>();
  readonly #document: Json;

  constructor(document: Json) {
    this.#document = document;
  }

  read(schema: Json | undefined, depth: number): Shape {
    if (schema === false) return NEVER;
    if (!isJsonObject(schema) || depth > MAX_DEPTH) return UNKNOWN;
    // A nested `$id` changes what the pointers below it mean.
    if (depth > 0 && typeof schema.$id === "string" && schema !== this.#document) return UNKNOWN;
    const each = (list: Json | undefined): Shape[] =>
      Array.isArray(list) ? list.map((part) => this.read(part, depth + 1)) : [];
    const choices = [each(schema.anyOf), each(schema.oneOf)].filter((options) => options.length > 0).map(union);
    const own =
      typeof schema.$ref === "string" && !schema.properties
        ? [this.#reference(schema.$ref, depth)]
        : [this.#typed(schema, depth), ...each(schema.$ref ? [{ $ref: schema.$ref }] : [])];
    const parts = [...own, ...each(schema.allOf), ...choices].filter(({ kind }) => kind !== "unknown");
    const shape = parts.length === 1 ? parts[0]! : parts.map((part) => this.#opened(part)).reduce(intersect, UNKNOWN);
    if (shape.kind === "never") return UNKNOWN;
    return schema.nullable === true ? union([shape, { kind: "null" }]) : shape;
  }

  #opened(shape: Shape): Shape {
    return union(optionsOf(shape).map((one) => (one.kind === "ref" ? (this.targets.get(one.name) ?? UNKNOWN) : one)));
  }

  #reference(pointer: string, depth: number): Shape {
    if (!this.targets.has(pointer)) {
      this.targets.set(pointer, undefined);
      // With no ref at its top, a definition cannot be its own alias.
      this.targets.set(pointer, this.#opened(this.read(followPointer(this.#document, pointer), depth + 1)));
    }
    return { kind: "ref", name: pointer };
  }

  #typed(schema: JsonObject, depth: number): Shape {
    if (schema.const !== undefined) return constant(schema.const);
    // Authors often put the items' `enum` on the array itself.
    if (Array.isArray(schema.enum) && schema.type !== "array") return union(schema.enum.map(constant));
    const implied = schema.properties || Array.isArray(schema.required) ? "object" : schema.items ? "array" : "";
    return union(
      [schema.type ?? implied].flat().map((type): Shape => {
        if (type === "object") return this.#object(schema, depth);
        if (type === "array") return this.#array(schema, depth);
        return { kind: SCALARS.find((kind) => kind === type) ?? "unknown" };
      }),
    );
  }

  #array(schema: JsonObject, depth: number): Shape {
    const tuple = [schema.prefixItems, schema.items].find(Array.isArray) as Json[] | undefined;
    const rest = Array.isArray(schema.items) ? schema.additionalItems : schema.items;
    const full = tuple && typeof schema.maxItems === "number" && schema.maxItems <= tuple.length;
    const parts = [...(tuple ?? []), ...(full ? [] : [rest])];
    return { kind: "array", items: union(parts.map((part) => this.read(part, depth + 1))) };
  }

  #object(schema: JsonObject, depth: number): Shape {
    const declared = isJsonObject(schema.properties) ? schema.properties : undefined;
    const required = new Set([schema.required].flat().filter((name) => typeof name === "string"));
    const names = Object.keys(declared ?? {});
    const fields = [...new Set([...names, ...required])].map((name): Field => {
      const property = declared && Object.hasOwn(declared, name) ? declared[name] : undefined;
      const { description, default: fallback } = isJsonObject(property) ? property : {};
      return {
        name,
        shape: this.read(property, depth + 1),
        required: required.has(name),
        ...(typeof description === "string" && description.trim() ? { description } : {}),
        ...(fallback === undefined ? {} : { default: fallback }),
      };
    });
    const extra = schema.additionalProperties;
    // Empty `properties` means "no arguments" at the top, and "anything" below it.
    const listsKeys = declared && (names.length > 0 || depth === 0);
    const open = schema.patternProperties || schema.if || (extra === undefined && !listsKeys);
    const rest = open ? UNKNOWN : extra === undefined || extra === false ? undefined : this.read(extra, depth + 1);
    return { kind: "object", fields, ...(rest ? { rest } : {}) };
  }
}

/** A schema as a type. It never throws: a broken part is `unknown`. Bounds and patterns are left to validation. */
export function shapeOf(schema: JsonSchema): Shaped {
  const reader = new Reader(schema);
  const top = reader.read(schema, 0);
  const target = (pointer: string): Shape => reader.targets.get(pointer) ?? UNKNOWN;
  const root = top.kind === "ref" ? target(top.name) : top;
  if (reader.targets.size === 0) return { root, definitions: new Map() };

  const uses = new Map<string, number>();
  const count = (shape: Shape): Shape => {
    if (shape.kind !== "ref") return mapChildren(shape, count);
    uses.set(shape.name, (uses.get(shape.name) ?? 0) + 1);
    if (uses.get(shape.name) === 1) count(target(shape.name));
    return shape;
  };
  count(root);

  const names = new Map<string, string>();
  const definitions = new Map<string, Shape>();
  const inline = (shape: Shape): Shape => {
    if (shape.kind !== "ref") return mapChildren(shape, inline);
    const body = target(shape.name);
    const nests = optionsOf(body).some(({ kind }) => kind === "object" || kind === "array");
    if (uses.get(shape.name) === 1 || !nests) return inline(body);
    if (!names.has(shape.name)) {
      let name = shape.name === "#" ? "Root" : identifier(shape.name.split("/").at(-1)!);
      while (definitions.has(name)) name += "_";
      names.set(shape.name, name);
      definitions.set(name, UNKNOWN).set(name, inline(body));
    }
    return { kind: "ref", name: names.get(shape.name)! };
  };
  return { root: inline(root), definitions };
}
