import type { Command } from "commander";
import type { PendingRequest } from "../../../core/session.ts";
import type { Perdure } from "../../index.ts";
import { withSession } from "../flags.ts";
import { printJson } from "../../terminal/io.ts";

interface Flags {
  json?: boolean;
  request?: string;
  all?: boolean;
  always?: boolean;
  reason?: string;
  by?: string;
}

function stop(signal: "cancel" | "pause", typed: string, { json }: Flags): Promise<void> {
  return withSession(typed, async (perdure, id) => {
    const result = await perdure[signal](id);
    if (json) printJson(result);
    else await (await import("../../terminal/outcome.ts")).explainStop(perdure, signal, result);
  });
}

function decide(
  verb: string,
  typed: string,
  { json }: Flags,
  settle: (perdure: Perdure, id: string) => Promise<PendingRequest[]>,
): Promise<void> {
  return withSession(typed, async (perdure, id) => {
    const settled = await settle(perdure, id);
    await (await import("../../terminal/outcome.ts")).reportDecision(perdure, id, { verb, settled, json });
  });
}

function withDecisionFlags(command: Command): Command {
  return command
    .option("--request <id>", "the request to settle (default: the oldest)")
    .option("--by <name>", "who decided (default: your user name)")
    .option("--json", "print the turn as JSON");
}

export function registerControlCommands(program: Command): void {
  program
    .command("cancel <id>")
    .description("stop the turn and its foreground commands; the session is kept")
    .option("--json", "print the turn as JSON")
    .action((id: string, flags: Flags) => stop("cancel", id, flags));

  program
    .command("pause <id>")
    .description("let running calls finish, and start no more")
    .option("--json", "print the turn as JSON")
    .action((id: string, flags: Flags) => stop("pause", id, flags));

  withDecisionFlags(program.command("approve <id> [request]"))
    .description("approve a call that the session waits for")
    .option("--all", "approve every call that waits")
    .option("--always", "also allow such calls for the rest of the session")
    .action((typed: string, request: string | undefined, { json, ...flags }: Flags) =>
      decide("Approved", typed, { json }, (perdure, id) => perdure.approve(id, { request, ...flags })),
    );

  withDecisionFlags(program.command("deny <id> [request]"))
    .description("deny a call, or decline a question")
    .option("--all", "deny all that waits")
    .option("--reason <text>", "tell the script why")
    .action((typed: string, request: string | undefined, { json, ...flags }: Flags) =>
      decide("Denied", typed, { json }, (perdure, id) => perdure.deny(id, { request, ...flags })),
    );

  withDecisionFlags(program.command("answer <id> <text>"))
    .description("answer a question, with text or with JSON for a form")
    .action((typed: string, text: string, { json, ...flags }: Flags) =>
      decide("Answered", typed, { json }, (perdure, id) => perdure.answer(id, text, flags)),
    );
}
