import { type Dispatcher, fetch as undiciFetch } from "undici";
import { poolFor } from "../../core/host/network/pool.ts";
import type { Environment } from "../../core/host/paths.ts";
import { UnusableResponse } from "./failures.ts";

/** A reasoning model, or a local one reading a long prompt, can be silent for minutes. */
export const SILENCE_LIMIT_MS: number = 15 * 60_000;

/** Idle connections outlast a typical script, so the next step needs no new handshake. */
const POOL = { keepAliveTimeout: 60_000, headersTimeout: SILENCE_LIMIT_MS, bodyTimeout: SILENCE_LIMIT_MS };

/** Calls `beforeSend` at the last moment before a request's first byte. If it throws, nothing is sent. */
function guarded(pool: Dispatcher, beforeSend: () => void): Dispatcher {
  return pool.compose((dispatch) => (options, handler): boolean => {
    const { onConnect } = handler;
    handler.onConnect = (abort): void => {
      beforeSend();
      onConnect?.call(handler, abort);
    };
    return dispatch(options, handler);
  });
}

/** A `fetch` that shares its connections with every other turn that has the same proxy settings. */
export function pooledFetch(env: Environment, beforeSend?: () => void): typeof fetch {
  const pool = poolFor(env, POOL);
  const dispatcher = beforeSend ? guarded(pool, beforeSend) : pool;
  const send: typeof undiciFetch = async (url, init) => {
    const response = await undiciFetch(url, { ...init, dispatcher });
    if (!response.ok || !response.headers.get("content-type")?.startsWith("text/html")) return response;
    await response.body?.cancel();
    throw new UnusableResponse("it answered with a web page. Check the base URL");
  };
  return send as unknown as typeof fetch;
}

/**
 * Gives an SDK's client the custom headers in `variable`, a `Name: value` pair on each line. They replace those that it
 * took from the worker's own environment, which may be secrets for another endpoint. No option turns that off.
 */
export function useOnlyHeaders(client: object, variable: string | undefined): void {
  const pairs = [...(variable ?? "").matchAll(/^[ \t]*([\w-]+)[ \t]*:(.*)$/gm)];
  const headers = Object.fromEntries(pairs.map(([, name, value = ""]) => [name, value.trim()]));
  Reflect.get(client, "_options").defaultHeaders = headers;
}
