import { scriptOf } from "../../../core/phases.ts";
import { interruptCall } from "../calls/interrupt.ts";
import type { Step } from "../step/step.ts";
import { finishScript, keepLateOutcomes } from "./finish.ts";
import { CANCELLED } from "./report.ts";

const LISTED_CALLS = 20;

/** Ends the session's script, if it has one, after a user's cancel. */
export async function interruptScript(step: Step): Promise<void> {
  const run = scriptOf(step.turn);
  if (!run) return;
  const ids = run.open.map((call) => call.id);
  await Promise.all(ids.map((id) => interruptCall(step, id)));
  const unfinished = [
    ...(await keepLateOutcomes(step, run, ids)),
    ...run.subagents.map((id) => `subagent ${id} (Interrupted)`),
  ];
  if (unfinished.length > 0) {
    const lines = unfinished.slice(0, LISTED_CALLS).map((line) => `- ${line}`);
    if (unfinished.length > LISTED_CALLS) lines.push(`- and ${unfinished.length - LISTED_CALLS} more`);
    run.notes.unshift(
      `These calls did not finish. One that was interrupted may have taken effect in part:\n${lines.join("\n")}`,
    );
  }
  await finishScript(step, run, { ok: false, error: CANCELLED });
}
