// Calls of one tool under one business key take effect once, in whichever script or session they are made.
import type { CallEntry } from "../../../core/host/store/calls.ts";
import type { Statement } from "../../../core/host/store/database.ts";
import type { Store } from "../../../core/host/store/index.ts";
import {
  claimOperation,
  completeOperation,
  dropOperation,
  type Operation,
  takeOverOperation,
} from "../../../core/host/store/operations.ts";
import type { Json } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { type Outcome, toolName } from "../../../core/tools.ts";
import { leavesDoubt } from "../conduct.ts";
import { digestOf } from "../live/identity.ts";
import { comeBack } from "../retries.ts";
import type { BusinessKey, SessionContext } from "../tool.ts";
import { type Admitted, callFailure } from "./gate.ts";

const LONGEST_POLL_MS = 10_000;

type KeyedCall = Pick<Admitted, "tool"> & { key: BusinessKey };

/** How a call that may start comes to hold its key. */
interface KeyClaim {
  /** These commit with the call's claim. */
  statements: Statement[];
  /** Set if an earlier attempt may have acted under the key: the id that the tool was given then. */
  earlierCallId?: string;
}

function idOf({ tool, key }: KeyedCall): string {
  return digestOf([toolName(tool), key.text]);
}

function outcomeBy(used: Operation, { tool, key }: KeyedCall, { user }: SessionContext): Outcome | undefined {
  const refuse = (why: string): Outcome =>
    callFailure(toolName(tool), {
      name: "KeyConflict",
      message: `its key ${JSON.stringify(oneLine(key.text))} ${why}, so this call did not run.`,
    });
  // Its result may be nothing that this user may see, and their own operation must not pass for done.
  if (used.user !== user) return refuse("has been used for another user");
  if (used.args !== digestOf(key.args))
    return refuse(`has been used with other arguments, in the session ${used.sessionId}`);
  return used.done && { ok: true, ...used.done };
}

/** The outcome that a call's key has settled already, if it has: the earlier result, or a conflict. */
export async function settledByKey(
  store: Store,
  { key, ...call }: Admitted,
  session: SessionContext,
): Promise<Outcome | undefined> {
  const used = key && (await store.operations.get(idOf({ ...call, key })));
  // A call that still runs may yet fail, which frees the key.
  return used && (used.done || !used.isRunning) ? outcomeBy(used, { ...call, key }, session) : undefined;
}

/** For a call that is about to claim. Undefined if it has no key. Throws while another call is at work under its key. */
export async function claimKey(
  store: Store,
  entry: CallEntry,
  call: KeyedCall | undefined,
  session: SessionContext,
): Promise<KeyClaim | { outcome: Outcome } | undefined> {
  if (entry.claimed) {
    const held = await store.operations.heldBy(entry.id);
    return held && { statements: [], earlierCallId: held.callId };
  }
  if (!call) return undefined;
  const id = idOf(call);
  const used = await store.operations.get(id);
  if (!used) {
    const first = {
      args: digestOf(call.key.args),
      sessionId: session.sessionId,
      user: session.user,
      callId: entry.callId ?? entry.id,
    };
    return { statements: [claimOperation(id, entry.id, first)] };
  }
  if (!used.done && used.isRunning)
    throw comeBack(
      "Another call with the same key is running",
      Math.min(100 + Math.ceil((Date.now() - entry.releasedAt) / 4), LONGEST_POLL_MS),
    );
  const outcome = outcomeBy(used, call, session);
  if (outcome) return { outcome };
  if (entry.recovery !== "unknown")
    return { statements: [takeOverOperation(used, entry.id)], earlierCallId: used.callId };
  const message =
    `an earlier call with the key ${JSON.stringify(oneLine(call.key.text))}, in the session ${used.sessionId}, may or may not ` +
    "have taken effect. It was not repeated; check, and then resolve this call.";
  return { outcome: callFailure(entry.name, { name: "OutcomeUnknown", message }) };
}

/** What a holder's outcome does to its key. Only a failure that the tool reported, with no doubtful attempt before it, frees it. */
export function closeKey(holder: string, outcome: Outcome, recovering: boolean): Statement[] {
  if (outcome.ok) return [completeOperation(holder, outcome.value)];
  return recovering || leavesDoubt(outcome.error) || outcome.error.name === "TransientError"
    ? []
    : [dropOperation(holder)];
}

/** Records a person's word on a key whose call was cut off. Without a `value`, the next call under it runs. */
export async function resolveKey(
  store: Store,
  call: KeyedCall,
  { user }: SessionContext,
  { value }: { value?: Json },
): Promise<void> {
  const used = await store.operations.get(idOf(call));
  if (!used || used.isRunning || used.user !== user || used.args !== digestOf(call.key.args)) return;
  await store.database.transact([
    value === undefined ? dropOperation(used.holder) : completeOperation(used.holder, value),
  ]);
}
