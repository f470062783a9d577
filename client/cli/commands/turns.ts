import { type Command, Option } from "commander";
import { BUILT_IN_COMMANDS, type CommandReply, findCommand, parseCommand } from "../../../core/slash.ts";
import type { Perdure, Turn, TurnOptions } from "../../index.ts";
import { isInteractive, print, printJson, remark } from "../../terminal/io.ts";
import {
  settingsOptionsOf,
  type TurnFlags,
  turnOptionsOf,
  withClient,
  withOutputFlags,
  withSessionFlags,
  withTurnFlags,
} from "../flags.ts";
import { openChat } from "./chat.ts";

interface ScriptFlags extends TurnFlags {
  input?: string;
  plan?: boolean;
  dryRun?: boolean;
  force?: boolean;
}

type Begin = (perdure: Perdure, options: TurnOptions) => Promise<Turn>;
type Showing = { echoPrompts?: boolean; file?: string };

function runTurn(flags: TurnFlags, begin: Begin, showing?: Showing): Promise<void> {
  return withClient(flags, (perdure) => showTurn(perdure, flags, begin, showing));
}

async function showTurn(perdure: Perdure, flags: TurnFlags, begin: Begin, showing?: Showing): Promise<void> {
  const { exitCodeOf, followTurn, printResult } = await import("../../terminal/follow.ts");
  const options = await turnOptionsOf(perdure, flags);
  const result = await followTurn(perdure, { ...flags, ...showing }, (signal) =>
    begin(perdure, { ...options, signal }),
  );
  process.exitCode = exitCodeOf(result, flags);
  await printResult(perdure, result, { ...flags, ...showing });
}

/** A line such as "/tmp is full" only looks like a command, so one that names none stays a prompt. */
async function expand(perdure: Perdure, line: string, flags: TurnFlags, id?: string): Promise<CommandReply> {
  const asked = parseCommand(line);
  if (!asked) return { prompt: line };
  const sessionId = id === undefined ? (await turnOptionsOf(perdure, flags)).sessionId : await perdure.completeId(id);
  const host = { ...settingsOptionsOf(flags), confirmTrust: undefined, sessionId };
  const isBuiltIn = findCommand(BUILT_IN_COMMANDS, asked.name);
  if (!isBuiltIn && findCommand(await perdure.commands(host), asked.name))
    return perdure.runCommand(asked.name, asked.argument, host);
  remark(
    `/${asked.name} is ${isBuiltIn ? "a command only in the chat" : "no command"}, so the line is sent as a prompt.`,
    "yellow",
  );
  return { prompt: line };
}

type SendPrompt = (perdure: Perdure, prompt: string, options: TurnOptions) => Promise<Turn>;

function runPrompt(line: string, flags: TurnFlags, send: SendPrompt, id?: string): Promise<void> {
  return withClient(flags, async (perdure) => {
    const reply = await expand(perdure, line, flags, id);
    if ("text" in reply) return flags.json || flags.events ? printJson(reply, flags.events) : print(reply.text);
    await showTurn(perdure, flags, (_, options) =>
      send(perdure, reply.prompt, { ...options, mentions: reply.mentions }),
    );
  });
}

async function runScript(file: string, flags: ScriptFlags): Promise<void> {
  const { source, ...script } = await (await import("../script-file.ts")).readScriptFile(file, flags.input);
  await withClient(flags, async (perdure) => {
    if (flags.plan) {
      const { sessionId } = await turnOptionsOf(perdure, flags);
      const plan = await perdure.planScript(source, { ...settingsOptionsOf(flags), sessionId, ...script });
      return (await import("../previews.ts")).printPlan(plan, undefined, flags.json);
    }
    const canAsk = isInteractive() && !flags.json && !flags.events && flags.session === undefined && !flags.continue;
    const earlier = canAsk && (await (await import("../rerun.ts")).offerAmend(perdure, script.name, flags.workspace));
    const begin: Begin = (_, options) =>
      earlier
        ? perdure.amend(earlier, source, { ...options, ...script, id: undefined })
        : perdure.startScript(source, { ...options, ...script });
    await showTurn(perdure, flags, begin, { file });
  });
}

async function amend(typed: string, file: string, flags: ScriptFlags): Promise<void> {
  const { source, ...script } = await (await import("../script-file.ts")).readScriptFile(file, flags.input);
  const details = { ...script, force: flags.force };
  await withClient(flags, async (perdure) => {
    const id = await perdure.completeId(typed);
    if (!flags.dryRun)
      return showTurn(perdure, flags, (_, options) => perdure.amend(id, source, { ...options, ...details }), { file });
    const preview = await perdure.amend(id, source, { ...details, dryRun: true });
    await (await import("../previews.ts")).printAmendPreview(preview, flags);
  });
}

function resume(typed: string, prompt: string | undefined, flags: TurnFlags): Promise<void> {
  const restart: SendPrompt = async (perdure, text, options) =>
    perdure.resume(await perdure.completeId(typed), text, options);
  if (prompt !== undefined) return runPrompt(prompt, flags, restart, typed);
  return withClient(flags, async (perdure) => {
    const id = await perdure.completeId(typed);
    if ((await perdure.result(id)).state === "completed")
      remark(`There is nothing to resume: the last turn completed. Add one with: perdure send ${id} PROMPT`, "yellow");
    await showTurn(perdure, flags, (_, options) => perdure.resume(id, undefined, options));
  });
}

export function registerTurnCommands(program: Command): void {
  withTurnFlags(withSessionFlags(program.command("start-session [prompt]")))
    .description("start a session and follow its turn; without a prompt, chat")
    .action((prompt: string | undefined, flags: TurnFlags) =>
      prompt === undefined
        ? openChat(flags)
        : runPrompt(prompt, flags, (perdure, text, options) => perdure.start(text, options)),
    );

  withTurnFlags(withSessionFlags(program.command("run-script <file>")))
    .description("run a .ts, .js or .py script as a session, with no model")
    .option("--input <json>", "what the script reads as `input`; @FILE reads it from a file")
    .addOption(new Option("--plan", "only show what it would do; nothing changes").conflicts(["events", "detach"]))
    .action(runScript);

  withTurnFlags(program.command("amend <id> <file>"))
    .description("go on with a fixed script in place of the one that failed, repeating nothing")
    .option("--input <json>", "another `input` than the failed script's; @FILE reads it from a file")
    .addOption(
      new Option("--dry-run", "only show what would be reused, run again, new and no longer made").conflicts([
        "events",
        "detach",
      ]),
    )
    .option("--force", "go ahead even if a finished call is no longer asked for, or would miss a change")
    .action(amend);

  withTurnFlags(program.command("send <id> <prompt>"))
    .description("add a turn to a session, or steer the one that runs")
    .action((id: string, prompt: string, flags: TurnFlags) =>
      runPrompt(
        prompt,
        flags,
        async (perdure, text, options) => perdure.send(await perdure.completeId(id), text, options),
        id,
      ),
    );

  withTurnFlags(program.command("resume <id> [prompt]"))
    .description("go on from the checkpoint, or amend a failed script unchanged; a prompt starts a new turn instead")
    .action(resume);

  withOutputFlags(program.command("attach <id>"))
    .description("follow the current turn to its end, or report the last one")
    .option("-y, --yes", "for the rest of this turn, approve all that policy does not deny")
    .action((id: string, flags: TurnFlags) =>
      runTurn(
        flags,
        async (perdure, { signal, yes }) => perdure.attach(await perdure.completeId(id), { signal, yes }),
        { echoPrompts: true },
      ),
    );

  withTurnFlags(program.command("compact <id>"))
    .description("replace the model's view of a conversation with a summary")
    .action((id: string, flags: TurnFlags) =>
      runTurn(flags, async (perdure, options) => perdure.compact(await perdure.completeId(id), options)),
    );
}
