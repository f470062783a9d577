import {
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import { createLogger } from "../../core/host/logger.ts";
import { packageVersion } from "../../core/host/paths.ts";
import { MCP_SERVER_NAME } from "../../core/mcp-status.ts";
import { StoreError, UnavailableError, UsageError } from "../index.ts";
import type { McpCaller } from "./caller.ts";
import type { Connection } from "./connection.ts";
import type { Exchange } from "./exchange.ts";
import { execute } from "./execute.ts";
import { plan, search } from "./look.ts";
import { textReply } from "./replies.ts";
import { DEFAULT_SECONDS, executeTool, INSTRUCTIONS, PLAN_TOOL, searchTool, WAIT_TOOL } from "./tools.ts";
import { type Reply, wait } from "./wait.ts";

interface Serving {
  /** Who opened the connection. */
  caller: McpCaller;
  connection: Connection;
  /** Who sent one request, if that can differ, as a user's roles and secrets can. */
  callerOf?(context: ServerContext): McpCaller;
  cancelsByClosing?: boolean;
  /** The requests that are at work, kept for whoever closes the library. */
  working?: Set<Promise<unknown>>;
}

function canElicit(server: McpServer, { mcpReq }: ServerContext): boolean {
  const envelope: Record<string, ClientCapabilities> | undefined = mcpReq.envelope;
  const { elicitation } = envelope?.[CLIENT_CAPABILITIES_META_KEY] ?? server.server.getClientCapabilities() ?? {};
  // Before there were modes, the capability meant forms.
  return elicitation !== undefined && (elicitation.form !== undefined || elicitation.url === undefined);
}

function explain(error: unknown, { gone }: Exchange): Reply {
  if (error instanceof UsageError || error instanceof UnavailableError || error instanceof StoreError)
    return textReply(error.message, true);
  if (!gone.aborted) createLogger().error({ error }, "An MCP request failed");
  return textReply("The server failed. Its log says why.", true);
}

/** It reads the configuration and starts nothing: the stack starts with the first call. */
export async function createMcpServer(serving: Serving): Promise<McpServer> {
  const { caller, connection, callerOf, cancelsByClosing = false, working } = serving;
  const { settings } = await caller.perdure.outlook(await caller.hostOptions());
  const server = new McpServer(
    { name: MCP_SERVER_NAME, title: "Perdure", version: packageVersion() },
    { instructions: INSTRUCTIONS, capabilities: { tools: { listChanged: false } } },
  );

  function handler<Args extends object>(
    run: (exchange: Exchange, args: Args) => Promise<Reply>,
  ): (args: Args, context: ServerContext) => Promise<Reply> {
    return (args: Args & { seconds?: number }, context: ServerContext): Promise<Reply> => {
      const gone = AbortSignal.any([context.mcpReq.signal, ...(context.http?.req ? [context.http.req.signal] : [])]);
      // A timer, because Node may collect an `AbortSignal.timeout` that only `any` holds.
      const late = new AbortController();
      const timer = setTimeout(() => late.abort(), (args.seconds ?? DEFAULT_SECONDS) * 1000);
      const exchange = {
        caller: callerOf?.(context) ?? caller,
        connection,
        context,
        canElicit: canElicit(server, context),
        cancelsByClosing,
        gone,
        due: AbortSignal.any([gone, late.signal]),
      };
      const reply = run(exchange, args)
        .catch((error: unknown) => explain(error, exchange))
        .finally(() => {
          clearTimeout(timer);
          working?.delete(reply);
        });
      working?.add(reply);
      return reply;
    };
  }

  server.registerTool("search_tools", searchTool(settings), handler(search));
  server.registerTool("execute_code", executeTool(settings), handler(execute));
  server.registerTool("plan", PLAN_TOOL, handler(plan));
  server.registerTool("wait", WAIT_TOOL, handler(wait));
  return server;
}
