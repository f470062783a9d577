import { Buffer } from "buffer/index.js";
import { TextDecoder } from "./bytes.ts";
import { callFor } from "./functions.ts";
import { parseJson } from "./host.ts";
import { requireHonoured } from "./options.ts";
import type { AbortSignal } from "./timers.ts";
import { Headers, URLSearchParams } from "./url.ts";

type Fetched = { status: number; ok: boolean; url: string; headers: object; body: string; truncated: boolean };
type Init = { method?: string; headers?: object; body?: unknown; signal?: AbortSignal };

class Response {
  readonly status: number;
  readonly statusText: string;
  readonly ok: boolean;
  readonly url: string;
  readonly headers: Headers;
  readonly #fetched: Fetched;

  constructor(fetched: Fetched) {
    this.status = fetched.status;
    this.statusText = `HTTP ${fetched.status}`;
    this.ok = fetched.ok;
    this.url = fetched.url;
    this.headers = new Headers(fetched.headers);
    this.#fetched = fetched;
  }

  #body(): Uint8Array {
    if (!this.#fetched.truncated) return Buffer.from(this.#fetched.body, "base64");
    throw new RangeError("fetch: the body is too large. Write `await web_fetch({ url })` for its start.");
  }

  async bytes(): Promise<Uint8Array> {
    return this.#body();
  }

  async arrayBuffer(): Promise<ArrayBufferLike> {
    return this.#body().buffer;
  }

  async text(): Promise<string> {
    return new TextDecoder().decode(this.#body());
  }

  async json(): Promise<unknown> {
    return parseJson(new TextDecoder().decode(this.#body()));
  }
}

/** An abort ends the wait. The request itself is a call like any other, and runs to its end. */
export async function fetch(url: unknown, { method, body, signal, ...init }: Init = {}): Promise<Response> {
  // There is no cache, cookie jar or page, so the options for those have nothing to change, as in Node.
  requireHonoured("fetch", init, {
    headers: true,
    redirect: ["follow"],
    cache: true,
    credentials: true,
    keepalive: true,
    mode: true,
    priority: true,
  });
  signal?.throwIfAborted();
  const headers = new Headers(init.headers);
  if (body instanceof URLSearchParams) {
    if (!headers.has("content-type")) headers.set("content-type", "application/x-www-form-urlencoded;charset=UTF-8");
  } else if (typeof body === "object" && body !== null) {
    throw new TypeError("fetch: the body must be text. Write `body: JSON.stringify(value)`.");
  }
  const fetched = callFor<Fetched>("web_fetch", {
    url: String(url),
    method: method?.toUpperCase(),
    headers: [...headers].length > 0 ? Object.fromEntries(headers) : undefined,
    body: body?.toString(),
    format: "base64",
  });
  const aborted = new Promise<never>((_, reject) => signal?.addEventListener("abort", () => reject(signal.reason)));
  return new Response(await Promise.race([fetched, aborted]));
}
