import { lookup as resolveName } from "node:dns";
import { isIP, type LookupFunction } from "node:net";
import { codeOf, messageOf } from "../../../core/errors.ts";
import { hostNameOf } from "../../../core/host/network/proxy.ts";
import type { Environment } from "../../../core/host/paths.ts";
import { ToolError, TransientError } from "../../engine/tool.ts";

export interface HttpRequest {
  url: URL;
  method: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body?: string | Buffer;
}

export interface HttpResponse {
  status: number;
  url: string;
  headers: Record<string, string>;
  bytes: Buffer;
  truncated: boolean;
}

/** Why an address may not be connected to, if so. */
type Refusal = (address: string) => string | undefined;

interface ExchangeOptions {
  env: Environment;
  maxBytes: number;
  signal: AbortSignal;
  /** Left out for a host that may be at any address. */
  refusal?: Refusal;
  /** From here on, the server may have acted. */
  onConnect(): void;
}

/** Faults that another attempt would meet again. */
const LASTING = /^(ENOTFOUND|PROXY_REFUSED|ERR_(TLS|SSL)_|Z_|HPE_|UND_ERR_(INVALID_ARG|NOT_SUPPORTED))|CERT|SIGNATURE/;

export function isRedirect(status: number, headers: Record<string, string>): boolean {
  return [301, 302, 303, 307, 308].includes(status) && headers.location !== undefined;
}

/** One request and its response, on a connection of its own, so that each meets its own session's guard. */
export async function exchange(request: HttpRequest, options: ExchangeOptions): Promise<HttpResponse> {
  const [{ Agent, fetch }, { connectorFor }] = await Promise.all([
    import("undici"),
    import("../../../core/host/network/connector.ts"),
  ]);
  const { url, method, headers, body } = request;
  const { env, refusal } = options;
  const reason = isIP(hostNameOf(url)) ? refusal?.(hostNameOf(url)) : undefined;
  if (reason) throw new ToolError(reason, "PRIVATE_ADDRESS");

  const connect = connectorFor(env, refusal && guardedLookup(refusal));
  const dispatcher = new Agent({ connect, headersTimeout: 0, bodyTimeout: 0 });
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
function guardedLookup(refusal: Refusal): LookupFunction {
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

/**
 * What a failed exchange means for the call. `mayHaveActed`: a request with effects may have reached a server.
 * `byName`: the rule that would have the proxy told the host's name, if it was to be told an address.
 */
export function explainFault(error: unknown, url: URL, mayHaveActed: boolean, byName?: string): Error {
  const cause: unknown = (Object(error) as { cause?: unknown }).cause ?? error;
  if (cause instanceof ToolError) return cause;
  const code = codeOf(cause);
  const message = `The request to ${url.host} failed: ${(messageOf(cause) || String(code)).trim()}.`;
  if (mayHaveActed) return new TransientError(message, { beforeEffect: false });
  if (byName && /^(ENOTFOUND|EAI_AGAIN|PROXY_REFUSED)$/.test(String(code)))
    return new ToolError(
      `${message} To let the proxy look the name up, the user must add ${byName} to policy.allow.`,
      code,
    );
  if (code === undefined || LASTING.test(String(code)))
    return new ToolError(`${message} Check the URL and headers.`, code);
  return new TransientError(message, { beforeEffect: true });
}
