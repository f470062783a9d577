// What a model or a person is told when the ledger stops a script.
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import type { Lap } from "../../../core/ledger.ts";
import type { ScriptRun } from "../../../core/session.ts";
import type { Language } from "../../../core/settings/scripts.ts";
import { oneLine, plural, tailOf } from "../../../core/text.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import { NOT_JOURNALED } from "../../../sandbox/cpython/protocol.ts";
import type { Conduct } from "../conduct.ts";
import type { Call } from "../live/identity.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { describeCalls, nameCall } from "./account.ts";
import { firstLineFor } from "./directive.ts";
import { type Entry, hasActed } from "./ledger.ts";
import { type Recall, targetOf } from "./recall.ts";

export const WOULD_REPEAT = "WouldRepeat";
export const AMEND_REFUSED = "AmendRefused";

/** What to know before amending a CPython script. */
export const FORCED_AMEND =
  "A call with other arguments, such as a new random id or time, runs as a new call. All that Python did by itself is done again.";

const SHOWN_LENGTH = 400;

export interface Repeat {
  call: Call;
  entry: Entry;
}

export interface AmendForecast {
  /** The amend's effects. One with an `entry` is reused. */
  calls: (Call & { conduct: Conduct; entry?: Entry })[];
  unasked: Entry[];
  /** Why the walk did not reach the script's end. */
  incomplete?: string;
  skipped?: { call: AskedCall; change: AskedCall };
  /** A file that reused calls had added to, and that is gone. */
  lostFile?: string;
}

export function bulleted(lines: string[]): string {
  return lines.map((line) => `- ${line}`).join("\n");
}

/** Empty if there are no lines. */
export function section(title: string, lines: string[] = []): string {
  return lines.length > 0 ? `${title}\n${bulleted(lines)}` : "";
}

export const describeEntries = (toolbox: Toolbox, entries: Entry[]): string =>
  bulleted(
    describeCalls(
      toolbox,
      entries.map(({ name, args, state }) => ({ name, args, cause: state === "uncertain" ? "uncertain" : undefined })),
    ),
  );

/** Without a `language`, it is a direct call. */
export function repeatRefusal(
  toolbox: Toolbox,
  recall: Recall,
  { call, entry }: Repeat,
  language?: Language,
): ErrorInfo {
  const named = nameCall(toolbox, call);
  const opening =
    call.key === entry.key
      ? `${named} did not run, because an unfinished script already made this call.`
      : `${named} did not run, because it could repeat work that an unfinished script did with the same tool.`;
  const done = describeEntries(
    toolbox,
    [...recall.ledger.spent, ...recall.ledger.list(hasActed)].filter((each) => each.job === entry.job),
  );
  const ways = language
    ? `Send the script again with one of these as its first line:\n${bulleted([
        `\`${firstLineFor(language, "amend")}\` if it is that script, fixed. Finished calls give their recorded results and only the rest run. ${language === "cpython" ? FORCED_AMEND : "Its random ids and clock come out as before."}`,
        `\`${firstLineFor(language, "repeat")}\` if it is other work, or is meant to be done again. Every call runs.`,
      ])}`
    : "If it is meant to run all the same, make this exact call again.";
  return { name: WOULD_REPEAT, message: `${opening} That script did:\n${done}\n${ways}` };
}

/** Two texts, each shown from a little before the place where they part. */
export function contrast(before: string, after: string): [before: string, after: string] {
  let same = 0;
  while (same < before.length && before[same] === after[same]) same++;
  const from = same > SHOWN_LENGTH / 2 ? same - SHOWN_LENGTH / 4 : 0;
  const show = (text: string): string => `${from ? "…" : ""}${oneLine(tailOf(text, text.length - from), SHOWN_LENGTH)}`;
  return [show(before), show(after)];
}

function contrastCalls(old: AskedCall, now: AskedCall): string {
  const [before, after] = contrast(JSON.stringify(old.args), JSON.stringify(now.args));
  return `Before: ${old.name}(${before})\nNow:    ${now.name}(${after})`;
}

/** Why an amend may not go ahead, with how to change it, and apart from that what forcing it would mean. */
export function faultOfAmend(
  toolbox: Toolbox,
  { calls, unasked, incomplete, skipped, lostFile }: AmendForecast,
  language: Language,
): { reason: string; ifForced: string } | undefined {
  const [old] = unasked;
  if (old) {
    const like = calls.find((call) => !call.entry && targetOf(call) === targetOf(old));
    const lost = `${incomplete ? "does not reach" : "no longer asks for"} ${plural(unasked.length, "call")} that took effect, or may have`;
    const lines = [
      `It ${lost}${incomplete ? `. A trial run with stand-in results stopped early: ${incomplete}.` : ":"}`,
      describeEntries(toolbox, unasked),
      ...(like
        ? ["A call with other arguments is a new call, so this work would be done twice.", contrastCalls(old, like)]
        : []),
      "Keep the finished calls exactly as they were, and change only what has not run.",
    ];
    return { reason: lines.join("\n"), ifForced: "go ahead as it is" };
  }
  if (skipped) {
    const fresh = language === "python" ? "await fresh(lambda: …)" : "await fresh(() => …)";
    const reason =
      `It changes a file, with ${nameCall(toolbox, skipped.change)}, and would then skip ${nameCall(toolbox, skipped.call)}, which has already run and would not see that change.\n` +
      `To run that call again, write it as \`${fresh}\`.`;
    return { reason, ifForced: "skip it all the same" };
  }
  if (!lostFile) return undefined;
  const reason =
    `The earlier script added to ${lostFile}, which is gone. The amend would skip those calls, and the new file would lack what they wrote.\n` +
    "Put the file back, or have the script write it anew inside `fresh` first, after which those calls run again.";
  return { reason, ifForced: "skip them all the same" };
}

/** Undefined if the amend may go ahead. */
export function amendRefusal(
  toolbox: Toolbox,
  forecast: AmendForecast,
  run: Pick<ScriptRun, "answers" | "hasActed">,
  language: Language,
): ErrorInfo | undefined {
  const fault = faultOfAmend(toolbox, forecast, language);
  if (!fault) return undefined;
  const opening = run.hasActed ? "The amend was stopped." : "The amend did nothing.";
  const firstLine = `make the first line \`${firstLineFor(language, "amend force")}\``;
  const force = run.answers.length > 0 ? firstLine : `${firstLine} (from a command, amend with --force)`;
  return { name: AMEND_REFUSED, message: `${opening}\n${fault.reason} To ${fault.ifForced}, ${force}.` };
}

export function otherInputRefusal({ number }: Lap, input: Json): ErrorInfo {
  const message = `The script stopped in lap ${number}, whose input was ${oneLine(JSON.stringify(input), SHOWN_LENGTH)}. With another, it could do the earlier laps again. Give no input, or amend with --force.`;
  return { name: AMEND_REFUSED, message };
}

export function unforcedRefusal(language: Language): ErrorInfo {
  const force = `amend with --force, or with the first line \`${firstLineFor(language, "amend force")}\``;
  const message = `${NOT_JOURNALED}, so an amend of it cannot be checked first. Nothing ran. To go ahead, ${force}. Finished tool calls then give their recorded results. ${FORCED_AMEND}`;
  return { name: AMEND_REFUSED, message };
}

export const NOTHING_TO_AMEND: ErrorInfo = {
  name: AMEND_REFUSED,
  message:
    "There is nothing to amend: no script is unfinished, and the last one had no failed call. Run this as a new script, without @amend.",
};
