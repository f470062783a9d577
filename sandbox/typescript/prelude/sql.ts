// JSON cannot hold bytes or 64-bit integers, so they travel to and from `sql` as text under a tag.
import { Buffer } from "buffer/index.js";
import { script } from "./options.ts";
import { call } from "./run.ts";

type Row = Record<string, unknown>;

function tagged(value: unknown): unknown {
  if (typeof value === "bigint") return { $integer: String(value) };
  const bytes = value instanceof ArrayBuffer ? new Uint8Array(value) : value;
  return bytes instanceof Uint8Array ? { $blob: Buffer.from(bytes).toString("base64") } : value;
}

function taggedAll(params: object): object {
  if (Array.isArray(params)) return params.map(tagged);
  const entries = params instanceof Map ? [...params] : Object.entries(params);
  return Object.fromEntries(entries.map(([name, value]) => [name, tagged(value)]));
}

/** In results, logs and other functions' arguments, it is base64 text. */
function blobOf(base64: string): unknown {
  if (script.isFormat1) return base64;
  const bytes = Buffer.from(base64, "base64");
  return Object.defineProperty(bytes, "toJSON", { value: () => bytes.toString("base64") });
}

function withBlobs(rows: unknown): unknown {
  for (const row of Array.isArray(rows) ? (rows as Row[]) : []) {
    for (const name in row) {
      const base64 = (row[name] as Row | null)?.$blob;
      if (typeof base64 === "string") row[name] = blobOf(base64);
    }
  }
  return rows;
}

export function sql(args?: { params?: unknown }): Promise<unknown> {
  const params = args?.params;
  const isTaggable = !script.isFormat1 && typeof params === "object" && params !== null && !(params instanceof Set);
  return call("sql", isTaggable ? { ...args, params: taggedAll(params) } : args, "sql", withBlobs);
}
