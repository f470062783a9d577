import { isJsonObject, type JsonObject } from "../../../core/json.ts";
import { roundOf } from "../../../core/phases.ts";
import type { ScriptRun } from "../../../core/session.ts";
import { wellFormed } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { Step } from "../step/step.ts";
import type { SliceDraft } from "./draft.ts";
import { learnShape } from "./learned-shapes.ts";

// What the report on a script will need is kept in the checkpoint, so that a failed or cancelled one needs no replay.

const LOG_SHARE = 5000;
const RECENT_CALLS = 20;
const RECENT_PROCESSES = 100;
const WAITS_ON_A_PROCESS = new Set(["process.wait", "process.status"]);

export function noteLogs(step: Step, { id, logs }: ScriptRun, lines: string[]): void {
  if (lines.length === 0) return;
  const text = wellFormed(`${lines.join("\n")}\n`);
  step.emit({ type: "log", parent: id, text: text.slice(0, -1) });
  const room = LOG_SHARE - logs.head.length;
  const tail = logs.tail + text.slice(room);
  logs.head += text.slice(0, room);
  logs.omitted += Math.max(0, tail.length - LOG_SHARE);
  logs.tail = tail.slice(-LOG_SHARE);
}

export function logsOf({ logs: { head, tail, omitted } }: ScriptRun): string {
  return wellFormed(`${head}${omitted > 0 ? `\n… ${omitted} characters left out …\n` : ""}${tail}`).trimEnd();
}

export function noteCompleted(run: ScriptRun, summary: string, hasResult = true): void {
  const { completed } = run;
  run.hasResults ||= hasResult;
  completed.count++;
  completed.recent = [...completed.recent.slice(1 - RECENT_CALLS), summary];
}

export async function noteSettled(draft: SliceDraft, id: number, outcome: Outcome): Promise<void> {
  const { step, run, live } = draft;
  const call = live.waiting.get(id);
  if (!call || !outcome.ok || call.name === "sleep") return;
  noteCompleted(run, draft.label(call).summary, call.name !== "previous_results");
  const round = roundOf(step.turn);
  if (round && WAITS_ON_A_PROCESS.has(call.name)) round.waited = true;
  const processId = isJsonObject(outcome.value) ? outcome.value.process_id : undefined;
  if (round && typeof processId === "string")
    round.processIds = [...(round.processIds ?? []).slice(1 - RECENT_PROCESSES), processId];
  const warning = draft.toolbox.tools.get(call.name)?.tool.warn?.(outcome.value, call.args as JsonObject);
  if (warning && !run.notes.includes(warning)) run.notes.push(warning);
  await learnShape(draft, call.name, outcome.value);
}
