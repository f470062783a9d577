import { randomInt } from "node:crypto";
import { Client, ProtocolError, SdkErrorCode, type Transport } from "@modelcontextprotocol/client";
import { TasksClientExtension } from "@modelcontextprotocol/client/ext/tasks";
import { codeOf } from "../../../core/errors.ts";
import type { ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import { startFault, statusOf } from "./faults.ts";
import { type HttpSession, httpTransport } from "./http.ts";
import { ProcessTransport } from "./stdio.ts";
import { NO_TIMEOUT } from "./waiting.ts";

/** One way to open a connection, and the failures after which the next way is worth a try. */
interface Approach {
  transport(): Transport;
  mode: "legacy" | "auto";
  triesNextAfter?(error: unknown): boolean;
}

export interface Link {
  client: Client;
  transport: Transport;
  taskExtension: TasksClientExtension;
}

function approachesTo(server: ResolvedServer, home: string, session: HttpSession | undefined): Approach[] {
  if (session) return [{ transport: () => httpTransport(server, home, "http", session), mode: "legacy" }];
  if (!server.url) {
    // The 2025 handshake comes first: a 2026 program refuses it cleanly, but an older one may crash on the newer probe.
    const transport = (): Transport => new ProcessTransport(server);
    return [
      { transport, mode: "legacy", triesNextAfter: (error) => error instanceof ProtocolError },
      { transport, mode: "auto" },
    ];
  }
  const sse: Approach = { transport: () => httpTransport(server, home, "sse"), mode: "legacy" };
  if (server.type === "sse") return [sse];
  const transport = (): Transport => httpTransport(server, home, "http");
  const wantsSse = (error: unknown): boolean => !server.type && [404, 405].includes(statusOf(error) ?? 0);
  const probeFailed = (error: unknown): boolean => codeOf(error) === SdkErrorCode.EraNegotiationFailed;
  return [
    { transport, mode: "auto", triesNextAfter: (error) => probeFailed(error) || wantsSse(error) },
    { transport, mode: "legacy", triesNextAfter: wantsSse },
    sse,
  ];
}

/** Connects by whichever revision and transport the server speaks. When `signal` aborts, its reason is thrown. */
export async function handshake(
  server: ResolvedServer,
  home: string,
  signal: AbortSignal,
  session?: HttpSession,
): Promise<Link> {
  let fault: unknown;
  for (const approach of approachesTo(server, home, session)) {
    signal.throwIfAborted();
    const transport = approach.transport();
    const taskExtension = new TasksClientExtension();
    // Roots are not offered: some servers let them replace the folders that their arguments allow.
    const client = new Client(
      { name: "perdure", version: "1" },
      {
        capabilities: { elicitation: { form: {}, url: {} } },
        versionNegotiation: { mode: approach.mode },
        extensions: [taskExtension],
      },
    );
    // The session's earlier connection counted requests from 0, and their late answers must not pass for this one's.
    if (session) Object.assign(client, { _requestMessageId: randomInt(2 ** 24, 2 ** 30) });
    try {
      await untilAborted(client.connect(transport, { timeout: NO_TIMEOUT }), signal);
      return { client, transport, taskExtension };
    } catch (error) {
      fault = signal.aborted ? signal.reason : startFault(error, server, transport);
      void transport.close();
      if (!approach.triesNextAfter?.(error)) break;
    }
  }
  throw fault;
}
