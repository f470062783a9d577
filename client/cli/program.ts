import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Command } from "commander";
import { PACKAGE_ROOT } from "../../core/host/paths.ts";
import { registerAcpCommand } from "./commands/acp.ts";
import { registerChatCommand } from "./commands/chat.ts";
import { registerControlCommands } from "./commands/control.ts";
import { registerEvalCommand } from "./commands/eval.ts";
import { registerExtensionCommands } from "./commands/extensions.ts";
import { registerHistoryCommands } from "./commands/history.ts";
import { registerInsightCommands } from "./commands/insight.ts";
import { registerMcpCommands } from "./commands/mcp.ts";
import { registerScheduleCommands } from "./commands/schedule.ts";
import { registerServeCommand } from "./commands/serve.ts";
import { registerSessionCommands } from "./commands/sessions.ts";
import { registerStackCommands } from "./commands/stack.ts";
import { registerToolsCommand } from "./commands/tools.ts";
import { registerTrustCommand } from "./commands/trust.ts";
import { registerTurnCommands } from "./commands/turns.ts";
import { registerWorkerCommand } from "./commands/worker.ts";

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  "Run:": [registerTurnCommands, registerChatCommand, registerScheduleCommands, registerControlCommands],
  "Sessions:": [registerSessionCommands, registerHistoryCommands],
  "Insight:": [registerInsightCommands, registerEvalCommand],
  "Tools:": [registerToolsCommand, registerExtensionCommands, registerMcpCommands, registerTrustCommand],
  "Services:": [registerStackCommands, registerWorkerCommand, registerServeCommand, registerAcpCommand],
};

export function createProgram(): Command {
  const { version, description } = JSON.parse(readFileSync(join(PACKAGE_ROOT, "package.json"), "utf8")) as Record<
    string,
    string
  >;
  const program = new Command("perdure")
    .description(description ?? "")
    .version(version ?? "")
    .enablePositionalOptions()
    .showHelpAfterError("Add --help to see the usage.")
    .configureHelp({
      subcommandTerm: (command) => `${command.name()} ${command.usage().replace("[options]", "").trim()}`.trim(),
    })
    .exitOverride();
  for (const [heading, registrations] of Object.entries(GROUPS)) {
    program.commandsGroup(heading);
    for (const register of registrations) register(program);
  }
  return program;
}
