import { z } from "zod";
import type { Route } from "./api.ts";
import { errorReply } from "./replies.ts";

type Schema = z.core.JSONSchema.BaseSchema;

export function openApiDocument(routes: readonly Route[], version: string): object {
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
  for (const { name, method, path, summary, body, query, headers, returns, streams, open } of routes) {
    const inPath = z.object(Object.fromEntries([...path.matchAll(/:(\w+)/g)].map(([, part]) => [part, z.string()])));
    const content = {
      ...(returns && json(returns, "output")),
      ...(streams && { "text/event-stream": { schema: { type: "string", description: streams } } }),
    };
    (paths[path.replace(/:(\w+)/g, "{$1}")] ??= {})[method] = {
      operationId: name,
      summary,
      parameters: [...parameters("path", inPath), ...parameters("query", query), ...parameters("header", headers)],
      ...(body && { requestBody: { required: !body.safeParse({}).success, content: json(body, "input") } }),
      responses: {
        200: { description: "Done.", content },
        default: { description: "Refused or failed.", content: json(errorReply, "output") },
      },
      ...(open && { security: [] }),
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Perdure", version },
    security: [{ token: [] }],
    paths,
    components: { schemas, securitySchemes: { token: { type: "http", scheme: "bearer" } } },
  };
}
