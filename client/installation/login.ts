import { resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { resolveServer } from "../../core/host/mcp/resolve.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { loadSettings } from "../config/index.ts";
import { logIn } from "../config/mcp-login.ts";
import { readMcpConfig } from "../config/mcp.ts";
import type { SettingsOptions } from "../sessions/turn-settings.ts";

export interface LoginOptions extends Pick<SettingsOptions, "workspace" | "configFile" | "mcpConfig"> {
  /** The `user` whose sessions get the login. Without it, sessions with no user do. */
  user?: string;
  /** Gets the page on which the person logs in. */
  showPage(page: URL): void;
}

export async function logInTo(env: Environment, name: string, options: LoginOptions): Promise<void> {
  const place = { workspace: resolve(options.workspace ?? "."), env, user: options.user };
  const overrides = options.mcpConfig ? { mcp_servers: await readMcpConfig(options.mcpConfig) } : {};
  const { settings, untrusted } = await loadSettings({ ...place, configFile: options.configFile, overrides });
  const servers = new Map(Object.entries(settings.mcp_servers));
  const server = servers.get(name);
  if (!server) {
    const known = servers.size > 0 ? `Choose one of ${[...servers.keys()].join(", ")}, or name` : "Name";
    const advice = untrusted?.ignored.some((setting) => setting.startsWith("mcp_servers"))
      ? `The servers in ${untrusted.file} count only after \`perdure trust\``
      : `${known} its file with --mcp-config`;
    throw new UsageError(`No MCP server is named "${name}". ${advice}.`);
  }
  await logIn(resolveServer(name, server, place), homeOf(env), options.showPage);
}
