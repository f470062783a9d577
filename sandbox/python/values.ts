import { exactInteger, type Json } from "../../core/json.ts";

type Tagged = Record<string, number | string | undefined>;

const pad = (value: unknown, width = 2): string => String(value).padStart(width, "0");

function isoText({ year, month, day, hour, minute, second, microsecond, offsetSeconds }: Tagged): string {
  const date = `${pad(year, 4)}-${pad(month)}-${pad(day)}`;
  if (hour === undefined) return date;
  const time = `${pad(hour)}:${pad(minute)}:${pad(second)}${microsecond ? `.${pad(microsecond, 6)}` : ""}`;
  if (typeof offsetSeconds !== "number") return `${date}T${time}`;
  const minutes = Math.floor(Math.abs(offsetSeconds) / 60);
  return `${date}T${time}${offsetSeconds < 0 ? "-" : "+"}${pad(Math.floor(minutes / 60))}:${pad(minutes % 60)}`;
}

function taggedJson(value: Tagged): Json {
  switch (value.__monty_type__) {
    case "Date":
    case "DateTime":
      return isoText(value);
    case "TimeDelta":
      return Number(value.days) * 86_400 + Number(value.seconds) + Number(value.microseconds) / 1e6;
    case "Exception":
      return { name: String(value.excType), message: String(value.message) };
    case "Dataclass":
      return toJson(new Map(Object.entries(value.fields ?? {})));
    default:
      return String(value.value ?? value.__monty_type__);
  }
}

/** A value as Monty hands it over, as JSON. What JSON cannot hold exactly becomes text: big ints, dates, bytes (base64). */
export function toJson(value: unknown): Json {
  if (value === null || value === undefined) return null;
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number") return Number.isFinite(value) ? value : null;
  if (typeof value === "bigint") return exactInteger(value);
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (Array.isArray(value) || value instanceof Set) return [...value].map(toJson);
  if (!(value instanceof Map)) return taggedJson(value as Tagged);
  const keyText = (key: Json): string => (typeof key === "string" ? key : JSON.stringify(key));
  return Object.fromEntries([...value].map(([key, item]) => [keyText(toJson(key)), toJson(item)]));
}

/** JSON text for Monty, whose strings cannot hold a lone surrogate. */
export function jsonText(value: unknown): string {
  const escape = /\\(?:\\|ud[89a-f][0-9a-f]{2})/g;
  return JSON.stringify(value).replace(escape, (found) => (found === "\\\\" ? found : "\ufffd"));
}

/** What `os.stat` gives, from the `stat` tool's result. */
export function statResult(stat: Map<string, unknown>): object {
  const fields = { st_size: stat.get("size"), st_mtime: new Date(stat.get("modified") as string).getTime() / 1000 };
  const fieldNames = Object.keys(fields);
  return { __monty_type__: "Dataclass", name: "stat_result", typeId: 1n, fieldNames, fields, frozen: true };
}
