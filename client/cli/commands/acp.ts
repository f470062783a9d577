import type { Command } from "commander";
import { type ConfigFlags, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";

export function registerAcpCommand(program: Command): void {
  const command = program
    .command("acp")
    .description("serve an editor over the Agent Client Protocol, on standard input and output")
    .option("-y, --yes", "approve all that policy does not deny, without asking the editor");
  withConfigFlags(command).action((flags: ConfigFlags & { yes?: boolean }) =>
    withClient(flags, async (perdure) => {
      // Standard input belongs to the protocol, so nobody can be asked about trust there.
      const { confirmTrust: _, ...options } = settingsOptionsOf(flags);
      await (await import("../../acp/index.ts")).serveAcp(perdure, { ...options, yes: flags.yes });
    }),
  );
}
