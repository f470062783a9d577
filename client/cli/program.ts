import { Command } from "commander";
import { packageVersion } from "../../core/host/paths.ts";
import { registerAcpCommand } from "./commands/acp.ts";
import { registerBacktestCommand } from "./commands/backtest.ts";
import { registerChatCommand } from "./commands/chat.ts";
import { registerControlCommands } from "./commands/control.ts";
import { registerEmitCommand } from "./commands/emit.ts";
import { registerEvalCommand } from "./commands/eval.ts";
import { registerExtensionCommands } from "./commands/extensions.ts";
import { registerFileCommands } from "./commands/files.ts";
import { registerHistoryCommands } from "./commands/history.ts";
import { registerInsightCommands } from "./commands/insight.ts";
import { registerMcpCommands } from "./commands/mcp.ts";
import { registerQueryCommands } from "./commands/queries.ts";
import { registerScheduleCommands } from "./commands/schedule.ts";
import { registerServeCommand } from "./commands/serve.ts";
import { registerSessionCommands } from "./commands/sessions.ts";
import { registerStackCommands } from "./commands/stack.ts";
import { registerToolsCommand } from "./commands/tools.ts";
import { registerTrustCommand } from "./commands/trust.ts";
import { registerTurnCommands } from "./commands/turns.ts";
import { registerWorkerCommand } from "./commands/worker.ts";

const GROUPS: Record<string, ((program: Command) => void)[]> = {
  "Run:": [
    registerTurnCommands,
    registerChatCommand,
    registerScheduleCommands,
    registerControlCommands,
    registerEmitCommand,
  ],
  "Sessions:": [registerQueryCommands, registerSessionCommands, registerHistoryCommands, registerFileCommands],
  "Insight:": [registerInsightCommands, registerBacktestCommand, registerEvalCommand],
  "Tools:": [registerToolsCommand, registerExtensionCommands, registerMcpCommands, registerTrustCommand],
  "Services:": [registerStackCommands, registerWorkerCommand, registerServeCommand, registerAcpCommand],
};

export function createProgram(): Command {
  const program = new Command("perdure")
    .description("A durable agent service: the model writes type-checked scripts, and a crash repeats no effect.")
    .version(packageVersion())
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
