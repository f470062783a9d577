import { callEvent } from "../calls/describe.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";

/** How many of a script's calls run at once. It keeps a script far from Temporal's limits on activities and payloads. */
const WINDOW = 100;

export function hasRoomToRelease({ run, live }: SliceDraft): boolean {
  return run.open.length < Math.min(WINDOW, live.waiting.activities.size);
}

/** Fills the window, in the order of asking. The calls commit with the reads that they may depend on. */
export async function releaseCalls(draft: SliceDraft): Promise<void> {
  const { step, run, live } = draft;
  const open = new Set(run.open.map((call) => call.id));
  for (const call of live.waiting.activities.values()) {
    if (!hasRoomToRelease(draft)) return;
    if (open.has(callIdOf(run, call.id))) continue;
    const { recovery, effects, priorFaults } = call.lane;
    const label = draft.label(call);
    await step.runHooks((hooks) => hooks.beforeCall?.(step, { summary: label.summary, effects }));
    const releasedAt = Date.now();
    step.changes.released.push({
      ...label,
      sessionId: step.session.id,
      ordinal: call.id,
      args: call.args,
      recovery,
      releasedAt,
      priorFaults,
    });
    run.open.push({ id: label.id, summary: label.summary, ...(recovery === "unknown" ? { once: true } : {}) });
    if (priorFaults === 0) step.emit(callEvent(label, call.args), releasedAt);
  }
}
