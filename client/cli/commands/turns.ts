import type { Command } from "commander";
import type { Perdure, Turn, TurnOptions } from "../../index.ts";
import {
  type TurnFlags,
  turnOptionsOf,
  withClient,
  withOutputFlags,
  withSessionFlags,
  withTurnFlags,
} from "../flags.ts";
import { openChat } from "./chat.ts";

function runTurn(
  flags: TurnFlags,
  begin: (perdure: Perdure, options: TurnOptions) => Promise<Turn>,
  echoPrompts = false,
): Promise<void> {
  return withClient(flags, async (perdure) => {
    const { exitCodeOf, followTurn, printResult } = await import("../../terminal/follow.ts");
    const options = await turnOptionsOf(perdure, flags);
    const result = await followTurn(perdure, { ...flags, echoPrompts }, (signal) =>
      begin(perdure, { ...options, signal }),
    );
    process.exitCode = exitCodeOf(result, flags);
    await printResult(perdure, result, flags);
  });
}

export function registerTurnCommands(program: Command): void {
  withTurnFlags(withSessionFlags(program.command("start-session [prompt]")))
    .description("start a session and follow its turn; without a prompt, chat")
    .action((prompt: string | undefined, flags: TurnFlags) =>
      prompt === undefined ? openChat(flags) : runTurn(flags, (perdure, options) => perdure.start(prompt, options)),
    );

  withTurnFlags(withSessionFlags(program.command("run-script <file>")))
    .description("run a .ts, .js or .py script as a session, with no model")
    .option("--input <json>", "what the script reads as `input`; @FILE reads it from a file")
    .action(async (file: string, flags: TurnFlags & { input?: string }) => {
      const { source, ...script } = await (await import("../script-file.ts")).readScriptFile(file, flags.input);
      await runTurn(flags, (perdure, options) => perdure.startScript(source, { ...options, ...script }));
    });

  withTurnFlags(program.command("send <id> <prompt>"))
    .description("add a turn to a session, or steer the one that runs")
    .action((id: string, prompt: string, flags: TurnFlags) =>
      runTurn(flags, async (perdure, options) => perdure.send(await perdure.completeId(id), prompt, options)),
    );

  withTurnFlags(program.command("resume <id> [prompt]"))
    .description("go on from the checkpoint; with a prompt, close the interrupted calls and start a new turn")
    .action((id: string, prompt: string | undefined, flags: TurnFlags) =>
      runTurn(flags, async (perdure, options) => perdure.resume(await perdure.completeId(id), prompt, options)),
    );

  withOutputFlags(program.command("attach <id>"))
    .description("follow the current turn to its end, or report the last one")
    .option("-y, --yes", "for the rest of this turn, approve all that policy does not deny")
    .action((id: string, flags: TurnFlags) =>
      runTurn(
        flags,
        async (perdure, { signal, yes }) => perdure.attach(await perdure.completeId(id), { signal, yes }),
        true,
      ),
    );

  withTurnFlags(program.command("compact <id>"))
    .description("replace the model's view of a conversation with a summary")
    .action((id: string, flags: TurnFlags) =>
      runTurn(flags, async (perdure, options) => perdure.compact(await perdure.completeId(id), options)),
    );
}
