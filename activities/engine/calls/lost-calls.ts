// After a restore, a script asks again for calls that it has made since the store was saved. None may act twice.
import { LRUCache } from "lru-cache";
import { groupBy } from "../../../core/group-by.ts";
import type { ReleasedCall } from "../../../core/host/store/calls.ts";
import type { Hash } from "../../../core/json.ts";
import type { LostCall, Restored } from "../../../core/session.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Conduct, isRead } from "../conduct.ts";
import type { Call } from "../live/identity.ts";
import type { StepDraft } from "../step/draft.ts";
import { digestIn, digestOfCall } from "./call-id.ts";
import { resultEvent } from "./describe.ts";
import { callFailure } from "./gate.ts";

type Indexed = LostCall & { index: number };

/** By the hash of a list, and then by the digest of a call. */
const indexes = new LRUCache<Hash, Map<string | undefined, Indexed[]>>({ max: 16 });

/** They count in the held turn and the next, which may amend it. Later, the same call is most likely new work. */
export function recentRestore({ checkpoint: { restored }, turn }: StepDraft): Restored | undefined {
  return restored && turn.number <= restored.turn + 1 ? restored : undefined;
}

/** The outcome of a call that may have acted, unless its tool's own recovery is to settle it. */
export function outcomeOfLost(name: string, lost: LostCall, conduct: Conduct | undefined): Outcome | undefined {
  // A change to a part of a file recovers by the note in its claim, which is lost too.
  if (lost.outcome || !conduct?.files?.length || isRead(conduct) || conduct.alters === "whole") return lost.outcome;
  const message = `call ${lost.callId} may have taken effect after the store was saved. It was not repeated; check its files.`;
  return callFailure(name, { name: "OutcomeUnknown", message });
}

/** If a call that is being released was made before the restore, it takes up that call's id, claim and outcome. */
export async function takeUpLostCall(
  step: StepDraft,
  released: ReleasedCall,
  call: Call,
  conduct: Conduct,
): Promise<void> {
  const restored = recentRestore(step);
  if (!restored || isRead(conduct) || conduct.kind === "rerun" || conduct.alters === "whole") return;
  let byDigest = indexes.get(restored.calls);
  if (!byDigest) {
    const all = (await step.get<LostCall[]>(restored.calls)).map((lost, index) => ({ ...lost, index }));
    indexes.set(restored.calls, (byDigest = groupBy(all, ({ callId }) => digestIn(callId))));
  }
  const lost = byDigest.get(digestOfCall(call))?.find(({ index }) => !restored.taken.includes(index));
  if (!lost) return;
  restored.taken.push(lost.index);
  const outcome = outcomeOfLost(call.name, lost, conduct);
  Object.assign(released, { callId: lost.callId, madeBefore: { outcome } });
  if (outcome) step.emit({ ...resultEvent(released, outcome, released.releasedAt), reused: true });
}
