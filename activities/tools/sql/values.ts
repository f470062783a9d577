import type Database from "better-sqlite3";
import { exactInteger, type Json, type JsonObject } from "../../../core/json.ts";
import { oneLine, plural } from "../../../core/text.ts";
import { ToolError } from "../../engine/tool.ts";
import { CALLS_TABLE, type Statement } from "./statements.ts";

export type Params = Json[] | JsonObject;

const MAX_RESULT_BYTES = 32 * 1024 * 1024;

function toSql(value: Json): unknown {
  // A JavaScript number would be bound as a real, and 1 would be stored in a text column as "1.0".
  if (typeof value === "boolean" || Number.isSafeInteger(value)) return BigInt(value as number | boolean);
  if (typeof value !== "object" || value === null) return value;
  // What JSON cannot hold travels as text under a tag.
  const [[tag, text] = [], ...others] = Object.entries(value);
  if (others.length > 0 || typeof text !== "string") return JSON.stringify(value);
  if (tag === "$blob" && /^[\w+/-]*={0,2}$/.test(text)) return Buffer.from(text, "base64");
  if (tag === "$integer" && /^-?\d+$/.test(text)) return BigInt(text);
  if (tag === "$real" && text.trim() !== "" && !Number.isNaN(Number(text))) return Number(text);
  if (!/^\$(blob|integer|real)$/.test(tag ?? "")) return JSON.stringify(value);
  throw new ToolError(
    `${oneLine(text)} is no ${tag}. Give a blob in base64, and a number in digits.`,
    "SQLITE_MISMATCH",
  );
}

function fromSql(value: unknown): Json {
  if (typeof value === "bigint") return exactInteger(value);
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  return Buffer.isBuffer(value) ? { $blob: value.toString("base64") } : (value as Json);
}

const sizeOf = (value: unknown): number => (Buffer.isBuffer(value) ? (value.length * 4) / 3 : String(value).length);

function named(entries: [string, Json][]): Record<string, unknown> {
  return Object.fromEntries(entries.map(([name, value]) => [name.replace(/^[:@$]/, ""), toSql(value)]));
}

/** The arguments for each statement. A list fills the `?` of all statements in order, or else `?1`, `?2`. */
export function bindingsOf(statements: Statement[], params: Params): unknown[][] {
  if (!Array.isArray(params)) {
    const values = named(Object.entries(params));
    return statements.map(() => [values]);
  }
  const slots = statements.reduce((sum, statement) => sum + statement.slots, 0);
  if (slots === 0 && statements.some(({ text }) => /[?$]1/.test(text))) {
    return bindingsOf(statements, Object.fromEntries(params.map((value, index) => [index + 1, value])));
  }
  if (slots !== params.length) {
    const counts = `The query has ${plural(slots, "placeholder")} (?) but params has ${plural(params.length, "value")}`;
    throw new ToolError(`${counts}. Make them agree; for :names, pass an object.`, "SQLITE_RANGE");
  }
  let used = 0;
  return statements.map((statement) => [params.slice(used, (used += statement.slots)).map(toSql)]);
}

export function rowsOf(prepared: Database.Statement, bindings: unknown[]): JsonObject[] {
  if (!prepared.reader) {
    prepared.run(...bindings);
    return [];
  }
  // Two columns of one name, as a join gives, would hide each other.
  const names: string[] = [];
  for (const { name } of prepared.columns()) {
    let unique = name;
    for (let copy = 1; names.includes(unique); copy++) unique = `${name}:${copy}`;
    names.push(unique);
  }
  const listsTables = /table_list/i.test(prepared.source);
  const rowOverhead = names.join('"":,').length + 8;
  const rows: JsonObject[] = [];
  let size = 0;
  for (const raw of prepared
    .safeIntegers()
    .raw()
    .iterate(...bindings) as Iterable<unknown[]>) {
    const values = raw.map(fromSql);
    if (listsTables && values.includes(CALLS_TABLE)) continue;
    size += raw.reduce((sum: number, value) => sum + sizeOf(value), rowOverhead);
    if (size > MAX_RESULT_BYTES) {
      throw new ToolError(
        "The rows pass the limit of 32 MB. Select fewer, with LIMIT or an aggregate.",
        "SQLITE_TOOBIG",
      );
    }
    rows.push(Object.fromEntries(names.map((name, index) => [name, values[index] ?? null])));
  }
  return rows;
}
