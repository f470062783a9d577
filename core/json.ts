export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type JsonObject = { [key: string]: Json };

/** A JSON Schema as its author wrote it, which may be malformed. */
export type JsonSchema = boolean | JsonObject;

/** The address of an immutable record in the store: the SHA-256 of its content, in hex. */
export type Hash = string;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
