import { table } from "./table.ts";
import { plural } from "./text.ts";

export interface ServerStatus {
  name: string;
  state: "connected" | "failed" | "disabled";
  tools: number;
  /** Its prompts, as slash commands. */
  commands: string[];
  /** Why it failed. */
  reason?: string;
}

export interface McpStatus {
  servers: ServerStatus[];
  /** The workspace's file of servers, if it is not trusted. */
  untrustedFile?: string;
}

export function renderServers({ servers, untrustedFile }: McpStatus): string {
  const rows = servers.map(({ name, state, tools, commands, reason }) => [
    name,
    state,
    reason ?? (state === "connected" ? [plural(tools, "tool"), ...commands.map((each) => `/${each}`)].join("  ") : ""),
  ]);
  return [
    rows.length > 0 ? table(rows) : "This conversation has no MCP server.",
    ...(untrustedFile ? [`The servers in ${untrustedFile} count only after "perdure trust".`] : []),
    'Change them with "perdure mcp add" and "perdure mcp remove". A new conversation, as after /clear, takes the change.',
  ].join("\n");
}

/** How `perdure mcp serve` introduces itself, so that Perdure knows it among its own servers. */
export const MCP_SERVER_NAME = "perdure";
