import { type ShortDiff, timed } from "../../../core/events.ts";
import { type CallChange, type CallEntry, finishOf } from "../../../core/host/store/calls.ts";
import type { Statement } from "../../../core/host/store/database.ts";
import type { Session } from "../../../core/session.ts";
import type { Outcome } from "../../../core/tools.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import { retryWrite } from "../retries.ts";
import type { Services } from "../step/services.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { MAX_RESULT_BYTES, oversizeFailure, Superseded } from "./attempt.ts";
import { eventsOf, resultEvent, textOfOutcome } from "./describe.ts";

export interface CallScope {
  services: Services;
  session: Session;
  toolbox: Toolbox;
}

/** Offers to commit an outcome together with other changes. False if it has not, and the call is to do so itself. */
export type OutcomeWriter = (entry: CallEntry, outcome: Outcome, change: CallChange) => Promise<boolean>;

interface Extras {
  diff?: ShortDiff;
  /** What commits with the outcome. */
  also?(outcome: Outcome): Statement[];
  writer?: OutcomeWriter;
}

export async function recordOutcome(
  { services: { store, reached }, toolbox: { hooks, context } }: CallScope,
  entry: CallEntry,
  result: Outcome,
  signal: AbortSignal,
  { diff, also, writer }: Extras = {},
): Promise<Outcome> {
  const outcome = result.ok && textOfOutcome(result).length > MAX_RESULT_BYTES ? oversizeFailure(entry.name) : result;
  const event = timed({
    ...resultEvent(entry, outcome, entry.releasedAt, Math.max(1, entry.attempts)),
    ...(outcome.ok && diff && { diff }),
  });
  // A failure, such as "it never started", may no longer be true once another attempt has begun.
  const change = finishOf(entry, outcome, eventsOf(entry, event), !outcome.ok);
  change.statements.push(...(also?.(outcome) ?? []));
  // Extensions hear of an outcome after it is recorded, and before they hear of the script's next call.
  const isWritten = outcome.ok && !hooks.any && (await writer?.(entry, outcome, change));
  const isFirst =
    isWritten || (await retryWrite(() => store.calls.apply(entry.sessionId, change), context.log, signal));
  if (!isFirst && (await store.calls.isOpen(entry.id)))
    throw new Superseded(`Another attempt has taken over ${entry.id}.`);
  reached?.("after-result");
  if (isFirst && !isCarrier(entry))
    await hooks.notify({ type: "after_tool", id: entry.id, name: entry.name, arguments: entry.args, outcome });
  return outcome;
}
