import { resolve } from "node:path";
import type { Command } from "commander";
import type { McpCaller } from "../../mcp/caller.ts";
import { remark } from "../../terminal/io.ts";
import { type ConfigFlags, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";

const howToSettle: McpCaller["howToSettle"] = (id, what): string => {
  // The client's configuration may name a home that the person's terminal does not.
  const home = process.env.PERDURE_HOME;
  const perdure = home ? `PERDURE_HOME='${resolve(home).replaceAll("'", "'\\''")}' perdure` : "perdure";
  if (what.kind === "question") return `they can answer in a terminal:\n  ${perdure} answer ${id} TEXT`;
  const approve = `approve ${id}${what.planId ? ` --plan ${what.planId}` : ""}`;
  const commands = [`plan ${id}`, approve, `deny ${id} --all`].map((command) => `\n  ${perdure} ${command}`);
  return `they can read, approve or deny it in a terminal:${commands.join("")}`;
};

export function registerMcpServeCommand(mcp: Command): void {
  const command = mcp
    .command("serve")
    .description("give another agent durable scripts, as an MCP server on standard input and output")
    .option("--session <name>", "the session to go on with: an id, or a name (default: a new one)")
    .option("-y, --yes", "approve all that policy does not deny, without asking the person");
  withConfigFlags(command).action((flags: ConfigFlags & { session?: string; yes?: boolean }) =>
    withClient(flags, async (perdure) => {
      // Standard input belongs to the protocol, so nobody can be asked about trust there.
      const { confirmTrust: _, ...options } = settingsOptionsOf(flags);
      const { workspace, warnings } = await perdure.outlook(options);
      for (const warning of warnings) remark(warning, "yellow");
      const [{ mcpCallerOf }, { OPERATOR }, { serveMcpOverStdio }] = await Promise.all([
        import("../../http/mcp-caller.ts"),
        import("../../http/sign-in.ts"),
        import("../../mcp/stdio.ts"),
      ]);
      const served = {
        perdure,
        workspace,
        workspaces: undefined,
        options: { ...options, workspace },
        yes: !!flags.yes,
      };
      await serveMcpOverStdio(mcpCallerOf(served, OPERATOR, { by: undefined, howToSettle }), flags.session);
    }),
  );
}
