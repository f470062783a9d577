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
import type { Json, JsonObject } from "../../../core/json.ts";
import type { CallReceipt, KeyUse } from "../../../core/protocol.ts";
import { oneLine } from "../../../core/text.ts";
import { type Outcome, toolName } from "../../../core/tools.ts";
import { leavesDoubt } from "../conduct.ts";
import { digestOf } from "../live/identity.ts";
import { comeBack } from "../retries.ts";
import type { BusinessKey, SessionContext } from "../tool.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { type Admitted, callFailure } from "./gate.ts";

const LONGEST_POLL_MS = 10_000;

type NamedCall = Pick<CallEntry, "name" | "args">;
type KeyedCall = Pick<Admitted, "tool"> & { key: BusinessKey };

/** How a call that may start comes to hold its key. */
export interface KeyClaim {
  /** These commit with the call's claim. */
  statements: Statement[];
  /** Set if an earlier attempt may have acted under the key: the id that the tool was given then. */
  earlierCallId?: string;
}

function idOf({ tool, key }: KeyedCall): string {
  return digestOf([toolName(tool), key.text]);
}

function firstUse({ id, callId = id }: CallEntry, call: KeyedCall, { sessionId, user }: SessionContext): KeyUse {
  return { id: idOf(call), args: digestOf(call.key.args), sessionId, user, callId };
}

/** For a call that was admitted earlier. Undefined if it has no key, or its tool no longer accepts it. */
async function keyedCall({ tools, context }: Toolbox, { name, args }: NamedCall): Promise<KeyedCall | undefined> {
  const tool = tools.get(name)?.tool;
  const { key } = (await (async () => tool?.inspect?.(args as JsonObject, context))().catch(() => {})) ?? {};
  return tool && key && { tool, key };
}

function outcomeBy(used: Operation, { tool, key }: KeyedCall, { user }: SessionContext): Outcome | undefined {
  const refuse = (why: string, advice = ""): Outcome =>
    callFailure(toolName(tool), {
      name: "KeyConflict",
      message: `its key ${JSON.stringify(oneLine(key.text))} ${why}, so this call did not run.${advice}`,
    });
  // Its result may be nothing that this user may see, and their own operation must not pass for done.
  if (used.user !== user) return refuse("has been used for another user");
  if (used.args !== digestOf(key.args)) {
    const advice = used.done ? "" : " If that call did not take effect, resolve this one to be retried.";
    return refuse(`has been used with other arguments, in the session ${used.sessionId}`, advice);
  }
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
  const used = await store.operations.get(idOf(call));
  if (!used) return { statements: [claimOperation(entry.id, firstUse(entry, call, session))] };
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

/** A person's word on a call. Without a `value` it did not take effect. */
interface Word {
  value?: Json;
}

/** The operation under a call's key, if nobody knows whether it took effect and `word` can settle that. */
export async function doubtBehind(
  store: Store,
  toolbox: Toolbox,
  call: NamedCall & { outcome?: Outcome },
  { value }: Word,
): Promise<Operation | undefined> {
  const keyed = await keyedCall(toolbox, call);
  const used = keyed && (await store.operations.get(idOf(keyed)));
  if (!used || used.done || used.isRunning || used.user !== toolbox.context.user) return undefined;
  const wasRefused = call.outcome?.ok === false && call.outcome.error.name === "KeyConflict";
  return used.args === digestOf(keyed.key.args) || (wasRefused && value === undefined) ? used : undefined;
}

/** The same word holds for the call's business key, or other sessions would go on doubting it. */
export async function resolveKey(store: Store, { holder }: Operation, { value }: Word): Promise<void> {
  await store.database.transact([value === undefined ? dropOperation(holder) : completeOperation(holder, value)]);
}

/** What the history is to keep of the key that a call holds. */
export async function keyUseOf(store: Store, holder: string): Promise<KeyUse | undefined> {
  const held = await store.operations.heldBy(holder);
  return held && { id: held.id, args: held.args, sessionId: held.sessionId, user: held.user, callId: held.callId };
}

/** A restored store has lost the keys that were used since it was saved. This puts one back, from its call's receipt. */
export async function restoreKey(store: Store, { callId, operation, outcome }: CallReceipt): Promise<void> {
  if (!operation) return;
  // The call's own id is one that the store will hand out again.
  await store.database.transact([claimOperation(callId, operation)]);
  const used = outcome?.ok ? await store.operations.get(operation.id) : undefined;
  if (outcome?.ok && used?.args === operation.args && used.user === operation.user)
    await resolveKey(store, used, outcome);
}

/** After a restore, a call can count as begun and not hold its key. */
export async function reclaimKey(store: Store, toolbox: Toolbox, entry: CallEntry): Promise<void> {
  const call = await keyedCall(toolbox, entry);
  if (!call) return;
  await store.database.transact([claimOperation(entry.id, firstUse(entry, call, toolbox.context))]);
  const doubted = await doubtBehind(store, toolbox, entry, {});
  if (doubted) await store.database.transact([takeOverOperation(doubted, entry.id)]);
}
