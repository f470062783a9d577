import { exactInteger } from "../../../core/json.ts";
import { stringify } from "./host.ts";
import { ScriptPromise } from "./promise.ts";

const MAX_DEPTH = 200;

/** Arguments must mean what they say, so what JSON cannot hold is refused there, and described elsewhere. */
type Use = "argument" | "result" | "log";

function plainObject(value: object): unknown {
  if (value instanceof Map) {
    const hasPlainKeys = [...value.keys()].every((key) => typeof key === "string" || typeof key === "number");
    const object = hasPlainKeys ? Object.fromEntries(value) : {};
    return hasPlainKeys && Object.keys(object).length === value.size ? object : [...value];
  }
  if (value instanceof Error) {
    const { name, message, cause } = value;
    return { ...value, name, message, cause };
  }
  if (value instanceof RegExp) return String(value);
  if (value instanceof ArrayBuffer) return [...new Uint8Array(value)];
  return Symbol.iterator in value && !Array.isArray(value) ? [...(value as Iterable<unknown>)] : value;
}

function plain(value: unknown, key: string, use: Use): unknown {
  const describe = (text: string): string => {
    if (use === "argument") throw new TypeError(`${key || "the argument"} is ${text}, which JSON cannot hold.`);
    return text;
  };
  switch (typeof value) {
    case "bigint":
      return exactInteger(value);
    case "number":
      return Number.isFinite(value) ? value : describe(String(value));
    case "function":
      return describe(`[Function ${value.name || "anonymous"}]`);
    case "symbol":
      return describe(value.toString());
    default:
      return typeof value === "object" && value !== null ? plainObject(value) : value;
  }
}

/** JSON text in which Map, Set, BigInt, Error, bytes and cycles stay readable. */
export function toJson(root: unknown, use: Use): string {
  const ancestors: { original: unknown; shown: unknown }[] = [];
  function replace(this: unknown, key: string, value: unknown): unknown {
    if (typeof value === "string") return value;
    if (typeof value !== "object" || value === null) return plain(value, key, use);
    while (ancestors.length > 0 && ancestors.at(-1)!.shown !== this) ancestors.pop();
    const isCycle = ancestors.some(({ original }) => original === value);
    if (isCycle || ancestors.length >= MAX_DEPTH) {
      if (use !== "argument") return isCycle ? "[Circular]" : "[Nested too deeply]";
      throw new TypeError(`${key} ${isCycle ? "contains itself" : `is more than ${MAX_DEPTH} levels deep`}.`);
    }
    const shown = plain(value, key, use);
    ancestors.push({ original: value, shown });
    return shown;
  }
  if (use !== "log") return stringify(root, replace) ?? "null";
  // A log line is no reason to fail a script.
  const { prototype } = ScriptPromise;
  const { toJSON } = prototype;
  prototype.toJSON = function (this: ScriptPromise<unknown>): string {
    return `[Promise. ${ScriptPromise.missingAwait(this)}]`;
  } as () => never;
  try {
    return stringify(root, replace) ?? "null";
  } finally {
    prototype.toJSON = toJSON;
  }
}

export function toText(value: unknown): string {
  const isData = typeof value === "object" && value !== null && !(value instanceof Error || value instanceof RegExp);
  return isData || typeof value === "function" ? toJson(value, "log") : String(value);
}
