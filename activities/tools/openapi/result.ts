// What a script gets from an answer, and its type.
import { type Json, type JsonObject, parseJson } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { BAD_RESULT, ToolError } from "../../engine/tool.ts";
import { decodeBody } from "../web/body.ts";
import type { HttpResponse } from "../web/exchange.ts";
import type { ApiDocument } from "./document.ts";
import type { Endpoint } from "./endpoints.ts";
import { kindOf, preferredMedia } from "./media-types.ts";
import type { Schemas } from "./schemas.ts";

const HEADERS: JsonObject = { type: "object", additionalProperties: { type: "string" } };
/** It can be passed on as a file. */
const BYTES: JsonObject = {
  type: "object",
  properties: { base64: { type: "string" }, content_type: { type: "string" } },
  required: ["base64", "content_type"],
};

type ResultKind = "json" | "text" | "bytes";

export interface ResultFormat {
  /** The header to send. */
  accept: string;
  /** Set if every success is of one kind. Otherwise the answer's own type decides. */
  kind?: ResultKind | "headers";
}

function resultKindOf(kind: string): ResultKind {
  return kind === "json" || kind === "text" ? kind : kind === "form" ? "text" : "bytes";
}

export function resultOf(
  method: string,
  successes: Endpoint["responses"],
  document: ApiDocument,
  schemas: Schemas,
): { result: ResultFormat; output?: JsonObject } {
  if (method === "HEAD") return { result: { accept: "*/*", kind: "headers" }, output: HEADERS };
  const order = ["json", "text", "form", "bytes", "multipart"] as const;
  const media = successes.map((response) => preferredMedia(document, response?.content ?? {}, [...order]));
  const declared = media.filter((each) => each !== undefined);
  // A server that may answer with any type often gives plain text for a string.
  const kinds = new Set(
    declared.map(({ kind, type }) => (type === "*/*" && kind === "json" ? undefined : resultKindOf(kind))),
  );
  const types = [...new Set(declared.map(({ type }) => type.replace("*/*", "application/json")))];
  const accept = `${types.join(", ") || "application/json"}, */*;q=0.1`;
  const result = { accept, kind: kinds.size === 1 ? [...kinds][0] : undefined };
  // Documents that describe no body often just leave it out.
  if (declared.length === 0) return { result };
  const output = schemas.standalone((convert): JsonObject => {
    const options = media.map((each): Json => {
      if (!each) return { type: "null" };
      return each.kind === "json"
        ? convert(each.schema)
        : resultKindOf(each.kind) === "text"
          ? { type: "string" }
          : BYTES;
    });
    return options.length === 1 ? (options[0] as JsonObject) : { anyOf: options };
  });
  return { result, output };
}

/** JSON if it parses, and otherwise the text. */
export function looseValueOf(response: HttpResponse): Json {
  const text = decodeBody(response);
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

export function valueOf(
  response: HttpResponse,
  { kind: declared }: ResultFormat,
  hide: (text: string) => string,
): Json {
  const { bytes, headers, status } = response;
  if (declared === "headers") {
    // A cookie is a credential too.
    const { "set-cookie": _, ...shown } = headers;
    return shown;
  }
  if (bytes.length === 0 && (status === 204 || declared === undefined || declared === "json")) return null;
  const type = headers["content-type"];
  const kind = declared ?? (type === undefined ? undefined : resultKindOf(kindOf(type)));
  if (kind === "bytes") {
    const content = Buffer.from(hide(bytes.toString("latin1")), "latin1");
    return { base64: content.toString("base64"), content_type: type ?? "application/octet-stream" };
  }
  if (kind === undefined) return looseValueOf(response);
  const text = decodeBody(response);
  try {
    return kind === "text" ? text : parseJson(text);
  } catch {
    // Many servers write a string without its quotes.
    if (/^text\/plain/i.test(type ?? "") && !/^\s*[{[]/.test(text)) return text;
    throw new ToolError(
      `The call was answered with status ${status}, but not with JSON: ${oneLine(hide(text), 300)}`,
      BAD_RESULT,
    );
  }
}
