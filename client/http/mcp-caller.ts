import type { HostOptions, Settings } from "../index.ts";
import type { McpCaller } from "../mcp/caller.ts";
import { findSessionFor, idFor, placeOf, type Served } from "./reach.ts";
import type { Caller } from "./sign-in.ts";
import { turnOptionsFor } from "./turn-options.ts";

/** An MCP client makes no direct calls, so its scripts get every tool. */
const ALL_IN_SCRIPTS: Settings = { scripts: true, direct_tools: [], nested_tools: ["*"] };

/** Puts an MCP client under the rules of every other route. On standard input and output, it is the operator. */
export function mcpCallerOf(base: Served, caller: Caller, own: Pick<McpCaller, "by" | "howToSettle">): McpCaller {
  const served = { ...base, options: { ...base.options, settings: { ...base.options.settings, ...ALL_IN_SCRIPTS } } };
  const { user, context, secrets, isApprover } = caller;
  return {
    ...own,
    perdure: served.perdure,
    isApprover,
    idOf: (name) => idFor(served, caller, "mcp", name),
    find: (sessionId) => findSessionFor(served, caller, sessionId),
    turnOptions: async (sessionId) => ({ ...(await turnOptionsFor(served, caller, {}, sessionId)), by: own.by }),
    hostOptions: async (): Promise<HostOptions> => ({ ...placeOf(served, caller), user, context, secrets }),
  };
}
