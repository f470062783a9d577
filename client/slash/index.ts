import { BUILT_IN_COMMANDS, type CommandInfo, findCommand, parseCommand } from "../../core/slash.ts";
import { REPORTS, type SessionFacts, type SessionView } from "../../core/slash-reports.ts";
import type { ToolListing } from "../../core/tool-listing.ts";
import { ACTIONS, type CommandOptions, type CommandResult } from "./actions.ts";
import type { Dialogue } from "./dialogue.ts";

export { type CommandOptions, reopenCommand } from "./actions.ts";
export { Dialogue, type Outlook } from "./dialogue.ts";

/** The built-in commands, and those of the extensions on the session's host. */
export function listCommands(dialogue: Dialogue): Promise<CommandInfo[]> {
  return dialogue.callHost<CommandInfo[]>("commands");
}

/** Carries out a slash command. Any other line comes back as a prompt. A mistake throws a `UsageError`. */
export async function runLine(dialogue: Dialogue, line: string, options: CommandOptions = {}): Promise<CommandResult> {
  const asked = parseCommand(line);
  if (!asked) return { kind: "prompt", prompt: line };
  const builtIn = findCommand(BUILT_IN_COMMANDS, asked.name);
  if (builtIn?.readOnly) return { kind: "text", text: await REPORTS[builtIn.name](asked.argument, viewOf(dialogue)) };
  if (builtIn) return ACTIONS[builtIn.name](asked.argument, dialogue, options);
  const result = await dialogue.callHost<{ text: string } | { prompt: string }>("command", { ...asked });
  return "text" in result ? { kind: "text", text: result.text } : { kind: "prompt", prompt: result.prompt };
}

export function viewOf(dialogue: Dialogue): SessionView {
  const { perdure, sessionId } = dialogue;
  return {
    commands: () => listCommands(dialogue),
    facts: async (): Promise<SessionFacts> => ({
      ...(await dialogue.outlook()),
      session: sessionId === undefined ? undefined : await perdure.show(sessionId),
    }),
    events: () => (sessionId === undefined ? [] : perdure.events(sessionId)),
    files: (pattern) => dialogue.callHost<string[]>("files", pattern),
    tools: () => dialogue.callHost<ToolListing>("tools"),
  };
}
