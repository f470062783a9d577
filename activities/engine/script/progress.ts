import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import { roundOf } from "../../../core/phases.ts";
import type { ScriptRun } from "../../../core/session.ts";
import { oneLine } from "../../../core/text.ts";
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { isRelays } from "../../../sandbox/cpython/protocol.ts";
import { conductOf } from "../calls/gate.ts";
import { isLasting } from "../conduct.ts";
import { judge, leavesWork } from "../ledger/recorded.ts";
import type { SliceDraft } from "./draft.ts";
import { showMedia } from "./functions/attach-media.ts";
import { learnShape } from "./learned-shapes.ts";

// What the report on a script will need is kept in the checkpoint, so that a failed or cancelled one needs no replay.

const LISTED_REFUSALS = 5;
const REFUSAL_CODES = new Set<unknown>(["PRIVATE_ADDRESS", "REDIRECT_REFUSED"]);
const RECENT_PROCESSES = 100;
const WAITS_ON_A_PROCESS = new Set(["process.wait", "process.status"]);

/** A script can catch a refusal and carry on as if the other side were down, so the report names it. */
function noteRefusal(run: ScriptRun, summary: string, { name, code, message }: ErrorInfo): void {
  if (name !== "Denied" && !REFUSAL_CODES.has(code)) return;
  const refusals = (run.refusals ??= { count: 0, first: [] });
  const line = `${summary}: ${oneLine(message.replace(/^\S+: /, ""), 300)}`;
  refusals.count++;
  if (refusals.first.length < LISTED_REFUSALS && !refusals.first.includes(line)) refusals.first.push(line);
}

export async function noteSettled(draft: SliceDraft, { id, outcome, by }: Settled): Promise<void> {
  const { step, run, live, toolbox } = draft;
  const call = live.waiting.get(id);
  if (!call || call.name === "sleep" || isRelays(call)) return;
  const conduct = toolbox.tools.get(call.name)?.tool.inline ? undefined : conductOf(toolbox, call);
  if (conduct && by !== "person") {
    const { state } = judge(conduct, outcome);
    run.hasFailures ||= leavesWork(conduct, state);
    if (by === "ledger" && isLasting(conduct) && state === "done") run.reused = (run.reused ?? 0) + 1;
  }
  if (!outcome.ok) return noteRefusal(run, draft.label(call).summary, outcome.error);
  run.hasResults ||= call.name !== "previous_results" && call.name !== "previous_logs";
  // The media of a direct call go with that call's own result.
  if (toolbox.tools.get(call.name)?.tool.media === "shown" && !run.direct) await showMedia(step, run, outcome.value);
  if (by === "ledger") return;
  const round = roundOf(step.turn);
  if (round && WAITS_ON_A_PROCESS.has(call.name)) round.waited = true;
  const processId = isJsonObject(outcome.value) ? outcome.value.process_id : undefined;
  if (round && typeof processId === "string")
    round.processIds = [...(round.processIds ?? []).slice(1 - RECENT_PROCESSES), processId];
  const warning = draft.toolbox.tools.get(call.name)?.tool.warn?.(outcome.value, call.args as JsonObject);
  if (warning && !run.notes.includes(warning)) run.notes.push(warning);
  await learnShape(draft, call.name, outcome.value);
}
