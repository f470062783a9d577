import type { ReleasedCall } from "../../../core/host/store/calls.ts";
import { idForTool } from "../calls/call-id.ts";
import { takeUpLostCall } from "../calls/lost-calls.ts";
import { callEvent } from "../calls/describe.ts";
import type { Seal } from "../../../core/plan.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import { admit, conductOf } from "../calls/gate.ts";
import { mayShare } from "../calls/pace.ts";
import { sealHolds } from "../calls/seal.ts";
import { conductOfDeclared, isRead } from "../conduct.ts";
import type { Call } from "../live/identity.ts";
import { requestApproval } from "./approvals.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";
import { CALLS_AT_ONCE } from "../live/waiting.ts";

export function hasRoomToRelease({ run, live }: SliceDraft): boolean {
  // An amend takes in all that it can reuse first, so that no new result comes between two recorded ones.
  if (run.job !== undefined && live.waiting.recalled.size > 0) return false;
  return run.open.length < Math.min(CALLS_AT_ONCE, live.waiting.activities.size);
}

/** Returns the seal if the call still needs one. If what was approved has changed since, the call asks again. */
async function checkSeal(draft: SliceDraft, call: Call, seal: Seal): Promise<Seal | "broken" | undefined> {
  const admitted = await admit(draft.toolbox, call.name, call.args);
  // The call's own activity admits it again, and records a refusal.
  if ("refusal" in admitted) return seal;
  if (!admitted.ask || draft.step.turn.yes) return undefined;
  if (sealHolds(seal, admitted, draft.toolbox.context)) return seal;
  await requestApproval(draft, call, admitted, true);
  return "broken";
}

/** Fills the window, in the order of asking. The calls commit with the reads that they may depend on. */
export async function releaseCalls(draft: SliceDraft): Promise<void> {
  const { step, run, live } = draft;
  const open = new Set(run.open.map((call) => call.id));
  for (const call of live.waiting.activities.values()) {
    if (!hasRoomToRelease(draft)) return;
    if (open.has(callIdOf(run, call.id))) continue;
    const { recovery, effects, priorFaults } = call.lane;
    const seal = call.lane.seal && (await checkSeal(draft, call, call.lane.seal));
    if (seal === "broken") continue;
    const conduct = conductOf(draft.toolbox, call) ?? conductOfDeclared(call.lane);
    run.hasActed ||= !isRead(conduct);
    const label = draft.label(call);
    await step.runHooks((hooks) => hooks.beforeCall?.(step, { summary: label.summary, effects }));
    const releasedAt = Date.now();
    const released: ReleasedCall = {
      ...label,
      callId: idForTool(label.id, call),
      sessionId: step.session.id,
      ordinal: call.id,
      args: call.args,
      recovery,
      releasedAt,
      priorFaults,
      seal: seal?.call,
    };
    if (priorFaults === 0 && !isCarrier(call)) step.emit(callEvent(label, call.args), releasedAt);
    if (!isCarrier(call)) await takeUpLostCall(step, released, call, conduct);
    step.changes.released.push(released);
    const { id, callId, summary } = released;
    run.released = (run.released ?? 0) + 1;
    const isQuick = mayShare(step.services, draft.toolbox, released, run.released);
    run.open.push({
      id,
      callId,
      summary,
      ...(recovery === "unknown" && { once: true }),
      ...(isQuick && { quick: true }),
    });
  }
}
