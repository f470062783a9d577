import { createInterface } from "node:readline";
import { describeError, UsageError } from "../../core/errors.ts";
import { EXIT_CODES, USAGE_EXIT_CODE } from "../terminal/exit-codes.ts";
import { exitCodeOf, type FollowFlags, followTurn, printResult } from "../terminal/follow.ts";
import { askLine, confirm, isInteractive, print, printJson, remark } from "../terminal/io.ts";
import type { Turn, TurnResult } from "../index.ts";
import { type CommandOptions, type Dialogue, runLine } from "../slash/index.ts";

/** The chat without a screen: each line of input is a prompt or a command. The first line that fails sets the exit code. */
export async function chatInLines(dialogue: Dialogue, flags: FollowFlags): Promise<void> {
  const outcomes: object[] = [];
  let lastTurn: TurnResult | undefined;
  let exitCode = 0;
  let count = 0;

  const show = (line: string, outcome: { text: string } | { error: { message: string } }): void => {
    if (flags.json) outcomes.push({ line, ...outcome });
    if (flags.events) printJson({ type: "command", line, ...outcome }, true);
    if ("error" in outcome) remark(outcome.error.message, "red");
    else if (!flags.json && !flags.events) print(outcome.text);
  };
  const follow = async (line: string, begin: (signal: AbortSignal) => Promise<Turn>): Promise<number> => {
    lastTurn = await followTurn(dialogue.perdure, flags, begin);
    if (flags.json) outcomes.push({ line, ...lastTurn });
    else await printResult(dialogue.perdure, lastTurn, flags);
    return exitCodeOf(lastTurn, flags);
  };

  for await (const line of readLines()) {
    count++;
    let code = 0;
    try {
      const result = await runLine(dialogue, line, commandOptions(flags));
      if (result.kind === "exit") break;
      if (result.kind === "prompt")
        code = await follow(line, (signal) => dialogue.send(result.prompt, { signal, mentions: result.mentions }));
      else if (result.kind === "turn")
        code = await follow(line, (signal) => dialogue.perdure.attach(result.turn.sessionId, { signal }));
      else show(line, { text: result.text });
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      show(line, { error: describeError(error) });
      code = USAGE_EXIT_CODE;
    }
    exitCode ||= code;
    if (isInteractive() || (code !== EXIT_CODES.waiting && code !== EXIT_CODES.cancelled)) continue;
    // A later prompt would wait behind this turn, or close it.
    remark("Any further lines were not sent.", "yellow");
    exitCode = code;
    break;
  }
  if (count === 0 && !isInteractive())
    throw new UsageError('There was no input. Pipe in one prompt a line, or give one: perdure start-session "…"');
  if (flags.json) printJson({ ...lastTurn, sessionId: dialogue.sessionId ?? null, lines: outcomes });
  process.exitCode = exitCode;
}

function commandOptions({ json, events }: FollowFlags): CommandOptions {
  if (!isInteractive() || json || events) return {};
  return {
    confirm(question, details): Promise<boolean> {
      remark(details);
      return confirm(question);
    },
  };
}

async function* readLines(): AsyncGenerator<string> {
  for await (const line of isInteractive() ? askLines() : createInterface({ input: process.stdin })) {
    // Bytes that are not UTF-8 have become U+FFFD by now.
    if (line.includes("\0") || line.includes("\ufffd"))
      throw new UsageError("The input is not UTF-8 text. Convert it first.");
    if (line.trim()) yield line.trim();
  }
}

/** Holds the terminal only while it asks, so that approvals can have it in between. */
async function* askLines(): AsyncGenerator<string> {
  for (let line = await askLine("> "); line !== undefined; line = await askLine("> ")) yield line;
}
