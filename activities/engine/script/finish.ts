import type { Hash } from "../../../core/json.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import { rootOf, type ScriptRun } from "../../../core/session.ts";
import { clip } from "../../../core/text.ts";
import type { ToolResultBlock } from "../../../core/transcript.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import { callsOf, type JournalSlice, type JournalStart, type Settled } from "../../../sandbox/journal.ts";
import { resultEvent } from "../calls/describe.ts";
import { journalStart } from "../ledger/recorded.ts";
import { PREVIEW_LENGTH, stopTurn } from "../turn/lifecycle.ts";
import { addToUsage } from "../turn/request.ts";
import { answerCalls } from "../turn/round.ts";
import type { Step } from "../step/step.ts";
import { takeFinishedCall } from "./arrivals.ts";
import { ordinalOf } from "./draft.ts";
import { mediaIn } from "./functions/attach-media.ts";
import { keepCutLogs } from "./logs.ts";
import { writeJournal } from "./write-journal.ts";
import { CANCELLED, reportOnCall, reportOnScript } from "./report.ts";
import { peekOf, programOfRun } from "./scopes.ts";
import { AMEND_REFUSED } from "../ledger/refusals.ts";
import { addUncertain } from "../ledger/account.ts";
import { closeScript } from "../ledger/close-script.ts";
import { endProcessOf } from "./process.ts";

const MAX_ABANDONED = 100;

/** A failed script starts nothing more, but lets the calls that it had started finish, so that their results are kept. */
export async function windDown(step: Step, run: ScriptRun, finished: string[]): Promise<void> {
  await keepLateOutcomes(step, run, finished);
  await dropRequests(step, run);
  run.wakeAt = undefined;
  run.parked = run.ready = false;
  if (run.open.length === 0 && run.error) await finishScript(step, run, { ok: false, error: run.error });
}

/** Journals the outcomes of calls that the script will never see. */
export async function keepLateOutcomes(step: Step, run: ScriptRun, ids: string[]): Promise<void> {
  const late: Settled[] = [];
  for (const id of ids) {
    const settled = (await takeFinishedCall(step, run, id))?.settled;
    if (settled) late.push(settled);
  }
  run.hasResults ||= late.some(({ outcome }) => outcome.ok);
  run.hasFailures ||= late.length > 0;
  if (late.length > 0) run.journal = writeJournal(step, { turns: [], lanes: [], late }, run.journal);
}

async function dropRequests(step: Step, run: ScriptRun): Promise<void> {
  const { changes } = step;
  if (run.subagents.length > 0) await abandonSubagents(step, run);
  changes.withdrawRequests = true;
  changes.requests = [];
  changes.subagents = [];
  run.subagents = [];
  run.parked = false;
  run.awaitedEvents = undefined;
}

/** The workflow cancels those that it started. Those that still waited for their turn have no workflow to cancel. */
async function abandonSubagents(step: Step, run: ScriptRun): Promise<void> {
  const { session, turn, changes, services } = step;
  for (const subagent of await services.store.sessions.subagentsOf(rootOf(session))) {
    if (run.subagents.includes(subagent.id)) addToUsage(step, subagent.checkpoint.usage);
    else if (subagent.step === 0 && ordinalOf(run, subagent.parent?.callId ?? "") >= 0)
      changes.neverStarted.push(subagent);
  }
  turn.abandoned = [...(turn.abandoned ?? []), ...run.subagents].slice(-MAX_ABANDONED);
}

/** Returns the journal's last head. */
export async function closeJournal(step: Step, run: ScriptRun, end: ScriptEnd): Promise<Hash> {
  await dropRequests(step, run);
  await endProcessOf(step, run);
  step.services.idleScripts.drop(run.id);
  return writeJournal(step, { turns: [], lanes: [], end }, run.journal);
}

/** Closes a script's journal, and gives its result to whoever asked for it. */
export async function finishScript(step: Step, run: ScriptRun, end: ScriptEnd): Promise<void> {
  const { turn, checkpoint } = step;
  const journal = await closeJournal(step, run, end);
  const round = roundOf(turn);
  enterPhase(turn, round ? { kind: "round", round } : { kind: "done" });
  const toolbox = await step.toolbox();
  const peek = peekOf({ step, toolbox, signal: new AbortController().signal });
  const closing = await closeScript(step, toolbox, run, { journal, completed: end.ok }, peek);
  if (run.answers.length > 0 && closing.account?.uncertainCount)
    turn.script = { account: addUncertain(turn.script?.account, closing.account) };
  if (run.direct) {
    step.emit({ type: "direct_calls", id: run.id, journal });
    return answerCalls(step, await directResults(step, run));
  }

  const language = (await programOfRun({ step, run }))?.language ?? "typescript";
  await keepCutLogs(step, run);
  const text = await reportOnScript(toolbox, { run, end, language, ...closing });
  const content = [{ type: "text" as const, text }, ...run.attachments];
  const media = run.attachments.length > 0 ? { media: run.attachments } : {};
  step.emit({ ...resultEvent(run, end, run.startedAt), preview: text, journal, ...media });
  checkpoint.preview = clip(text, PREVIEW_LENGTH);
  // A script that called nothing, such as one that only looked at earlier results, does not hide those.
  if (run.hasResults) checkpoint.lastJournal = journal;

  const [callId] = run.answers;
  if (callId !== undefined)
    return answerCalls(step, [{ type: "tool_result", callId, content, isError: !end.ok, outcome: end }]);
  await recordOwnScript(step, run, content);
  const isRefused = !end.ok && end.error.name === AMEND_REFUSED && !run.hasActed;
  const reused = isRefused ? 0 : (run.reused ?? 0);
  turn.script = { ...(run.job !== undefined && { reused }), ...(closing.account && { account: closing.account }) };
  if (end.ok) turn.value = step.put(end.value);
  else if (end.error !== CANCELLED) {
    const { name, message, line } = end.error;
    const place = [line && !run.refused && `line ${line}`, run.lap && `lap ${run.lap.number}`]
      .filter(Boolean)
      .join(", ");
    await stopTurn(step, {
      state: "failed",
      error: { name, message: clip(message + (place && ` (${place})`), 20_000) },
    });
  }
}

/** The user's own script enters the transcript, so that a later prompt can build on it. */
async function recordOwnScript(step: Step, run: ScriptRun, result: ToolResultBlock["content"]): Promise<void> {
  const start = await journalStart(step, run.journal);
  const source = "program" in start ? start.program.source : "refused" in start ? start.refused.source : "";
  const text = `I ran this script myself:\n\n${clip(source, 8000)}\n\nIts result:`;
  step.append({ role: "user", content: [{ type: "text", text }, ...result], fromEngine: true });
}

async function directResults(step: Step, run: ScriptRun): Promise<ToolResultBlock[]> {
  const { tools } = await step.toolbox();
  const results = run.answers.map((callId) => reportOnCall(callId, undefined, undefined));
  for await (const call of callsOf(step.readChain<JournalStart | JournalSlice>(run.journal))) {
    const result = reportOnCall(run.answers[call.id] ?? "", call, tools.get(call.name)?.tool);
    if (call.outcome?.ok) result.content.push(...(await mediaIn(step, call.outcome.value)));
    results[call.id] = { ...result, outcome: call.outcome };
  }
  results.at(-1)?.content.push(...run.attachments);
  return results;
}
