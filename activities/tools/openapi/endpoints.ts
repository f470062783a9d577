// What a document says of one operation, in one form for OpenAPI 3 and Swagger 2.
import { z } from "zod";
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";
import { type ApiDocument, BrokenPart, resolve } from "./document.ts";
import { fromSwagger } from "./swagger.ts";

const json = z.custom<Json>();
const object = z.custom<JsonObject>(isJsonObject, "expected an object");
const flag = z.union([z.boolean(), z.stringbool()]).nullish();
const prose = z.string().optional().catch(undefined);

const styled = {
  style: z
    .enum(["simple", "label", "matrix", "form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"])
    .nullish(),
  explode: flag,
  allowReserved: flag,
};
const encoding = z.object({ ...styled, contentType: prose });
const content = z.record(
  z.string(),
  z.object({ schema: json.optional(), encoding: z.record(z.string(), encoding).nullish() }).nullable(),
);

const parameter = z.object({
  name: z.union([z.string().min(1), z.number().transform(String)]),
  in: z.enum(["path", "query", "header", "cookie"]),
  description: prose,
  required: flag,
  schema: json.optional(),
  content: content.nullish(),
  ...styled,
});

const server = z.object({
  url: z.string(),
  variables: z.record(z.string(), z.object({ default: z.coerce.string() })).nullish(),
});

const endpoint = z.object({
  summary: prose,
  description: prose,
  deprecated: flag,
  parameters: z.array(parameter),
  requestBody: z.object({ description: prose, required: flag, content }).nullish(),
  /** The successes alone. */
  responses: z.array(z.object({ content: content.nullish() }).nullable()),
  servers: z.array(server).nullish(),
});

export type Endpoint = z.output<typeof endpoint>;
export type Parameter = z.output<typeof parameter>;
export type Encoding = z.output<typeof encoding>;
export type Content = z.output<typeof content>;

/** Throws `BrokenPart` if anything that a call needs is malformed. */
export function readEndpoint(document: ApiDocument, pathItem: JsonObject, method: string): Endpoint {
  const operation = checked(object, resolve(document, pathItem[method]));
  const listed = [pathItem.parameters, operation.parameters].flatMap((list) =>
    checked(z.array(json), resolve(document, list) ?? [], "parameters"),
  );
  const resolved = listed.map((each) => checked(object, resolve(document, each), "parameters"));
  // An operation's own parameter takes the place of its path's.
  const parameters = [...new Map(resolved.map((each) => [`${each.in} ${each.name}`, each])).values()];
  const statuses = checked(object, resolve(document, operation.responses) ?? {}, "responses");
  const responses = Object.keys(statuses)
    .filter((status) => status.startsWith("2"))
    .map((status) => resolve(document, statuses[status]) ?? null);
  const own = [operation.servers, pathItem.servers].find((list) => Array.isArray(list) && list.length > 0);
  const parts = document.root.swagger
    ? fromSwagger(document.root, operation, parameters, responses)
    : { parameters, responses, requestBody: resolve(document, operation.requestBody), servers: own };
  return checked(endpoint, { ...operation, ...parts });
}

function checked<Value>(schema: z.ZodType<Value>, value: unknown, place?: string): Value {
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const { path, message } = parsed.error.issues[0]!;
  const where = [...(place ? [place] : []), ...path].join(".") || "its description";
  throw new BrokenPart(`${where} is malformed (${message.replace(/^Invalid (input|option): /, "")})`);
}

/** The first of a list of servers, with its variables at their defaults. It may be relative to the document. */
export function firstServer(servers: unknown): string | undefined {
  const first = server.safeParse(Array.isArray(servers) ? servers[0] : undefined).data;
  return first?.url.replace(/\{([^{}]*)\}/g, (whole, name: string) => first.variables?.[name]?.default ?? whole);
}
