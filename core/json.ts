export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

/** A JSON Schema as its author wrote it, which may be malformed. */
export type JsonSchema = boolean | JsonObject;

/** The address of an immutable record in the store: the SHA-256 of its content, in hex. */
export type Hash = string;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

// A number holds integers only up to 2^53, and many ids are longer. Such a long integer travels as the text of its digits.

/** The integer as a number if that is exact, and otherwise as text. */
export function exactInteger(value: bigint): number | string {
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

export function isLongInteger(value: unknown): value is string {
  return typeof value === "string" && /^-?[1-9]\d{15,}$/.test(value) && !Number.isSafeInteger(Number(value));
}

/** An escape, a quote, or a whole value of many digits. Without a bound, megabytes of them would overflow the stack. */
const TOKEN = /\\.|"|(?<![\d.eE+-])-?\d{16,10000}(?=\s*(?:[,\]}]|$))/g;

/** Puts quotes around the long integers of a JSON text, or of some of its lines. */
export function quoteLongIntegers(json: string): string {
  if (!/\d{16}/.test(json)) return json;
  let inString = false;
  return json.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    return !inString && isLongInteger(token) ? `"${token}"` : token;
  });
}

/** `JSON.parse` for text that comes from outside: long integers keep their digits. */
export function parseJson(json: string): Json {
  return JSON.parse(quoteLongIntegers(json)) as Json;
}
