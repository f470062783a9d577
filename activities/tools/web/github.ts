import { z } from "zod";
import type { Environment } from "../../../core/host/paths.ts";
import { isJsonObject, type Json, parseJson } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { BAD_RESULT, builtIn, type CallContext, type Tool, ToolError, TransientError } from "../../engine/tool.ts";
import { decodeBody } from "./body.ts";
import type { HttpRequest, HttpResponse } from "./exchange.ts";
import {
  buildRequest,
  conductOfRequest,
  inspectRequest,
  parseUrl,
  previewRequest,
  requestBody,
  summarizeRequest,
} from "./request.ts";
import { send } from "./send.ts";

const MAX_MEGABYTES = 50;
const PAGE_TIMEOUT_MS = 30_000;
const LONGEST_WAIT_SECONDS = 60;

export function githubToken(env: Environment): string | undefined {
  return env.GITHUB_TOKEN?.trim() || env.GH_TOKEN?.trim() || undefined;
}

export const githubApi: Tool = builtIn({
  name: "github_api",
  description: "Call GitHub's API as the user. An error status throws, with the status as its code.",
  input: z.strictObject({
    endpoint: z.string().describe("Such as /repos/OWNER/REPO/issues?per_page=100"),
    method: z.string().optional(),
    body: requestBody.optional(),
    max_pages: z.int().min(1).max(100).optional().describe("Pages to join, default 1"),
  }),
  output: z.object({
    status: z.int(),
    data: z.any(),
    next: z.string().nullable().describe("The endpoint of the next page"),
    rate_limit_remaining: z.int().nullable(),
  }),
  effects: ["network"],
  recovery: "unknown",
  timeoutMs: 0,
  inspect: ({ endpoint, method }, { env }) => inspectRequest(urlOf(endpoint, env), method),
  conduct: ({ endpoint, method }, { env }) => conductOfRequest(urlOf(endpoint, env), method),
  summarize: ({ endpoint, method }) => summarizeRequest(endpoint, method),
  preview: (args) => previewRequest(args.endpoint, args),
  async run({ endpoint, method, body, max_pages = 1 }, call) {
    const headers = {
      accept: "application/vnd.github+json",
      authorization: `Bearer ${githubToken(call.env)}`,
      "content-type": "application/json",
      "x-github-api-version": "2022-11-28",
    };
    let request = buildRequest(urlOf(endpoint, call.env), { method, body, headers }, call.callId);
    let bytesLeft = MAX_MEGABYTES * 1_000_000;
    let data: Json = null;
    for (let page = 1; ; page++) {
      const response = await fetchPage(request, bytesLeft, call);
      bytesLeft -= response.bytes.length;
      data = joinPages(data, dataOf(response));
      const next = /<([^<>]+)>;\s*rel="next"/.exec(response.headers.link ?? "")?.[1] ?? null;
      if (next === null || page === max_pages || request.method !== "GET") {
        const remaining = Number.parseInt(response.headers["x-ratelimit-remaining"] ?? "");
        return {
          status: response.status,
          data,
          next,
          rate_limit_remaining: Number.isNaN(remaining) ? null : remaining,
        };
      }
      request = { ...request, url: urlOf(next, call.env) };
    }
  },
});

/** The token goes with every request, so no endpoint may lead to another server. */
function urlOf(endpoint: string, env: Environment): URL {
  const base = parseUrl(env.GITHUB_API_URL?.trim() || "https://api.github.com");
  const path = endpoint.trim().replace(/^\/+/, "");
  // GitHub Enterprise serves REST under /api/v3, and GraphQL beside it.
  const root = base.href.replace(path === "graphql" ? /(\/v3)?\/*$/ : /\/*$/, "");
  const url = parseUrl(/^https?:\/\//i.test(path) ? path : `${root}/${path}`);
  if (url.origin === base.origin) return url;
  throw new ToolError(
    `${url.origin} is not GitHub's API at ${base.origin}. Give a path such as /user, or use web_fetch.`,
  );
}

async function fetchPage(request: HttpRequest, maxBytes: number, call: CallContext): Promise<HttpResponse> {
  const options = { tool: "github_api", maxBytes, timeoutMs: PAGE_TIMEOUT_MS, configuredOrigin: request.url.origin };
  const response = await send(request, call, options);
  if (response.status >= 400) throw refusalOf(response);
  if (response.truncated)
    throw new ToolError(`GitHub's answer is larger than ${MAX_MEGABYTES} MB. Ask for less at a time.`, BAD_RESULT);
  return response;
}

function refusalOf(response: HttpResponse): Error {
  const { status, headers } = response;
  const data = dataOf(response);
  const details = isJsonObject(data) ? [data.message, data.errors && JSON.stringify(data.errors)] : [data];
  const message = `GitHub answered ${status}: ${oneLine(details.filter(Boolean).join(" "), 600) || "no reason given"}`;
  if (status >= 500) return new TransientError(message, { beforeEffect: false });

  const isUsedUp = headers["x-ratelimit-remaining"] === "0";
  if (status === 429 || (status === 403 && (isUsedUp || "retry-after" in headers || /rate limit/i.test(message)))) {
    const untilReset = isUsedUp ? Number(headers["x-ratelimit-reset"]) - Date.now() / 1000 : NaN;
    const told = [Number(headers["retry-after"]), untilReset].find(Number.isFinite);
    const seconds = Math.max(1, Math.ceil(told ?? LONGEST_WAIT_SECONDS));
    const advice = `${message} (The rate limit ends in ${seconds} s: sleep, then call again.)`;
    if (seconds > LONGEST_WAIT_SECONDS) return new ToolError(advice, status);
    return new TransientError(advice, { beforeEffect: true, retryAfterMs: seconds * 1000 });
  }
  return new ToolError(status === 401 ? `${message} (The user must renew GITHUB_TOKEN or GH_TOKEN.)` : message, status);
}

function dataOf(response: HttpResponse): Json {
  const text = decodeBody(response);
  try {
    return /json/.test(response.headers["content-type"] ?? "") ? parseJson(text) : text || null;
  } catch {
    return text || null;
  }
}

/** A page is a list, or an object around lists, as a search's is. */
function joinPages(earlier: Json, later: Json): Json {
  if (Array.isArray(earlier) && Array.isArray(later)) return [...earlier, ...later];
  if (!isJsonObject(earlier) || !isJsonObject(later)) return later;
  const lists = Object.entries(later).filter(([, value]) => Array.isArray(value));
  return { ...earlier, ...Object.fromEntries(lists.map(([key, list]) => [key, joinPages(earlier[key] ?? [], list)])) };
}
