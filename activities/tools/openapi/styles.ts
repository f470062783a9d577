// OpenAPI's `style` and `explode`: how a value is written into a path, a query, a header or a form.
import { isJsonObject, type Json } from "../../../core/json.ts";
import { unmarkNumbers } from "../../../sandbox/long-integers.ts";
import type { Encoding } from "./endpoints.ts";

type Escape = (text: string) => string;
export type Pair = [name: string, value: string];

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" };

/** Text as it is, and anything else as JSON. */
export function textOf(value: Json): string {
  return unmarkNumbers(typeof value === "string" ? value : JSON.stringify(value));
}

export function jsonOf(value: Json): string {
  return unmarkNumbers(JSON.stringify(value));
}

export function percentEncode(text: string): string {
  return encodeURIComponent(text.toWellFormed()).replace(
    /[!'()*]/g,
    (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`,
  );
}

/** For `allowReserved`. What would end the value, or change it as `+` does, is encoded all the same. */
export function percentEncodeLightly(text: string): string {
  return percentEncode(text).replace(/%(3A|2F|3F|40|21|24|28|29|2A|2C|5B|5D|3D)/g, (code) => decodeURIComponent(code));
}

/** A list's items, an object's names and values in turn, or the one value. */
function piecesOf(value: Json, escape: Escape): string[] {
  if (isJsonObject(value)) return fieldsOf(value, escape).flat();
  return [value].flat().map((item) => escape(item === null ? "" : textOf(item)));
}

function fieldsOf(value: Record<string, Json>, escape: Escape): Pair[] {
  return Object.entries(value).flatMap(([name, field]) =>
    [field].flat().flatMap((item): Pair[] => (item === null ? [] : [[escape(name), escape(textOf(item))]])),
  );
}

/** For a path or a header. */
export function inlineValue(name: string, value: Json, { style, explode }: Encoding, escape: Escape): string {
  if (style === "matrix") {
    const pairs = pairsOf(name, value, { explode: explode ?? false }, escape);
    return pairs.map(([key, text]) => (text === "" ? `;${key}` : `;${key}=${text}`)).join("");
  }
  const pieces =
    explode && isJsonObject(value) ? fieldsOf(value, escape).map((pair) => pair.join("=")) : piecesOf(value, escape);
  return style === "label" ? `.${pieces.join(explode ? "." : ",")}` : pieces.join(delimiterOf(style, escape));
}

function delimiterOf(style: Encoding["style"], escape: Escape): string {
  return style && style in DELIMITERS ? escape(DELIMITERS[style]!) : ",";
}

/** For a query, a cookie or a form. Names and values come escaped. */
export function pairsOf(name: string, value: Json, { style, explode }: Encoding, escape: Escape): Pair[] {
  if (style === "deepObject") return nestedPairs(name, value).map(([key, text]) => [escape(key), escape(text)]);
  if (!(explode ?? (style ?? "form") === "form")) {
    const pieces = piecesOf(value, escape);
    return pieces.length > 0 ? [[escape(name), pieces.join(delimiterOf(style, escape))]] : [];
  }
  return isJsonObject(value) ? fieldsOf(value, escape) : piecesOf(value, escape).map((text) => [escape(name), text]);
}

/** The standard defines one level. Servers that take more read `a[b][0]`. */
function nestedPairs(name: string, value: Json): Pair[] {
  if (value === null) return [];
  if (typeof value !== "object") return [[name, textOf(value)]];
  return Object.entries(value).flatMap(([key, part]) => nestedPairs(`${name}[${key}]`, part));
}

export function joinPairs(pairs: Pair[], separator = "&"): string {
  return pairs.map((pair) => pair.join("=")).join(separator);
}
