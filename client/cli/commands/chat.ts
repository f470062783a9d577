import type { Command } from "commander";
import { type TurnFlags, turnOptionsOf, withClient, withSessionFlags, withTurnFlags } from "../flags.ts";

export function openChat(flags: TurnFlags): Promise<void> {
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
