import { timed } from "../../../core/events.ts";
import { hasOpenTurn, scriptOf } from "../../../core/phases.ts";
import type { Position } from "../../../core/protocol.ts";
import type { LostCall } from "../../../core/session.ts";
import { formatCount, plural } from "../../../core/text.ts";
import { restoreKey } from "../calls/business-key.ts";
import { resultEvent } from "../calls/describe.ts";
import { conductOf } from "../calls/gate.ts";
import { outcomeOfLost, recentRestore } from "../calls/lost-calls.ts";
import { bulleted } from "../ledger/refusals.ts";
import type { Services } from "../step/services.ts";
import type { Step } from "../step/step.ts";
import { takeStepFromLatest } from "../turn/advance.ts";
import { readInbox } from "../turn/inbox.ts";
import { stopTurn } from "../turn/lifecycle.ts";

const MAX_LISTED = 500;

/** A call that the store has as open may have started since, or ended. Gives the ids that their tools know them by. */
async function settleOpenCalls(step: Step, witnessed: LostCall[]): Promise<Set<string>> {
  const { calls } = step.store;
  const ids = new Set<string>();
  for (const { id, callId = id, summary } of scriptOf(step.turn)?.open ?? []) {
    ids.add(callId);
    const entry = await calls.get(id);
    if (!entry || entry.finished) continue;
    const lost = witnessed.find((call) => call.callId === callId) ?? { callId, summary };
    const outcome = outcomeOfLost(entry.name, lost, conductOf(await step.toolbox(), entry));
    if (outcome) await calls.finish(entry, outcome, [timed(resultEvent(entry, outcome, entry.releasedAt))]);
    else if (!entry.claimed) await calls.claim(entry);
  }
  return ids;
}

/** What is left of an earlier restore's calls. */
async function untakenCalls(step: Step): Promise<LostCall[]> {
  const restored = recentRestore(step);
  const calls = restored ? await step.get<LostCall[]>(restored.calls) : [];
  return calls.filter((_, index) => !restored?.taken.includes(index));
}

function listOf(lost: LostCall[]): string {
  const stateOf = ({ outcome }: LostCall): string =>
    outcome ? (outcome.ok ? "done" : outcome.error.name) : "no result";
  const lines = lost.slice(0, MAX_LISTED).map((call) => `${call.summary} [${stateOf(call)}, ${call.callId}]`);
  if (lost.length > lines.length) lines.push(`and ${formatCount(lost.length - lines.length)} more`);
  return `These calls were made after the store was saved:\n${bulleted(lines)}`;
}

function reasonFor(lost: LostCall[], unseen: number): string {
  const gap =
    unseen > 0
      ? ` Up to ${plural(unseen, "quick call")} may have been made that it never heard of, so that many others will end as OutcomeUnknown.`
      : "";
  const known =
    lost.length > 0
      ? `Temporal remembers ${plural(lost.length, "later call")}, listed in the session's log. When the turn goes on, a call ` +
        "with the same arguments as one of those does not act twice, but any other runs."
      : "Temporal remembers no later calls. If it was restored too, or has dropped the history, there may have been some, and they would run again.";
  return `The store has been restored or copied, so this session may have done more than it shows. ${known}${gap} Check the systems that it acts on, and then resume or cancel it.`;
}

/** Pauses a running or paused turn for a person's review, once in `epoch`. `witnessed` is what Temporal saw it call, and `unseen` how many more calls it may have made. */
export function holdTurn(
  services: Services,
  sessionId: string,
  epoch: number,
  witnessed: LostCall[],
  unseen = 0,
): Promise<Position> {
  return takeStepFromLatest(services, sessionId, async (step): Promise<boolean> => {
    const { checkpoint, turn } = step;
    if (checkpoint.restored?.epoch === epoch || !hasOpenTurn(checkpoint)) return false;
    // An input that came before the hold is no answer to it.
    await readInbox(step);
    for (const call of witnessed) await restoreKey(step.store, call);
    const open = await settleOpenCalls(step, witnessed);
    const all = new Map([...(await untakenCalls(step)), ...witnessed].map((call) => [call.callId, call]));
    const lost = [...all.values()].filter(({ callId }) => !open.has(callId));
    const allUnseen = unseen + (recentRestore(step)?.unseen ?? 0);
    checkpoint.restored = { epoch, turn: turn.number, calls: step.put(lost), taken: [], unseen: allUnseen };
    if (lost.length > 0) step.warn(listOf(lost));
    await stopTurn(step, { state: "paused", pause: { cause: "restored", reason: reasonFor(lost, allUnseen) } });
    return true;
  });
}
