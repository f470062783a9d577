import { existsSync } from "node:fs";
import { serversFileOf, trustsServersFile } from "../../core/host/files/trusted-folders.ts";
import type { McpStatus, ServerStatus } from "../../core/mcp-status.ts";
import { commandNameOf } from "../../core/slash.ts";
import type { Toolbox } from "../engine/toolbox/toolbox.ts";

export async function statusOfServers(toolbox: Toolbox): Promise<McpStatus> {
  const { settings, home, workspace } = toolbox.context;
  const commands = (await toolbox.commands()).map(({ name }) => name);
  const servers = Object.entries(settings.mcp_servers).map(([name, { enabled }]): ServerStatus => {
    const { reason, broken } = toolbox.missing.find((part) => part.name === `mcp.${name}`) ?? {};
    return {
      name,
      state: broken ? "failed" : enabled && reason === undefined ? "connected" : "disabled",
      tools: [...toolbox.tools.values()].filter(({ tool }) => tool.source === `mcp:${name}`).length,
      commands: commands.filter((command) => command.startsWith(commandNameOf(`${name}:`))),
      reason,
    };
  });
  const file = serversFileOf(workspace);
  const isIgnored =
    existsSync(file) && !trustsServersFile(home, workspace) && !settings.policy.denied_paths.includes(file);
  return { servers, ...(isIgnored && { untrustedFile: file }) };
}
