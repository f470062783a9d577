import { scriptOf } from "../../../core/phases.ts";
import { interruptCall } from "../calls/interrupt.ts";
import { bulleted } from "../ledger/refusals.ts";
import type { Step } from "../step/step.ts";
import { finishScript, keepLateOutcomes } from "./finish.ts";
import { CANCELLED } from "./report.ts";

/** Ends the session's script, if it has one, after a user's cancel. */
export async function interruptScript(step: Step): Promise<void> {
  const run = scriptOf(step.turn);
  if (!run) return;
  const ids = run.open.map((call) => call.id);
  await Promise.all(ids.map((id) => interruptCall(step, id)));
  await keepLateOutcomes(step, run, ids);
  const subagents = run.subagents.map((id) => `subagent ${id} (Interrupted)`);
  if (subagents.length > 0)
    run.notes.unshift(`These were cut off, and may have done part of their task:\n${bulleted(subagents)}`);
  await finishScript(step, run, { ok: false, error: CANCELLED });
}
