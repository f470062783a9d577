import type { Context } from "hono";
import { z } from "zod";
import type { McpCaller } from "../mcp/caller.ts";
import type { McpEndpoint } from "../mcp/http.ts";
import type { ServerContext } from "./context.ts";
import { mcpCallerOf } from "./mcp-caller.ts";
import { byOf } from "./reach.ts";
import type { Caller } from "./sign-in.ts";

function settlingAt(base: string, hasPage: boolean, { isApprover }: Caller): McpCaller["howToSettle"] {
  return (sessionId, what): string => {
    const [verb, body] =
      what.kind === "question" ? ["answer", { answer: "…" }] : ["approve", what.planId ? { plan: what.planId } : {}];
    const who = what.kind === "approval" && !isApprover ? "an approver has to" : "they can";
    const route = `POST ${base}/sessions/${sessionId}/${verb} ${JSON.stringify(body)}`;
    return hasPage ? `${who} ${verb} it at ${base}/#/inbox/${sessionId}` : `${who} ${verb} it with ${route}`;
  };
}

export function addMcpRoutes(context: ServerContext, { hasPage }: { hasPage: boolean }): void {
  let endpoint: Promise<McpEndpoint> | undefined;
  const serve = async (input: {
    http: Context;
    caller: Caller;
    body: unknown;
    query: { session?: string };
  }): Promise<Response> => {
    const { http, caller, body, query } = input;
    endpoint ??= import("../mcp/http.ts").then(({ McpEndpoint }) => new McpEndpoint());
    const base = new URL(http.req.url).origin + http.req.path.replace(/\/mcp$/, "");
    const own = { by: byOf(caller, "mcp"), howToSettle: settlingAt(base, hasPage, caller) };
    return (await endpoint).serve({
      request: http.req.raw,
      body,
      caller: mcpCallerOf(context, caller, own),
      session: query.session,
    });
  };
  const shared = {
    path: "/mcp",
    access: "user",
    query: z.object({
      session: z.string().min(1).max(100).optional().describe("The session to go on with: an id, or a name."),
    }),
  } as const;

  context.api.route(
    {
      ...shared,
      name: "mcp",
      method: "post",
      summary: "Take a message of the Model Context Protocol",
      body: z.unknown(),
      returns: z.looseObject({}),
      streams: "JSON-RPC messages",
    },
    serve,
  );
  context.api.route(
    { ...shared, name: "endMcp", method: "delete", summary: "End an MCP connection. Its scripts go on" },
    serve,
  );
}
