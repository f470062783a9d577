import { Client, ProtocolError, SdkErrorCode, type Transport } from "@modelcontextprotocol/client";
import { codeOf } from "../../../core/errors.ts";
import type { ResolvedServer } from "../../../core/host/mcp/resolve.ts";
import { untilAborted } from "../../engine/until-aborted.ts";
import { startFault, statusOf } from "./faults.ts";
import { httpTransport } from "./http.ts";
import { ProcessTransport } from "./stdio.ts";
import { NO_TIMEOUT } from "./waiting.ts";

/** One way to open a connection, and the failures after which the next way is worth a try. */
interface Approach {
  transport(): Transport;
  mode: "legacy" | "auto";
  givesWay?(error: unknown): boolean;
}

function approachesTo(server: ResolvedServer, home: string): Approach[] {
  if (!server.url) {
    // Probing for the revision can crash an older program, while a newer one refuses `initialize` in good order.
    const transport = (): Transport => new ProcessTransport(server);
    return [
      { transport, mode: "legacy", givesWay: (error) => error instanceof ProtocolError },
      { transport, mode: "auto" },
    ];
  }
  const sse: Approach = { transport: () => httpTransport(server, home, "sse"), mode: "legacy" };
  if (server.type === "sse") return [sse];
  const transport = (): Transport => httpTransport(server, home, "http");
  const wantsSse = (error: unknown): boolean => !server.type && [404, 405].includes(statusOf(error) ?? 0);
  const probeFailed = (error: unknown): boolean => codeOf(error) === SdkErrorCode.EraNegotiationFailed;
  return [
    { transport, mode: "auto", givesWay: (error) => probeFailed(error) || wantsSse(error) },
    { transport, mode: "legacy", givesWay: wantsSse },
    sse,
  ];
}

/** Connects by whichever revision and transport the server speaks. When `signal` aborts, its reason is thrown. */
export async function handshake(
  server: ResolvedServer,
  home: string,
  signal: AbortSignal,
): Promise<{ client: Client; transport: Transport }> {
  let fault: unknown;
  for (const approach of approachesTo(server, home)) {
    signal.throwIfAborted();
    const transport = approach.transport();
    // Roots are not offered: some servers let them replace the folders that their arguments allow.
    const client = new Client(
      { name: "perdure", version: "1" },
      { capabilities: { elicitation: { form: {}, url: {} } }, versionNegotiation: { mode: approach.mode } },
    );
    try {
      await untilAborted(client.connect(transport, { timeout: NO_TIMEOUT }), signal);
      return { client, transport };
    } catch (error) {
      fault = signal.aborted ? signal.reason : startFault(error, server, transport);
      void transport.close();
      if (!approach.givesWay?.(error)) break;
    }
  }
  throw fault;
}
