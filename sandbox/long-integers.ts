import { randomUUID } from "node:crypto";
import { isJsonObject, isLongInteger, type Json, type JsonObject, type JsonSchema } from "../core/json.ts";
import { type Shape, shapeOf } from "./shape.ts";

const NUMBER_MARK = `number-${randomUUID()}:`;
const MARKED_NUMBER = new RegExp(`"${NUMBER_MARK}(-?\\d+)"|${NUMBER_MARK}`, "g");

/** What a value is, or may be, to a shape. */
function kindOf(shape: Shape): string {
  return shape.kind === "literal" ? typeof shape.value : shape.kind === "integer" ? "number" : shape.kind;
}

/**
 * A long integer travels as text, even where a schema wants a number. This gives `value` with `asNumber` applied to
 * each one in such a place, so that it can be validated or sent as the number that it is.
 */
export function withLongIntegersAs(asNumber: (digits: string) => Json, value: Json, schema: JsonSchema): Json {
  if (!holdsLongInteger(value)) return value;
  const { root, definitions } = shapeOf(schema);
  const optionsOf = (shape: Shape | undefined): Shape[] => {
    if (shape?.kind === "union") return shape.options.flatMap(optionsOf);
    return shape?.kind === "ref" ? optionsOf(definitions.get(shape.name)) : shape ? [shape] : [];
  };
  const convert = (part: Json, shapes: (Shape | undefined)[]): Json => {
    const options = [...new Set(shapes.flatMap(optionsOf))];
    if (Array.isArray(part)) {
      const items = options.map((shape) => (shape.kind === "array" ? shape.items : undefined));
      return part.map((item) => convert(item, items));
    }
    if (isJsonObject(part)) {
      const objects = options.filter((shape) => shape.kind === "object");
      const shapesAt = (key: string): (Shape | undefined)[] =>
        objects.map(({ fields, rest }) => fields.find(({ name }) => name === key)?.shape ?? rest);
      return Object.fromEntries(Object.entries(part).map(([key, item]) => [key, convert(item, shapesAt(key))]));
    }
    const wantsNumber = options.some((shape) => kindOf(shape) === "number");
    const takesText = options.some((shape) => shape.kind === "string");
    return isLongInteger(part) && wantsNumber && !takesText ? asNumber(part) : part;
  };
  return convert(value, [root]);
}

function holdsLongInteger(value: Json): boolean {
  return typeof value === "object" && value !== null
    ? Object.values(value).some(holdsLongInteger)
    : isLongInteger(value);
}

/** Marks each long integer that `schema` wants as a number, since `JSON.stringify` can write it only as text. */
export function markNumbers(value: JsonObject, schema: JsonSchema): JsonObject {
  return withLongIntegersAs((digits) => NUMBER_MARK + digits, value, schema) as JsonObject;
}

/** Removes the marks from text that was written from such a value, with the quotes around them. */
export function unmarkNumbers(text: string): string {
  return text.replace(MARKED_NUMBER, "$1");
}
