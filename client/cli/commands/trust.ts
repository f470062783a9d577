import type { Command } from "commander";
import { print, printJson } from "../../terminal/io.ts";
import { openInstallation } from "../flags.ts";

export function registerTrustCommand(program: Command): void {
  program
    .command("trust")
    .description("let a project's own configuration and extensions take full effect")
    .argument("[dir]", "the project's folder", ".")
    .option("--revoke", "take the trust back")
    .option("--json", "print one JSON value")
    .action(async (dir: string, options: { revoke?: boolean; json?: boolean }) => {
      const { folder, trusted } = (await openInstallation()).trust(dir, { revoke: options.revoke });
      const sentence = trusted
        ? `Trusted ${folder}. Its .perdure folder and .mcp.json can now run code and allow calls in new sessions. Undo with --revoke.`
        : `${folder} is not trusted. In new sessions, its configuration can only tighten policy.`;
      if (options.json) printJson({ folder, trusted }, true);
      else print(sentence);
    });
}
