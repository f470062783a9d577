// A request's body: JSON, a form, multipart, text or bytes.
import { createHash } from "node:crypto";
import { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { ToolError } from "../../engine/tool.ts";
import { type ApiDocument, resolve } from "./document.ts";
import type { Content, Encoding } from "./endpoints.ts";
import { type MediaKind, preferredMedia } from "./media-types.ts";
import { isFileSchema } from "./schemas.ts";
import { joinPairs, jsonOf, type Pair, pairsOf, percentEncode, textOf } from "./styles.ts";

const BYTES = "application/octet-stream";

export interface BodyFormat {
  kind: MediaKind;
  type: string;
  /** As the document writes schemas. */
  schema: Json | undefined;
  encoding: Record<string, Encoding>;
  /** The fields that hold files. */
  files: string[];
}

interface Body {
  type: string;
  content: string | Buffer;
}

export function bodyFormatOf(document: ApiDocument, content: Content): BodyFormat | undefined {
  const media = preferredMedia(document, content, ["json", "form", "multipart", "text", "bytes"]);
  if (!media) return undefined;
  const { kind, type, schema } = media;
  const format = { kind, type, encoding: content[type]?.encoding ?? {}, files: [] };
  if (kind === "text") return { ...format, schema: { type: "string" } };
  if (kind === "bytes") return { ...format, schema: { format: "binary" } };
  return { ...format, schema, files: kind === "multipart" ? fileFieldsOf(document, schema) : [] };
}

function fileFieldsOf(document: ApiDocument, given: Json | undefined, depth = 0): string[] {
  const partsOf = (schema: JsonObject): Json[] =>
    [schema.allOf, schema.anyOf, schema.oneOf].flatMap((list) => list ?? []);
  const holdsFiles = (field: Json | undefined, level: number): boolean => {
    const schema = resolve(document, field);
    if (!isJsonObject(schema) || level > 3) return false;
    return isFileSchema(schema) || [schema.items, ...partsOf(schema)].some((part) => holdsFiles(part, level + 1));
  };
  const schema = resolve(document, given);
  if (!isJsonObject(schema) || depth > 4) return [];
  const fields = Object.entries(isJsonObject(schema.properties) ? schema.properties : {});
  return [
    ...fields.filter(([, field]) => holdsFiles(field, 0)).map(([name]) => name),
    ...partsOf(schema).flatMap((part) => fileFieldsOf(document, part, depth + 1)),
  ];
}

export function encodeBody(value: Json, format: BodyFormat): Body {
  const { kind, type, encoding } = format;
  const named = (fallback: string): string => (type.includes("*") ? fallback : type);
  if (kind === "json") return { type: named("application/json"), content: jsonOf(value) };
  if (kind === "text") return { type: named("text/plain"), content: textOf(value) };
  if (kind === "bytes") return fileOf("body", value, named(BYTES));
  if (!isJsonObject(value)) throw new ToolError(`"body" must be an object, whose fields are sent as ${type}.`);
  const fields = Object.entries(value).filter(([, field]) => field !== null);
  if (kind === "multipart")
    return multipart(
      named("multipart/form-data"),
      fields.flatMap((field) => partsOf(field, format)),
    );
  return { type, content: joinPairs(fields.flatMap(([name, field]) => formPairs(name, field, encoding[name]))) };
}

function isStyled({ style, explode, allowReserved }: Encoding): boolean {
  return (style ?? explode ?? allowReserved ?? undefined) !== undefined;
}

/** Without a style, each item of a list is a field, and an object is JSON. */
function formPairs(name: string, value: Json, encoding: Encoding = {}): Pair[] {
  if (isStyled(encoding)) return pairsOf(name, value, encoding, percentEncode);
  const texts = /json/.test(encoding.contentType ?? "") ? [jsonOf(value)] : [value].flat().map(textOf);
  return texts.map((text) => [percentEncode(name), percentEncode(text)]);
}

const fileShape = z
  .strictObject({
    text: z.string().optional(),
    base64: z.string().optional(),
    filename: z.string().optional(),
    content_type: z
      .string()
      .regex(/^[ -~]+$/)
      .optional(),
  })
  .refine(({ text, base64 }) => (text === undefined) !== (base64 === undefined))
  .refine(({ base64 = "" }) => !/[^\w\s+/=-]/.test(base64));

function fileOf(name: string, value: Json, type: string): Body & { filename: string } {
  const file = fileShape.safeParse(typeof value === "string" ? { text: value } : value).data;
  if (!file) {
    throw new ToolError(
      `${JSON.stringify(name)} is a file. Give its text, or { text } or { base64 } with an optional filename and content_type.`,
    );
  }
  const content = file.text ?? Buffer.from(file.base64!, "base64");
  return { type: file.content_type ?? type, content, filename: file.filename ?? name };
}

interface Part extends Partial<Body> {
  name: string;
  filename?: string;
}

function partsOf([name, value]: [string, Json], { files, encoding }: BodyFormat): Part[] {
  const own = Object.hasOwn(encoding, name) ? encoding[name]! : {};
  const type = /^[\w.+-]+\/[\w.+-]+(?=$|[,;])/.exec(own.contentType ?? "")?.[0];
  // OpenAPI 3.1 may declare a file as a field with no type at all.
  const isFile = (item: Json): boolean =>
    files.includes(name) || (isJsonObject(item) && "filename" in item && fileShape.safeParse(item).success);
  if ([value].flat().some(isFile))
    return [value].flat().map((item) => ({ name, ...fileOf(name, item, type ?? BYTES) }));
  if (isStyled(own)) return pairsOf(name, value, own, String).map(([key, content]) => ({ name: key, content }));
  if (type && /json/.test(type)) return [{ name, type, content: jsonOf(value) }];
  return [value].flat().map((item) => ({
    name,
    type: type ?? (typeof item === "object" ? "application/json" : undefined),
    content: textOf(item),
  }));
}

/** The boundary is a digest of the parts: none can contain it, and a retry sends the same bytes. */
function multipart(type: string, parts: Part[]): Body {
  const quoted = (text: string): string => `"${text.replace(/["\\\r\n]/g, percentEncode)}"`;
  const blocks = parts.map(({ name, filename, type: own, content = "" }) => {
    const disposition = `form-data; name=${quoted(name)}${filename === undefined ? "" : `; filename=${quoted(filename)}`}`;
    const head = `\r\nContent-Disposition: ${disposition}\r\n${own ? `Content-Type: ${own}\r\n` : ""}\r\n`;
    return Buffer.concat([Buffer.from(head), Buffer.from(content), Buffer.from("\r\n")]);
  });
  const boundary = blocks.reduce((hash, block) => hash.update(block), createHash("sha256")).digest("hex");
  const mark = Buffer.from(`--${boundary}`);
  const content = Buffer.concat([...blocks.flatMap((block) => [mark, block]), mark, Buffer.from("--\r\n")]);
  return { type: `${type}; boundary=${boundary}`, content };
}
