// MCP over HTTP. A client of the 2025 revisions has a connection, which this process remembers, since elicitation and
// cancellation arrive in requests of their own. Revision 2026-07-28 has none, so its caller has a standing session.
import { randomUUID } from "node:crypto";
import {
  CLIENT_INFO_META_KEY,
  createMcpHandler,
  isInitializeRequest,
  isLegacyRequest,
  isSpecType,
  type ServerContext,
  WebStandardStreamableHTTPServerTransport as Transport,
} from "@modelcontextprotocol/server";
import { LRUCache } from "lru-cache";
import { z } from "zod";
import type { McpCaller } from "./caller.ts";
import { Connection } from "./connection.ts";
import { createMcpServer } from "./server.ts";

const MAX_CONNECTIONS = 2000;
const MAX_CONNECTIONS_OF_ONE = 50;
const IDLE_MS = 24 * 60 * 60_000;

interface McpRequest {
  request: Request;
  body: unknown;
  caller: McpCaller;
  /** The session that the address names. */
  session: string | undefined;
}

const namesItsClient = z.object({
  params: z.object({ _meta: z.object({ [CLIENT_INFO_META_KEY]: z.object({ name: z.string() }) }) }),
});

/** A session keeps the settings and the context that it began with, so a change to either leads to a new one. */
async function standingSession({ caller, body }: McpRequest): Promise<string> {
  const host = await caller.hostOptions();
  const { settings } = await caller.perdure.outlook(host);
  const client = namesItsClient.safeParse(body).data?.params._meta[CLIENT_INFO_META_KEY].name;
  return JSON.stringify([client, settings, host.context]);
}

async function serveAlone(mcp: McpRequest): Promise<Response> {
  const { request, body, caller, session } = mcp;
  const connection = new Connection(session ?? (await standingSession(mcp)));
  const handler = createMcpHandler(() => createMcpServer({ caller, connection, cancelsByClosing: true }), {
    legacy: "reject",
  });
  return handler.fetch(request, { parsedBody: body });
}

function refusal(status: number, message: string): Response {
  return Response.json({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }, { status });
}

const callerOf = ({ http }: ServerContext): McpCaller => http?.authInfo?.extra?.caller as McpCaller;

export class McpEndpoint {
  readonly #connections = new LRUCache<string, { owner: string; transport: Transport }>({
    max: MAX_CONNECTIONS,
    ttl: IDLE_MS,
    updateAgeOnGet: true,
    dispose: ({ transport }) => void transport.close(),
  });

  async serve(mcp: McpRequest): Promise<Response> {
    const { request, body, caller } = mcp;
    if (!(await isLegacyRequest(request, body))) return serveAlone(mcp);
    const id = request.headers.get("mcp-session-id");
    const known = id === null ? undefined : this.#connections.get(id);
    const owner = caller.idOf("");
    if (id === null && !isInitializeRequest(body))
      return refusal(400, "Send initialize first, and then its Mcp-Session-Id.");
    if (id !== null && known?.owner !== owner)
      return refusal(404, "That connection is not known here. Initialize again.");
    const transport = known?.transport ?? (await this.#open(mcp, owner));
    const authInfo = { token: "", clientId: owner, scopes: [], extra: { caller } };
    const response = await transport.handleRequest(request, { parsedBody: body, authInfo });
    // A cancelled request gets no answer, so its stream would stay open.
    if (isSpecType.CancelledNotification(body) && body.params.requestId !== undefined)
      transport.closeSSEStream(body.params.requestId);
    return response;
  }

  async #open({ caller, session }: McpRequest, owner: string): Promise<Transport> {
    const connections = this.#connections;
    const transport: Transport = new Transport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized(id): void {
        connections.set(id, { owner, transport });
        // Clients seldom say goodbye, and one user's leftovers must not push out the others' connections.
        const owned = [...connections.entries()].filter(([, each]) => each.owner === owner);
        for (const [oldest] of owned.slice(MAX_CONNECTIONS_OF_ONE)) connections.delete(oldest);
      },
      onsessionclosed: (id) => void connections.delete(id),
    });
    await (await createMcpServer({ caller, callerOf, connection: new Connection(session) })).connect(transport);
    return transport;
  }
}
