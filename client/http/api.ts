import { isUtf8 } from "node:buffer";
import type { Context, Hono } from "hono";
import { bodyLimit } from "hono/body-limit";
import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import { decode } from "../../core/host/files/encoding.ts";
import { parseJson } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { checkToken } from "./access.ts";
import { HttpError } from "./errors.ts";

/** Room for the largest audio attachment, in base64. */
const MAX_BODY_MEGABYTES = 25;
const MAX_DEPTH = 200;
const MAX_PROBLEMS = 5;

/** One declaration checks a route's input and describes it in the OpenAPI document. */
export interface Route<Body = unknown, Query = unknown, Headers = unknown> {
  /** The `operationId`. */
  name: string;
  method: "get" | "post" | "delete";
  /** With parameters as `:id`. */
  path: string;
  summary: string;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  /** By their names in lower case. */
  headers?: z.ZodType<Headers>;
  /** The JSON that it answers with. */
  returns?: z.ZodType;
  /** What its server-sent events are, if it can answer with them. */
  streams?: string;
  /** Needs no token. */
  open?: true;
}

interface RouteInput<Body, Query, Headers> {
  body: Body;
  query: Query;
  headers: Headers;
  params: Record<string, string>;
  /** Aborts when the connection ends. */
  signal: AbortSignal;
  http: Context;
}

const limitBody = bodyLimit({
  maxSize: MAX_BODY_MEGABYTES * 1e6,
  onError(): never {
    throw new HttpError(413, `The body is larger than the limit of ${MAX_BODY_MEGABYTES} MB. Send less at a time.`);
  },
});

export class Api {
  readonly routes: Route[] = [];
  readonly #app: Hono;
  readonly #token: string;

  constructor(app: Hono, token: string) {
    this.#app = app;
    this.#token = token;
  }

  /** Adds a route behind the token. `handle` returns a value to send as JSON, or a `Response`. */
  route<Body, Query, Headers>(
    route: Route<Body, Query, Headers>,
    handle: (input: RouteInput<Body, Query, Headers>) => unknown,
  ): void {
    this.routes.push(route);
    this.#app.on(
      route.method,
      route.path,
      (http, next) => {
        if (!route.open) checkToken(http.req.header("authorization"), this.#token);
        http.header("Cache-Control", "no-store");
        return limitBody(http, next);
      },
      async (http) => {
        const { req } = http;
        const answer = await handle({
          body: check(route.body, route.body && readBody(await req.arrayBuffer()), "body"),
          query: check(route.query, req.query(), "query"),
          headers: check(route.headers, req.header(), "headers"),
          params: req.param(),
          signal: req.raw.signal,
          http,
        });
        return answer instanceof Response ? answer : http.json(answer as object);
      },
    );
  }

  /** The error for a request that no route took. Without the token, nothing is told about what exists. */
  refuse(http: Context): HttpError {
    checkToken(http.req.header("authorization"), this.#token);
    const fits = ({ path }: Route): boolean => new RegExp(`^${path.replace(/:\w+/g, "[^/]+")}$`).test(http.req.path);
    const methods = this.routes.filter(fits).map(({ method }) => method.toUpperCase());
    const path = oneLine(http.req.path);
    if (methods.length === 0) return new HttpError(404, `There is no route ${path}. See /openapi.json.`);
    http.header("Allow", methods.join(", "));
    return new HttpError(405, `${path} does not take ${http.req.method}. Use ${methods.join(" or ")}.`);
  }
}

/** Whatever the Content-Type says, since `curl -d` calls everything a form. */
function readBody(bytes: ArrayBuffer): unknown {
  if (!isUtf8(bytes)) throw new HttpError(400, "The body is not valid UTF-8, as JSON must be. Send it in UTF-8.");
  let value: unknown;
  try {
    value = parseJson(decode(new Uint8Array(bytes), "utf-8").trim() || "{}");
  } catch (error) {
    throw new HttpError(400, `The body is not JSON: ${oneLine(messageOf(error), 200)}. Send a JSON object.`);
  }
  if (!nestsDeeper(value, MAX_DEPTH)) return value;
  throw new HttpError(400, `The body nests deeper than the limit of ${MAX_DEPTH} levels. Flatten it.`);
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => nestsDeeper(item, levels - 1));
}

function check<Value>(schema: z.ZodType<Value> | undefined, given: unknown, part: string): Value {
  if (!schema) return undefined as Value;
  const parsed = schema.safeParse(given);
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, MAX_PROBLEMS)
    .map(({ path, message }) => oneLine(path.length > 0 ? `${z.core.toDotPath(path)}: ${message}` : message, 300));
  throw new HttpError(400, `Correct the ${part}. ${problems.join("; ")}`);
}
