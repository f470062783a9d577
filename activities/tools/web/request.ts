import { validateHeaderName, validateHeaderValue } from "node:http";
import { z } from "zod";
import { basicAuthOf } from "../../../core/host/network/basic-auth.ts";
import type { Json } from "../../../core/json.ts";
import type { Conduct } from "../../engine/conduct.ts";
import { oneLine } from "../../../core/text.ts";
import { type Inspection, ToolError } from "../../engine/tool.ts";
import type { HttpRequest } from "./exchange.ts";

const METHODS = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];

export const requestBody: z.ZodType<unknown> = z.unknown().describe("Text as it is; any other value as JSON");

export function isSafe(method: string): boolean {
  return method === "GET" || method === "HEAD";
}

export function parseUrl(text: string, base?: string): URL {
  const url = URL.canParse(text, base) ? new URL(text, base) : undefined;
  // URLs let `*` into a host, where the rule that "always" adds would read it as a wildcard.
  if (url && /^https?:$/.test(url.protocol) && !url.host.includes("*")) return url;
  throw new ToolError(
    `${JSON.stringify(oneLine(text))} is not a web address. Give one that starts with https:// or http://.`,
  );
}

function parseMethod(text = "GET"): string {
  const method = text.toUpperCase();
  if (METHODS.includes(method)) return method;
  throw new ToolError(`${JSON.stringify(oneLine(text))} is not a supported method. Use one of ${METHODS.join(", ")}.`);
}

export function inspectRequest(
  url: URL,
  method: string | undefined,
  own = false,
): Required<Pick<Inspection, "subjects" | "effects" | "recovery">> {
  const safe = isSafe(parseMethod(method));
  return {
    subjects: [{ kind: "host", host: url.host, ...(own && { own }) }],
    effects: safe ? ["network"] : ["network", "write"],
    recovery: safe ? "repeat" : "unknown",
  };
}

export function conductOfRequest({ host }: URL, method: string | undefined): Conduct {
  const isRead = isSafe(parseMethod(method));
  function judge(value: Json): ReturnType<NonNullable<Conduct["judge"]>> {
    const { status } = value as { status: number };
    // To a read, "not there" is an answer like any other.
    if (status < 400 || (isRead && (status === 404 || status === 410))) return undefined;
    return { state: status < 500 ? "failed" : "uncertain", cause: `status ${status}` };
  }
  return { kind: isRead ? "remote-read" : "harmful", host, judge };
}

export function summarizeRequest(target: string, method = "GET"): string {
  return `${method.toUpperCase()} ${target}`;
}

/** What a person sees before approving: the request line and all that is sent with it. */
export function previewRequest(
  target: string,
  { method, ...rest }: { method?: string; body?: unknown; headers?: Record<string, string> },
): string {
  const headers = Object.entries(rest.headers ?? {}).map(([name, value]) => `\n${name}: ${value}`);
  const body = bodyText(rest.body);
  return summarizeRequest(target, method) + headers.join("") + (body === undefined ? "" : `\n\n${body}`);
}

function bodyText(body: unknown): string | undefined {
  return typeof body === "string" ? body : body === undefined || body === null ? undefined : JSON.stringify(body);
}

export function buildRequest(
  address: URL,
  args: { method?: string; headers?: Record<string, string>; body?: unknown },
  idempotencyKey?: string,
): HttpRequest {
  const method = parseMethod(args.method);
  const body = bodyText(args.body);
  if (isSafe(method) && body)
    throw new ToolError(`A ${method} request has no body. Use POST, or put the data in the URL.`);

  const url = new URL(address);
  const headers: Record<string, string> = { "user-agent": "perdure" };
  if (!isSafe(method) && idempotencyKey) headers["idempotency-key"] = idempotencyKey;
  if (body !== undefined && typeof args.body !== "string") headers["content-type"] = "application/json";
  const credentials = basicAuthOf(url);
  if (credentials) {
    headers.authorization = credentials;
    url.username = url.password = "";
  }
  for (const [name, value] of Object.entries(args.headers ?? {})) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      // The value stays out of the message, since it may be a secret.
      throw new ToolError(
        `The header ${JSON.stringify(oneLine(name))} has a character that HTTP forbids. Remove or encode it.`,
      );
    }
    // A wrong length would leave the server waiting, and the right one is always sent.
    if (name.toLowerCase() !== "content-length") headers[name.toLowerCase()] = value;
  }
  return { url, method, headers, ...(isSafe(method) ? {} : { body }) };
}
