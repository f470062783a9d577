import {
  type FetchLike,
  isJSONRPCRequest,
  type JSONRPCMessage,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { fetch, type RequestInit } from "undici";
import { loginFile, withLogin } from "../../../core/host/mcp/oauth.ts";
import { endpointOf, type ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { poolFor } from "../../../core/host/network/pool.ts";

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

export function httpTransport(server: ResolvedServer, home: string, type: "http" | "sse"): Transport {
  const { url, headers } = endpointOf(server);
  const dispatcher = poolFor(server.env, PATIENT);
  const patientFetch: FetchLike = (address, init) =>
    fetch(address, { ...(init as RequestInit), dispatcher }) as unknown as Promise<Response>;
  const options = {
    requestInit: { headers },
    fetch: headers.authorization ? patientFetch : withLogin(loginFile(home, url), server.env, patientFetch),
  };
  return type === "sse" ? new SSEClientTransport(url, options) : new WatchedTransport(url, options);
}
