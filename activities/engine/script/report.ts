import type { ErrorInfo } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { ScriptRun } from "../../../core/session.ts";
import type { Account } from "../../../core/ledger.ts";
import { awaited, type Language } from "../../../core/settings/scripts.ts";
import { clip, formatCount, plural } from "../../../core/text.ts";
import type { ToolResultBlock } from "../../../core/transcript.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import type { JournalCall } from "../../../sandbox/journal.ts";
import { textOfOutcome, textOfValue } from "../calls/describe.ts";
import type { Closing } from "../ledger/close-script.ts";
import { firstLineFor } from "../ledger/directive.ts";
import { AMEND_REFUSED, FORCED_AMEND, section, WOULD_REPEAT } from "../ledger/refusals.ts";
import type { AnyTool, Toolbox } from "../toolbox/toolbox.ts";
import { logsOf } from "./logs.ts";

// What the model is told. Each part is capped, keeping its head and tail.

const VALUE_LENGTH = 20_000;
const ERROR_LENGTH = 8000;
const DIRECT_RESULT_LENGTH = 50_000;
const LISTED_UNCERTAIN = 10;

export const CANCELLED: ErrorInfo = { name: "Cancelled", message: "The user cancelled the script." };

interface EndedScript extends Closing {
  run: ScriptRun;
  end: ScriptEnd;
  language: Language;
}

export async function reportOnScript(toolbox: Toolbox, script: EndedScript): Promise<string> {
  const { run, end } = script;
  const logs = logsOf(run, script.language);
  const parts = end.ok
    ? [...describeSuccess(end, logs), describeLeftovers(script)]
    : describeFailure(script, end, logs);
  const remarks = run.refused ? [] : await toolbox.remarks();
  return [
    ...parts,
    describeSpent(script),
    describeRefusals(script),
    ...run.notes,
    clip(remarks.join("\n"), ERROR_LENGTH),
  ]
    .filter(Boolean)
    .join("\n\n");
}

function describeSuccess({ value }: ScriptEnd & { ok: true }, logs: string): string[] {
  if (value === null) return [logs || "The script finished with no output. Return or log what you need to see."];
  const text = clip(textOfValue(value), VALUE_LENGTH);
  const shown = text.trim() ? text : JSON.stringify(text);
  return logs ? [logs, `Returned: ${shown}`] : [shown];
}

function describeUncertain({ uncertain, uncertainCount }: Account): string {
  const lines = uncertain
    .slice(0, LISTED_UNCERTAIN)
    .map(({ id, summary, cause }) => `${summary} [${cause}, call ${id}]`);
  if (uncertainCount > lines.length) lines.push(`and ${formatCount(uncertainCount - lines.length)} more`);
  return section("Uncertain, since each may or may not have taken effect:", lines);
}

const uncertainAdvice = (language: Language): string =>
  `An uncertain call is not sent again: an amend gives it the same error or status, which the script can catch. If you find that it did not take effect, send it alone in a script whose first line is \`${firstLineFor(language, "repeat")}\`. An amend then uses that new result.`;

/** A script that completed has dealt with its failures, and is told only what it may not know. */
function describeLeftovers({ run, account, language }: EndedScript): string {
  const reused = run.job === undefined ? [] : [`The amend reused ${plural(run.reused ?? 0, "finished call")}.`];
  const uncertain = account?.uncertainCount ? [describeUncertain(account), uncertainAdvice(language)] : [];
  return [...reused, ...uncertain].join("\n");
}

function describeFailure(
  { run, account, reads, language }: EndedScript,
  { error }: ScriptEnd & { ok: false },
  logs: string,
): string[] {
  const message = clip(error.message, ERROR_LENGTH);
  if (run.refused) return [`Nothing ran. ${error.name}:\n${message}`];
  const isStop = error.name === WOULD_REPEAT || error.name === AMEND_REFUSED;
  // The ledger's own message says what was done, and how to go on.
  if (isStop && !run.hasActed) return [`${error.name}: ${message}`];
  const opening =
    error === CANCELLED
      ? message
      : `The script failed${error.line ? ` at line ${error.line}` : ""}. ${error.name}: ${message}`;
  const shownLogs = logs && `Logs:\n${logs}`;
  const hasEffects = account !== undefined && account.done.length + account.uncertainCount > 0;
  const previous = awaited(language, "previous_results()");
  const earlier = `In the next script, \`${previous}\` gives [{ name, arguments, value }] for its ${plural(reads, "finished read")}.`;
  if (!hasEffects)
    return [opening, shownLogs, section("Failed:", run.hasActed ? account?.failed : []), reads > 0 ? earlier : ""];
  const lists = [
    section("Succeeded, and not undone:", account.done),
    section("Failed:", account.failed),
    describeUncertain(account),
  ].filter(Boolean);
  const advice = [
    `To go on, fix the script and send all of it again with this first line:\n${firstLineFor(language, "amend")}`,
    "Calls that succeeded then give their recorded results and do not run. Keep all their arguments as they were" +
      (language === "cpython"
        ? `. ${FORCED_AMEND}`
        : ", or the amend is refused. Random ids and the clock come out the same.") +
      (account.failed.length > 0 ? " Calls that failed run again." : ""),
    `You can run scripts that only read first. In those, \`${previous}\` gives each finished call with its result.`,
    ...(account.uncertainCount > 0 ? [uncertainAdvice(language)] : []),
  ];
  return [opening, shownLogs, lists.join("\n"), isStop ? "" : advice.join("\n")];
}

/** What a failed script has used up that its effects do not show. */
function describeSpent({ run, end, events, language }: EndedScript): string {
  if (end.ok || run.refused) return "";
  const amend = `Send it again with the first line \`${firstLineFor(language, "amend")}\``;
  return [
    run.lap &&
      `That was lap ${formatCount(run.lap.number)}, and the earlier laps are done. ${amend} to go on from that lap, with its input.`,
    events &&
      `It had taken ${plural(events, "outside event")}, which will not come again. ${amend} to be given the same.`,
  ]
    .filter(Boolean)
    .join("\n");
}

function describeRefusals({ run: { refusals }, end }: EndedScript): string {
  // The one that ended the script has been named already.
  if (!refusals || (refusals.count === 1 && !end.ok && end.error.message.includes(refusals.first[0]!.slice(-30))))
    return "";
  return section(
    `${plural(refusals.count, "call")} of this script ${refusals.count === 1 ? "was" : "were"} refused, and did not run:`,
    refusals.first,
  );
}

export function reportOnCall(
  callId: string,
  call: JournalCall | undefined,
  tool: AnyTool | undefined,
): ToolResultBlock {
  const outcome = call?.outcome;
  let text = outcome
    ? textOfOutcome(outcome)
    : `Cancelled by the user${call?.name === "subagent" ? ". It may have done part of its task" : " before it started"}.`;
  if (call && outcome?.ok && tool?.display) text = tool.display(outcome.value, call.args as JsonObject);
  const content = [{ type: "text" as const, text: text.trim() ? clip(text, DIRECT_RESULT_LENGTH) : "(empty)" }];
  return { type: "tool_result", callId, content, isError: !outcome?.ok };
}
