import { z } from "zod";
import type { Route } from "./api.ts";
import { errorReply } from "./replies.ts";

type Schema = z.core.JSONSchema.BaseSchema;

const BYTES = { "application/octet-stream": { schema: { type: "string", format: "binary" } } };

export function openApiDocument(routes: readonly Route[], version: string, basePath: string): object {
  const schemas: Record<string, unknown> = {};

  /** Named parts move to `components`, where generators of clients look for types. */
  const convert = (schema: z.ZodType, io: "input" | "output"): Schema => {
    const text = JSON.stringify(z.toJSONSchema(z.object({ schema }), { io, unrepresentable: "any" }));
    const { $defs, properties } = JSON.parse(text.replaceAll('"#/$defs/', '"#/components/schemas/')) as Schema;
    Object.assign(schemas, $defs);
    return properties?.schema as Schema;
  };
  const json = (schema: z.ZodType, io: "input" | "output"): object => ({
    "application/json": { schema: convert(schema, io) },
  });
  const parameters = (place: string, fields: z.ZodType | undefined): object[] => {
    const { properties = {}, required = [] } = fields ? convert(fields, "input") : {};
    return Object.entries(properties).map(([name, schema]) => ({
      name,
      in: place,
      required: required.includes(name),
      schema,
    }));
  };

  const paths: Record<string, Record<string, object>> = {};
  for (const route of routes) {
    const { name, method, summary, access = "operator", body, query, headers, returns, streams, bytes } = route;
    const path = route.path.replace("{.+}", "");
    const inPath = z.object(Object.fromEntries([...path.matchAll(/:(\w+)/g)].map(([, part]) => [part, z.string()])));
    const content = {
      ...(returns && json(returns, "output")),
      ...(streams && { "text/event-stream": { schema: { type: "string", description: streams } } }),
      ...(bytes === "answer" && BYTES),
    };
    (paths[path.replace(/:(\w+)/g, "{$1}")] ??= {})[method] = {
      operationId: name,
      summary,
      "x-access": access,
      parameters: [...parameters("path", inPath), ...parameters("query", query), ...parameters("header", headers)],
      ...(body && { requestBody: { required: !body.safeParse({}).success, content: json(body, "input") } }),
      ...(bytes === "body" && { requestBody: { required: true, content: BYTES } }),
      responses: {
        200: { description: "Done.", content },
        default: { description: "Refused or failed.", content: json(errorReply, "output") },
      },
      ...(access === "public" && { security: [] }),
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Perdure", version },
    ...(basePath && { servers: [{ url: basePath }] }),
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
