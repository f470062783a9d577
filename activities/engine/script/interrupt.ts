import { scriptOf } from "../../../core/phases.ts";
import { interruptCall } from "../calls/interrupt.ts";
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
  await finishScript(step, run, { ok: false, error: CANCELLED });
}
