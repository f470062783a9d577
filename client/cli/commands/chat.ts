import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { type TurnFlags, turnOptionsOf, withClient, withSessionFlags, withTurnFlags } from "../flags.ts";

export function openChat(flags: TurnFlags): Promise<void> {
  if (flags.outputSchema !== undefined)
    throw new UsageError(
      "--output-schema is for one turn, not a chat. Give a prompt to start-session, or leave it out.",
    );
  return withClient(flags, async (perdure) => {
    const { chat } = await import("../../chat/index.ts");
    await chat(perdure, await turnOptionsOf(perdure, flags), flags);
  });
}

export function registerChatCommand(program: Command): void {
  withTurnFlags(withSessionFlags(program.command("chat").alias("tui")))
    .description("chat in the terminal; piped input is read as one prompt or /command a line")
    .action((flags: TurnFlags) => openChat(flags));
}
