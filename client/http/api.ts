import { isUtf8 } from "node:buffer";
import { buffer } from "node:stream/consumers";
import type { Context, Hono } from "hono";
import type { z } from "zod";
import { toDotPath } from "zod/v4/core";
import { messageOf } from "../../core/errors.ts";
import { decode } from "../../core/host/files/encoding.ts";
import { parseJson } from "../../core/json.ts";
import { oneLine } from "../../core/text.ts";
import { limitedBody } from "./body.ts";
import { HttpError } from "./errors.ts";
import type { UserLimits } from "./rate-limit.ts";
import { type Access, owns, requireRole, type Served, sessionFor } from "./reach.ts";
import type { Caller, SignIn } from "./sign-in.ts";

/** Room for the largest audio attachment, in base64. */
const MAX_BODY_MEGABYTES = 25;
const MAX_DEPTH = 200;
const MAX_PROBLEMS = 5;

/** One declaration checks a route's input and describes it in the OpenAPI document. */
export interface Route<Body = unknown, Query = unknown, Headers = unknown> {
  /** The `operationId`. */
  name: string;
  method: "get" | "post" | "put" | "delete";
  /** With parameters as `:id`, or as `:path{.+}` for one that may hold slashes. */
  path: string;
  summary: string;
  /** Default: `operator`, so a route is closed to users until it says otherwise. */
  access?: Access;
  body?: z.ZodType<Body>;
  query?: z.ZodType<Query>;
  /** By their names in lower case. */
  headers?: z.ZodType<Headers>;
  /** The JSON that it answers with. */
  returns?: z.ZodType;
  /** What its server-sent events are, if it can answer with them. */
  streams?: string;
  /** Its body or its answer is a file's bytes, and no JSON. The handler reads such a body, with `limitedBody`. */
  bytes?: "body" | "answer";
}

interface Admission {
  caller: Caller;
  /** The session in the path, which the caller may reach. Empty if the path names none. */
  sessionId: string;
  /** False if the caller reaches that session only as an approver. */
  isOwner: boolean;
}

interface Gate {
  served: Served;
  signIn: SignIn;
  limits: UserLimits;
  basePath: string;
}

/** For a public route. No user can have this name. */
const NOBODY: Admission = { caller: { user: "", isApprover: false }, sessionId: "", isOwner: false };

interface RouteInput<Body, Query, Headers> extends Admission {
  body: Body;
  query: Query;
  headers: Headers;
  params: Record<string, string>;
  /** Aborts when the connection ends. */
  signal: AbortSignal;
  http: Context;
}

export class Api {
  readonly routes: Route[] = [];
  readonly #app: Hono;
  readonly #gate: Gate;

  constructor(app: Hono, gate: Gate) {
    this.#app = app;
    this.#gate = gate;
  }

  /** Adds a route behind its `access`. `handle` returns a value to send as JSON, or a `Response`. */
  route<Body, Query, Headers>(
    route: Route<Body, Query, Headers>,
    handle: (input: RouteInput<Body, Query, Headers>) => unknown,
  ): void {
    const { access = "operator", path } = route;
    if ((access === "owner" || access === "reviewer") && !namesSession(path))
      throw new Error(`The route ${path} names no session, so it has no owner.`);
    this.routes.push(route);

    const answer = async (http: Context, admission: Admission): Promise<Response> => {
      const { req } = http;
      const value = await handle({
        ...admission,
        body: check(route.body, route.body && readBody(await buffer(limitedBody(req.raw, MAX_BODY_MEGABYTES))), "body"),
        query: check(route.query, req.query(), "query"),
        headers: check(route.headers, req.header(), "headers"),
        params: req.param(),
        signal: req.raw.signal,
        http,
      });
      return value instanceof Response ? value : http.json(value as object);
    };
    this.#app.on(route.method, path, async (http) => {
      http.header("Cache-Control", "no-store");
      if (access === "public") return answer(http, NOBODY);
      const caller = await this.#gate.signIn(http.req.raw);
      return this.#counted(http, caller, async () => answer(http, await this.#admit(http, caller, path, access)));
    });
  }

  /** The error for a request that no route took. Nothing is told about what exists to someone who is not signed in. */
  async refuse(http: Context): Promise<HttpError> {
    const { signIn, basePath } = this.#gate;
    await signIn(http.req.raw);
    const fits = ({ path }: Route): boolean =>
      new RegExp(`^${basePath}${path.replace(/:\w+\{\.\+\}/, ".+").replace(/:\w+/g, "[^/]+")}$`).test(http.req.path);
    const methods = this.routes.filter(fits).map(({ method }) => method.toUpperCase());
    const path = oneLine(http.req.path);
    if (methods.length === 0) return new HttpError(404, `There is no route ${path}. See ${basePath}/openapi.json.`);
    http.header("Allow", methods.join(", "));
    return new HttpError(405, `${path} does not take ${http.req.method}. Use ${methods.join(" or ")}.`);
  }

  /** The session comes before the role, or a 403 would show that another's session exists. */
  async #admit(http: Context, caller: Caller, path: string, access: Access): Promise<Admission> {
    const { served } = this.#gate;
    const session = namesSession(path)
      ? await sessionFor(served, caller, http.req.param("id") ?? "", access)
      : undefined;
    requireRole(caller, access);
    return {
      caller,
      sessionId: session?.sessionId ?? "",
      isOwner: session !== undefined && owns(served, caller, session),
    };
  }

  /** A user's request counts as open until its answer is ready, or its stream has ended. */
  async #counted({ req }: Context, { user }: Caller, answer: () => Promise<Response>): Promise<Response> {
    if (user === undefined) return answer();
    const leave = this.#gate.limits.enter(user);
    let ended: Promise<unknown> = Promise.resolve();
    try {
      const response = await answer();
      const isStream = req.method !== "HEAD" && response.headers.get("content-type") === "text/event-stream";
      if (!isStream || !response.body) return response;
      const { readable, writable } = new TransformStream();
      ended = response.body.pipeTo(writable, { signal: req.raw.signal, preventAbort: true });
      return new Response(readable, response);
    } finally {
      void ended.then(leave, leave);
    }
  }
}

function namesSession(path: string): boolean {
  return /^\/sessions\/:id(\/|$)/.test(path);
}

/** Whatever the Content-Type says, since `curl -d` calls everything a form. */
function readBody(bytes: Buffer): unknown {
  if (!isUtf8(bytes)) throw new HttpError(400, "The body is not valid UTF-8, as JSON must be. Send it in UTF-8.");
  let value: unknown;
  try {
    value = parseJson(decode(bytes, "utf-8").trim() || "{}");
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
    .map(({ path, message }) => oneLine(path.length > 0 ? `${toDotPath(path)}: ${message}` : message, 300));
  throw new HttpError(400, `Correct the ${part}. ${problems.join("; ")}`);
}
