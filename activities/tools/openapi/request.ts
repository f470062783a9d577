// A call's arguments as an HTTP request, as yet without credentials.
import { hashOf } from "../../../core/host/store/records.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { markNumbers } from "../../../sandbox/long-integers.ts";
import { ToolError } from "../../engine/tool.ts";
import type { HttpRequest } from "../web/exchange.ts";
import { buildRequest } from "../web/request.ts";
import { encodeBody } from "./body.ts";
import type { Argument, Operation } from "./operations.ts";
import {
  inlineValue,
  joinPairs,
  jsonOf,
  type Pair,
  pairsOf,
  percentEncode,
  percentEncodeLightly,
  textOf,
} from "./styles.ts";

type Given = [Argument, Json];

export function requestOf(operation: Operation, base: URL, args: JsonObject, callId: string): HttpRequest {
  const { method, parameters, idempotency } = operation;
  const marked = markNumbers(args, operation.input);
  const given = (place: Argument["in"]): Given[] =>
    parameters.flatMap((parameter): Given[] => {
      const value = parameter.in === place && Object.hasOwn(marked, parameter.key) ? marked[parameter.key] : null;
      if (value === null || value === undefined) return [];
      const [type] = Object.keys(parameter.content ?? {});
      return [[parameter, type === undefined ? value : /json/.test(type) ? jsonOf(value) : textOf(value)]];
    });
  const pairs = (place: Argument["in"]): Pair[] =>
    given(place).flatMap(([parameter, value]) => {
      const isLight = parameter.allowReserved && typeof value === "string";
      if (isLight) return [[percentEncode(parameter.name), percentEncodeLightly(textOf(value))]];
      return pairsOf(parameter.name, value, parameter, percentEncode);
    });

  // Some documents tell operations on one path apart by a query or a fragment.
  const [template = "", fixedQuery = ""] = operation.path.split("#")[0]!.split("?");
  const url = new URL(base);
  url.pathname = `${base.pathname.replace(/\/+$/, "")}/${fillPath(template.replace(/^\//, ""), given("path"))}`;
  url.search = [base.search.slice(1), fillPath(fixedQuery, given("path")), joinPairs(pairs("query"))]
    .filter(Boolean)
    .join("&");

  const headers: Pair[] = given("header").map(([each, value]) => [
    each.name,
    inlineValue(each.name, value, each, String),
  ]);
  headers.push(["accept", operation.result.accept]);
  const cookies = joinPairs(pairs("cookie"), "; ");
  if (cookies) headers.push(["cookie", cookies]);
  if (idempotency) headers.push([idempotency.header, keyOf(callId, idempotency.schema)]);
  const body = operation.body && marked.body !== undefined ? encodeBody(marked.body, operation.body) : undefined;
  if (body) headers.push(["content-type", body.type]);
  return { ...buildRequest(url, { method, headers: Object.fromEntries(headers) }), body: body?.content };
}

function fillPath(template: string, given: Given[]): string {
  const fill = (segment: string): string => {
    const names: string[] = [];
    const filled = segment.replace(/\{([^{}]+)\}/g, (_, name: string) => {
      names.push(name);
      const [parameter, value] = given.find(([each]) => each.name === name) ?? [];
      return parameter ? inlineValue(name, value!, parameter, percentEncode) : "";
    });
    // No encoding keeps these from leading to another resource, such as the whole collection.
    if (names.length === 0 || !/^\.{0,2}$/.test(filled)) return filled;
    throw new ToolError(`${JSON.stringify(names[0])} is part of the path, so it cannot be empty, "." or "..".`);
  };
  return template.split("/").map(fill).join("/");
}

/** The call's id, or where the document restricts the key, a UUID that is made from it. */
function keyOf(callId: string, { format, pattern, maxLength }: JsonObject): string {
  const room = typeof maxLength === "number" ? maxLength : Infinity;
  if (format === undefined && pattern === undefined && callId.length <= room) return callId;
  const hex = hashOf(callId);
  return room < 36 ? hex.slice(0, room) : hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-4$3-8$4-$5");
}
