import { lookup as resolveName } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { codeOf, messageOf } from "../../../core/errors.ts";
import { ToolError, TransientError } from "../tool.ts";

export interface HttpRequest {
  url: URL;
  method: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string;
}

export interface HttpResponse {
  status: number;
  url: string;
  headers: Record<string, string>;
  bytes: Buffer;
  truncated: boolean;
}

interface ExchangeOptions {
  maxBytes: number;
  signal: AbortSignal;
  /** Why this address may not be connected to, if so. */
  refusal(address: string): string | undefined;
  /** From here on, the server may have acted. */
  onConnect(): void;
}

/** Faults that another attempt would meet again. */
const LASTING = /^(ENOTFOUND|ERR_(TLS|SSL)_|Z_|HPE_|UND_ERR_(INVALID_ARG|NOT_SUPPORTED))|CERT|SIGNATURE/;

export function isRedirect(status: number, headers: Record<string, string>): boolean {
  return [301, 302, 303, 307, 308].includes(status) && headers.location !== undefined;
}

/** One request and its response, on a connection of its own, so that each meets its own session's guard. */
export async function exchange(request: HttpRequest, options: ExchangeOptions): Promise<HttpResponse> {
  const { Agent, fetch } = await import("undici");
  const { url, method, headers, body } = request;
  const literal = url.hostname.replace(/^\[|\]$/g, "");
  const refusal = isIP(literal) ? options.refusal(literal) : undefined;
  if (refusal) throw new ToolError(refusal, "PRIVATE_ADDRESS");

  const dispatcher = new Agent({ connect: { lookup: guardedLookup(options) }, headersTimeout: 0, bodyTimeout: 0 });
  dispatcher.on("connect", options.onConnect);
  try {
    const response = await fetch(url, {
      method,
      headers,
      body,
      dispatcher,
      redirect: "manual",
      signal: options.signal,
    });
    const received = Object.fromEntries(
      [...response.headers.keys()].map((name) => [name, response.headers.get(name) ?? ""]),
    );
    const content = await readUpTo(isRedirect(response.status, received) ? null : response.body, options.maxBytes);
    return { status: response.status, url: url.href, headers: received, ...content };
  } finally {
    await dispatcher.destroy();
  }
}

/** The socket connects to the very addresses that were checked, so a name cannot change its answer in between. */
function guardedLookup({ refusal }: ExchangeOptions): LookupFunction {
  return (hostname, options, callback): void => {
    resolveName(hostname, { ...options, all: true }, (error, found): void => {
      if (error) return callback(error, []);
      const permitted = found.filter(({ address }) => refusal(address) === undefined);
      const [first] = permitted;
      if (!first) callback(new ToolError(refusal(found[0]?.address ?? "") ?? "", "PRIVATE_ADDRESS") as Error, []);
      else if (options.all) callback(null, permitted);
      else callback(null, first.address, first.family);
    });
  };
}

async function readUpTo(
  body: AsyncIterable<Uint8Array> | null,
  maxBytes: number,
): Promise<Pick<HttpResponse, "bytes" | "truncated">> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    size += chunk.length;
    if (size > maxBytes) break;
  }
  return { bytes: Buffer.concat(chunks, Math.min(size, maxBytes)), truncated: size > maxBytes };
}

/** What a failed exchange means for the call. `mayHaveActed`: a request with effects may have reached a server. */
export function explainFault(error: unknown, url: URL, mayHaveActed: boolean): Error {
  const cause: unknown = (Object(error) as { cause?: unknown }).cause ?? error;
  if (cause instanceof ToolError) return cause;
  const code = codeOf(cause);
  const message = `The request to ${url.host} failed: ${(messageOf(cause) || String(code)).trim()}.`;
  if (mayHaveActed) return new TransientError(message, { beforeEffect: false });
  if (code === undefined || LASTING.test(String(code)))
    return new ToolError(`${message} Check the URL and headers.`, code);
  return new TransientError(message, { beforeEffect: true });
}
