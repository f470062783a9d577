import type { Command } from "commander";
import { findTools, renderTools } from "../../../core/tool-listing.ts";
import { type ConfigFlags, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";
import { print, printJson } from "../../terminal/io.ts";

export function registerToolsCommand(program: Command): void {
  withConfigFlags(program.command("tools [name]"))
    .description('list the tools, or show one; "ptc" prints the code tool\'s description as sent')
    .option("--all", "also give signatures and original names")
    .option("--session <id>", "this session's tools")
    .option("--json", "print them as JSON")
    .action((name: string | undefined, flags: ConfigFlags & { all?: boolean; session?: string }) =>
      withClient(flags, async (perdure) => {
        const sessionId = flags.session === undefined ? undefined : await perdure.completeId(flags.session);
        const listing = await perdure.tools({ ...settingsOptionsOf(flags), sessionId });
        if (!flags.json) print(renderTools(listing, { name, all: flags.all }));
        else
          printJson(
            name === undefined ? listing : name === "ptc" ? (listing.codeTool ?? null) : findTools(listing, name),
          );
      }),
    );
}
