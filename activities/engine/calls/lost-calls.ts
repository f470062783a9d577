// After a restore, a script asks again for calls that it has made since the store was saved. None may act twice.
import { LRUCache } from "lru-cache";
import { groupBy } from "../../../core/group-by.ts";
import type { ReleasedCall } from "../../../core/host/store/calls.ts";
import type { Hash } from "../../../core/json.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { LostCall, Restored } from "../../../core/session.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Conduct, isRead } from "../conduct.ts";
import type { Call } from "../live/identity.ts";
import type { StepDraft } from "../step/draft.ts";
import { digestIn, digestOfCall } from "./call-id.ts";
import { resultEvent } from "./describe.ts";
import { callFailure } from "./gate.ts";

type Indexed = LostCall & { index: number };

const UNSEEN = "among quick calls that Temporal never heard of";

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
  if (restored?.unseen && scriptOf(step.turn)?.open.length) restored.hasOverlaps = true;
  if (!restored || isRead(conduct) || conduct.kind === "rerun" || conduct.alters === "whole") return;
  let byDigest = indexes.get(restored.calls);
  if (!byDigest) {
    const all = (await step.get<LostCall[]>(restored.calls)).map((lost, index) => ({ ...lost, index }));
    indexes.set(restored.calls, (byDigest = groupBy(all, ({ callId }) => digestIn(callId))));
  }
  const lost = byDigest.get(digestOfCall(call))?.find(({ index }) => !restored.taken.includes(index));
  if (lost) restored.taken.push(lost.index);
  else if (restored.unseen) restored.unseen--;
  else return;
  const outcome = lost ? outcomeOfLost(call.name, lost, conduct) : outcomeOfUnseen(released);
  // The script may end over this call, and its amend has to find the rest of them.
  if (!outcome?.ok) restored.turn = step.turn.number;
  Object.assign(released, { callId: lost?.callId ?? released.callId, madeBefore: { outcome } });
  if (outcome) step.emit({ ...resultEvent(released, outcome, released.releasedAt), ...(lost && { reused: true }) });
}

/** Nobody knows the id that the tool was given then, so not even its own recovery can settle it. */
function outcomeOfUnseen({ id, name, summary }: ReleasedCall): Outcome {
  const message =
    `call ${id} (${summary}) may have taken effect after the store was saved, ${UNSEEN}. ` +
    "It was not repeated; check, and then resolve it.";
  return callFailure(name, { name: "OutcomeUnknown", message });
}

/** Where calls come one at a time, once a person finds one that was never made, none after it was. */
export function noteNeverMade({ checkpoint: { restored } }: StepDraft, outcome: Outcome | undefined): void {
  const isUnseen = outcome?.ok === false && outcome.error.message.includes(UNSEEN);
  if (restored && isUnseen && !restored.hasOverlaps) restored.unseen = undefined;
}

/** For a script that begins with `@repeat`. In the held turn itself, that word may be from before the restore. */
export function noteRepeat({ checkpoint: { restored }, turn }: StepDraft): void {
  if (restored && turn.number > restored.turn) restored.unseen = undefined;
}
