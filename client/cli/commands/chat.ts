import type { Command } from "commander";
import { UsageError } from "../../../core/errors.ts";
import type { TurnFlags } from "../flags.ts";

export async function openChat(_flags: TurnFlags): Promise<void> {
  throw new UsageError('Give a prompt: perdure start-session "…"');
}

export function registerChatCommand(_program: Command): void {}
