import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import { table } from "../../../core/table.ts";
import { oneLine } from "../../../core/text.ts";
import type { ServerOptions } from "../../index.ts";
import { print, printJson, remark } from "../../terminal/io.ts";
import { openInstallation } from "../flags.ts";

type Pairs = Record<string, string>;
type Flags = ServerOptions & { json?: boolean };
type AddFlags = Flags & { env?: Pairs; header?: Pairs; transport?: string };

const pairs =
  (form: RegExp, example: string) =>
  (text: string, earlier: Pairs = {}): Pairs => {
    const [, name, value = ""] = form.exec(text) ?? [];
    if (!name) throw new InvalidArgumentError(`Write it as ${example}.`);
    return { ...earlier, [name]: value };
  };

function serverOf([first = "", ...args]: string[], { env, header: headers, transport }: AddFlags): JsonObject {
  if (!/^https?:\/\//i.test(first) && (transport ?? "stdio") === "stdio") {
    if (headers) throw new UsageError("--header is for a server with a URL. Give a program its values with --env.");
    return { command: first, ...(args.length > 0 && { args }), ...(env && { env }) };
  }
  if (env || args.length > 0)
    throw new UsageError("A server with a URL takes no arguments and no --env. Use --header.");
  // Other clients need the type, in a file that they share.
  return { type: transport ?? (first.endsWith("/sse") ? "sse" : "http"), url: first, ...(headers && { headers }) };
}

function withPlace(command: Command, scopes: string): Command {
  return command
    .addOption(new Option("-s, --scope <scope>", scopes).choices(["project", "user"]))
    .option("--workspace <dir>", "the project's folder (default: the current one)")
    .option("--json", "print one JSON value");
}

export function registerServerCommands(mcp: Command): void {
  withPlace(mcp.command("add"), "the workspace's .mcp.json (the default), or your own configuration")
    .description("add a server: NAME URL, or NAME -- COMMAND ARGS")
    .argument("<name>")
    .argument("<target...>", "a URL, or a command with its arguments")
    .option("-e, --env <NAME=value>", "a variable for the command", pairs(/^(\w+)=(.*)$/s, "NAME=value"))
    .option("-H, --header <header>", "a header for the URL", pairs(/^([\w-]+):\s*(.*)$/, '"Name: value"'))
    .addOption(new Option("-t, --transport <kind>", "(default: by the target)").choices(["stdio", "http", "sse"]))
    .showHelpAfterError("Put -- before a command that has flags of its own. Add --help to see the usage.")
    .action(async (name: string, target: string[], flags: AddFlags) => {
      const { workspace, scope } = flags;
      const added = await (await openInstallation()).addMcpServer(name, serverOf(target, flags), { workspace, scope });
      if (flags.json) return printJson(added);
      print(`Added ${name} to ${added.server.file}, for new sessions.`);
      for (const warning of added.warnings) remark(warning, "yellow");
    });

  withPlace(mcp.command("list"), "only the project's, or only your own")
    .description("list the servers that the configuration names")
    .action(async ({ json, ...options }: Flags) => {
      const servers = await (await openInstallation()).mcpServers(options);
      if (json) return printJson(servers);
      const rows = servers.map(({ name, state, target, file }) => [oneLine(name), state, oneLine(target, 70), file]);
      print(rows.length > 0 ? table(rows) : "There is no MCP server. Add one with: perdure mcp add NAME URL");
      if (servers.some(({ state }) => state === "untrusted"))
        remark('An untrusted server counts only after "perdure trust".', "yellow");
    });

  withPlace(mcp.command("remove <name>"), "where to remove it from (default: the file that wins)")
    .description("remove a server")
    .action(async (name: string, { json, ...options }: Flags) => {
      const server = await (await openInstallation()).removeMcpServer(name, options);
      if (json) printJson(server);
      else print(`Removed ${name} from ${server.file}. Sessions that have it keep it.`);
    });
}
