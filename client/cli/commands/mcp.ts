import { spawn } from "node:child_process";
import { resolve } from "node:path";
import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { homeOf } from "../../../core/host/paths.ts";
import { print, printJson, remark } from "../../terminal/io.ts";

interface LoginOptions {
  config?: string;
  mcpConfig?: string;
  workspace: string;
  json?: boolean;
}

/** The address is always printed, so a browser that fails to open needs no message. */
function showPage(page: URL): void {
  remark(`Open this page to log in:\n${page.href}`);
  const usual = process.platform === "darwin" ? "open" : "xdg-open";
  const browser = process.env.BROWSER || (process.stderr.isTTY ? usual : undefined);
  if (!browser) return;
  spawn(browser, [page.href], { stdio: "ignore", detached: true })
    .on("error", () => {})
    .unref();
}

async function login(name: string, options: LoginOptions): Promise<void> {
  const [{ loadSettings }, { readMcpConfig }, { resolveServer }, { logIn }] = await Promise.all([
    import("../../config/index.ts"),
    import("../../config/mcp.ts"),
    import("../../../core/host/mcp/resolve.ts"),
    import("../../config/mcp-login.ts"),
  ]);
  const place = { workspace: resolve(options.workspace), env: process.env };
  const overrides = options.mcpConfig ? { mcp_servers: await readMcpConfig(options.mcpConfig) } : {};
  const { settings, untrusted } = await loadSettings({ ...place, configFile: options.config, overrides });
  const servers = new Map(Object.entries(settings.mcp_servers));
  const server = servers.get(name);
  if (!server) {
    const known = servers.size > 0 ? `Choose one of ${[...servers.keys()].join(", ")}, or name` : "Name";
    const advice = untrusted?.ignored.includes("mcp_servers")
      ? `The servers in ${untrusted.file} count only after \`perdure trust\``
      : `${known} its file with --mcp-config`;
    throw new UsageError(`No MCP server is named "${name}". ${advice}.`);
  }
  await logIn(resolveServer(name, server, place), homeOf(process.env), showPage);
  if (options.json) printJson({ server: name, loggedIn: true }, true);
  else print(`Logged in to ${name}.`);
}

export function registerMcpCommands(program: Command): void {
  program
    .command("mcp")
    .description("manage access to MCP servers")
    .command("login")
    .description("log in to a remote MCP server with OAuth")
    .argument("<name>", "the server's name in the configuration")
    .option("--config <file>", "a configuration file")
    .option("--mcp-config <file>", "a file of MCP servers")
    .option("--workspace <dir>", "the project whose configuration applies", ".")
    .option("--json", "print one JSON value")
    .action(login);
}
