import { statSync } from "node:fs";
import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { distrustFolder, trustFolder } from "../../../core/host/trust.ts";
import { homeOf } from "../../../core/host/paths.ts";
import { realPath } from "../../../core/host/files/real-path.ts";
import { print, printJson } from "../../terminal/io.ts";

export function registerTrustCommand(program: Command): void {
  program
    .command("trust")
    .description("let a project's own configuration and extensions take full effect")
    .argument("[dir]", "the project's folder", ".")
    .option("--revoke", "take the trust back")
    .option("--json", "print one JSON value")
    .action((dir: string, options: { revoke?: boolean; json?: boolean }): void => {
      const folder = realPath(dir);
      const trusted = !options.revoke;
      if (trusted && !statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
        throw new UsageError(`There is no folder ${folder}. Name the project's folder.`);
      }
      (trusted ? trustFolder : distrustFolder)(homeOf(process.env), folder);
      const sentence = trusted
        ? `Trusted ${folder}. Its .perdure folder can now run code and allow calls in new sessions. Undo with --revoke.`
        : `${folder} is not trusted. In new sessions, its configuration can only tighten policy.`;
      if (options.json) printJson({ folder, trusted }, true);
      else print(sentence);
    });
}
