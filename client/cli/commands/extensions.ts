import type { Command } from "commander";
import type { ExtensionFlags } from "../extensions.ts";

type Action = "list" | "inspect" | "install" | "remove";

async function run(action: Action, argument: string, flags: ExtensionFlags): Promise<void> {
  await (await import("../extensions.ts")).manageExtensions(action, argument, flags);
}

export function registerExtensionCommands(program: Command): void {
  const extensions = program.command("extensions").description("manage the modules that add tools, commands and hooks");
  const command = (usage: string, description: string): Command =>
    extensions.command(usage).description(description).option("--json", "print one JSON value");
  const forWorkspace = (found: Command): Command =>
    found
      .option("--workspace <dir>", "the project whose extensions count (default: the current folder)")
      .option("--config <file>", "a configuration file");

  forWorkspace(command("list", "load each extension, and say what it adds or why it is broken")).action(
    (flags: ExtensionFlags) => run("list", "", flags),
  );
  forWorkspace(command("inspect <name>", "show one extension's tools, commands, hooks and instructions")).action(
    (name: string, flags: ExtensionFlags) => run("inspect", name, flags),
  );
  command("install <package>", "install or upgrade an npm package: a name, tarball, folder or git URL").action(
    (spec: string, flags: ExtensionFlags) => run("install", spec, flags),
  );
  command("remove <name>", "remove an installed package").action((name: string, flags: ExtensionFlags) =>
    run("remove", name, flags),
  );
}
