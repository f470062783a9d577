import type { RequestInit as UndiciInit } from "undici";
import type { Environment } from "../paths.ts";
import { proxySettings } from "./proxy.ts";

/** `fetch`, through the proxy that `env` names. Without one it loads nothing, so that commands start quickly. */
export async function fetchVia(env: Environment, url: string | URL, init: RequestInit): Promise<Response> {
  if (Object.keys(proxySettings(env)).length === 0) return fetch(url, init);
  const [undici, { poolFor }] = await Promise.all([import("undici"), import("./pool.ts")]);
  const response = await undici.fetch(url, { ...(init as UndiciInit), dispatcher: poolFor(env) });
  // Libraries test for the global class.
  const { body, status, statusText, headers } = response;
  return new Response(body as ReadableStream | null, { status, statusText, headers: [...headers] });
}
