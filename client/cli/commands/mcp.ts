import { spawn } from "node:child_process";
import type { Command } from "commander";
import { print, printJson, remark } from "../../terminal/io.ts";
import { openInstallation } from "../flags.ts";
import { registerMcpServeCommand } from "./mcp-serve.ts";
import { registerServerCommands } from "./mcp-servers.ts";

interface LoginOptions {
  config?: string;
  mcpConfig?: string;
  workspace: string;
  user?: string;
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
  const { workspace, config: configFile, mcpConfig, user } = options;
  await (await openInstallation()).logIn(name, { workspace, configFile, mcpConfig, user, showPage });
  if (options.json) printJson({ server: name, loggedIn: true }, true);
  else print(`Logged in to ${name}.`);
}

export function registerMcpCommands(program: Command): void {
  const mcp = program.command("mcp").description("add, list, remove and log in to MCP servers, or serve as one");
  registerMcpServeCommand(mcp);
  registerServerCommands(mcp);
  mcp
    .command("login")
    .description("log in to a remote MCP server with OAuth")
    .argument("<name>", "the server's name in the configuration")
    .option("--config <file>", "a configuration file")
    .option("--mcp-config <file>", "a file of MCP servers")
    .option("--workspace <dir>", "the project whose configuration applies", ".")
    .option("--user <name>", "the user whose sessions get the login")
    .option("--json", "print one JSON value")
    .action(login);
}
