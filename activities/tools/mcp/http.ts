import {
  type FetchLike,
  isJSONRPCRequest,
  type JSONRPCMessage,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { fetch, type RequestInit } from "undici";
import { withLogin } from "../../../core/host/mcp/oauth.ts";
import { endpointOf, type ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { rewriteLines } from "../../../core/host/network/lines.ts";
import { poolFor } from "../../../core/host/network/pool.ts";
import { retryAfterOf } from "../../../core/host/network/retry-after.ts";
import { quoteLongIntegers } from "../../../core/json.ts";
import { unmarkNumbers } from "../../../sandbox/long-integers.ts";
import { readMessages } from "./wire.ts";

/** The `data` of the error that stands in for an answer that never came. */
export const STREAM_ENDED = "perdure/stream-ended";

// A response stays silent for as long as a person takes to answer, and by default fetch gives up after five minutes.
const PATIENT = { headersTimeout: 0, bodyTimeout: 0 };

/** The SDK leaves a request waiting for its timeout when its stream ends with no answer. This fails it at once. */
class WatchedTransport extends StreamableHTTPClientTransport {
  override send(message: JSONRPCMessage, options?: Parameters<Transport["send"]>[1]): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options);
    const error = { code: -32603, message: "the connection closed", data: STREAM_ENDED };
    // After a real answer, the client drops this second one.
    const onRequestStreamEnd = (): void => this.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
    return super.send(message, { ...options, onRequestStreamEnd });
  }
}

/** A session of the 2025 revisions, which another connection can take up again. */
export type HttpSession = { id: string; protocolVersion: string };

function correctEventLine(line: string): string {
  // The older transport also sends an address as data.
  const data = /^data:\s*([[{"\d-].*)/s.exec(line)?.[1];
  if (data === undefined) return line;
  const messages = readMessages(data);
  // A message that spans lines keeps its digits, and is otherwise left as it is.
  if (!messages?.length) return `data: ${quoteLongIntegers(data)}`;
  return messages.map((message) => `data: ${JSON.stringify(message)}`).join("\n\n");
}

/** The response with its messages corrected. Whatever is not a stream of events is read as JSON, whatever its type says. */
async function correctResponse(response: Response, request: string | undefined): Promise<Response> {
  if (response.status !== 200) return response;
  if (/^text\/event-stream/i.test(response.headers.get("content-type") ?? "")) {
    return rewriteLines(response, correctEventLine);
  }
  if (request === undefined) return response;
  const [text, headers] = [await response.text(), new Headers([...response.headers])];
  // An error that names no request can only be about this one.
  const messages = readMessages(text)?.map((message) =>
    message.error && message.id === undefined ? { ...message, id: JSON.parse(request).id } : message,
  );
  if (messages?.length) headers.set("content-type", "application/json");
  return new Response(messages?.length ? JSON.stringify(messages) : text, { headers });
}

export function httpTransport(
  server: ResolvedServer,
  home: string,
  type: "http" | "sse",
  session?: HttpSession,
): Transport {
  const { url, headers } = endpointOf(server);
  const dispatcher = poolFor(server.env, PATIENT);
  const send: FetchLike = async (address, init) => {
    const body = typeof init?.body === "string" ? unmarkNumbers(init.body) : undefined;
    // Revision 2026-07-28 repeats some arguments in headers.
    const headers = [...new Headers(init?.headers)].map(([name, value]) => [name, unmarkNumbers(value)]);
    const response = await fetch(address, { ...(init as RequestInit), body, headers, dispatcher });
    const retryAfterMs = response.status === 429 && body !== undefined ? retryAfterOf(response.headers) : undefined;
    if (retryAfterMs) {
      // The SDK's own error for this leaves the headers out.
      const data = { status: 429, text: await response.text(), retryAfterMs };
      throw new SdkHttpError(SdkErrorCode.ClientHttpNotImplemented, "Too many requests", data);
    }
    return correctResponse(response as unknown as Response, body);
  };
  const options = {
    requestInit: { headers },
    fetch: headers.authorization ? send : withLogin(server, home, send),
  };
  if (type === "sse") return new SSEClientTransport(url, options);
  return new WatchedTransport(url, { ...options, sessionId: session?.id, protocolVersion: session?.protocolVersion });
}
