import { once } from "node:events";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import type { McpCaller } from "./caller.ts";
import { Connection } from "./connection.ts";
import { createMcpServer } from "./server.ts";

/** Serves one client on standard input and output until it leaves. Its scripts go on. */
export async function serveMcpOverStdio(caller: McpCaller, session: string | undefined): Promise<void> {
  const serving = { caller, connection: new Connection(session), working: new Set<Promise<unknown>>() };
  const left = Promise.race([once(process.stdin, "end"), once(process, "SIGINT"), once(process, "SIGTERM")]);
  const server = serveStdio(() => createMcpServer(serving));
  await left;
  await server.close();
  await Promise.all(serving.working);
}
