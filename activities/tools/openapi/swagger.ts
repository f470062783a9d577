// Swagger 2 in the terms of OpenAPI 3.
import { isJsonObject, type Json, type JsonObject } from "../../../core/json.ts";

const FORM = "application/x-www-form-urlencoded";
const MULTIPART = "multipart/form-data";
const DELIMITED: Record<string, string> = { ssv: "spaceDelimited", tsv: "tabDelimited", pipes: "pipeDelimited" };

function styleOf({ type, collectionFormat }: JsonObject): JsonObject {
  if (type !== "array") return {};
  const style = DELIMITED[String(collectionFormat)];
  return { explode: collectionFormat === "multi", ...(style && { style }) };
}

/** Outside a body, a parameter is its own schema. */
function schemaOf({ required: _, ...parameter }: JsonObject): Json {
  return parameter.schema ?? parameter;
}

function contentOf(types: string[], media: JsonObject): JsonObject {
  return Object.fromEntries((types.length > 0 ? types : ["application/json"]).map((type) => [type, media]));
}

function bodyOf(parameters: JsonObject[], consumes: string[]): JsonObject | undefined {
  const body = parameters.find((parameter) => parameter.in === "body");
  if (body) return { ...body, content: contentOf(consumes, { schema: body.schema ?? {} }) };
  const fields = parameters.filter((parameter) => parameter.in === "formData");
  if (fields.length === 0) return undefined;
  const byName = (make: (field: JsonObject) => Json): JsonObject =>
    Object.fromEntries(fields.map((field) => [String(field.name), make(field)]));
  const required = fields.filter((field) => field.required === true).map((field) => String(field.name));
  const hasFiles = fields.some(({ type }) => type === "file");
  const type = hasFiles || (consumes.includes(MULTIPART) && !consumes.includes(FORM)) ? MULTIPART : FORM;
  const schema = { type: "object", properties: byName(schemaOf), required };
  return { required: required.length > 0, content: { [type]: { schema, encoding: byName(styleOf) } } };
}

export function fromSwagger(
  root: JsonObject,
  operation: JsonObject,
  parameters: JsonObject[],
  responses: Json[],
): object {
  const typesOf = (key: string): string[] => [operation[key] ?? root[key] ?? []].flat().map(String);
  return {
    parameters: parameters
      .filter((parameter) => parameter.in !== "body" && parameter.in !== "formData")
      .map((parameter) => ({ ...parameter, schema: schemaOf(parameter), ...styleOf(parameter) })),
    requestBody: bodyOf(parameters, typesOf("consumes")),
    responses: responses.map((response) =>
      isJsonObject(response) && response.schema
        ? { content: contentOf(typesOf("produces"), { schema: response.schema }) }
        : {},
    ),
  };
}

/** As the URL of an OpenAPI 3 server, which may be relative to the document. */
export function swaggerServer({ schemes, host, basePath }: JsonObject): string {
  const path = typeof basePath === "string" ? basePath : "/";
  if (typeof host !== "string") return path;
  const isPlain = Array.isArray(schemes) && schemes.includes("http") && !schemes.includes("https");
  return `${isPlain ? "http" : "https"}://${host}${path}`;
}
