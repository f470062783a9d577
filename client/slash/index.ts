import { BUILT_IN_COMMANDS, findCommand, parseCommand } from "../../core/slash.ts";
import { REPORTS, type SessionFacts, type SessionView } from "../../core/slash-reports.ts";
import { ACTIONS, type CommandOptions, type CommandResult } from "./actions.ts";
import type { Dialogue } from "./dialogue.ts";

export { type CommandOptions, reopenCommand } from "./actions.ts";
export { Dialogue } from "./dialogue.ts";

/** Carries out a slash command. Any other line comes back as a prompt. A mistake throws a `UsageError`. */
export async function runLine(dialogue: Dialogue, line: string, options: CommandOptions = {}): Promise<CommandResult> {
  const asked = parseCommand(line);
  if (!asked) return { kind: "prompt", prompt: line };
  const builtIn = findCommand(BUILT_IN_COMMANDS, asked.name);
  if (builtIn?.readOnly) {
    const text = await REPORTS[builtIn.name](asked.argument, viewOf(dialogue));
    return { kind: "text", text, ...(builtIn.name === "diff" && { language: "diff" }) };
  }
  if (builtIn) return ACTIONS[builtIn.name](asked.argument, dialogue, options);
  const result = await dialogue.perdure.runCommand(asked.name, asked.argument, dialogue.host);
  return "text" in result ? { kind: "text", text: result.text } : { kind: "prompt", ...result };
}

export function viewOf(dialogue: Dialogue): SessionView {
  const { perdure, sessionId } = dialogue;
  return {
    commands: () => perdure.commands(dialogue.host),
    facts: async (): Promise<SessionFacts> => ({
      ...(await dialogue.outlook()),
      session: sessionId === undefined ? undefined : await perdure.show(sessionId),
    }),
    events: () => (sessionId === undefined ? [] : perdure.events(sessionId)),
    files: (pattern) => perdure.files(pattern, dialogue.host),
    tools: () => perdure.tools(dialogue.host),
    changes: async (options) => (sessionId === undefined ? undefined : perdure.diff(sessionId, options)),
    servers: () => perdure.mcpStatus(dialogue.host),
  };
}
