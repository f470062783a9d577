// Makes an effect happen exactly once, however many attempts at its call die, freeze or overlap.
//
// Each attempt makes a token of its own on disk, such as a staged file, and records it in the call's claim. It then acts
// in one atomic system call that fails without the token. A retry first takes the recorded token away, after which the
// effect has either happened or never will. Failures and cancels are recorded in the claim too, and only the newest
// attempt can write there, so one that has been overtaken reports nothing.
import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { describeError, type ErrorInfo } from "../../../core/errors.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import type { Json } from "../../../core/json.ts";
import { failure, type Outcome } from "../../../core/tools.ts";
import { OutcomeUnknown, type CallContext, ToolError } from "../../engine/tool.ts";

export type Attempt = Omit<CallContext, "ask">;

export interface Plan<Token> {
  token: Token;
  value: Json;
  /** Acts. False if it lost a race and did nothing, so that a new plan is needed. */
  commit(): boolean | Promise<boolean>;
  /** Undoes the preparations. */
  discard(): void;
}

export interface Fence<Token> {
  /** Makes the token useless, and tells whether it had been used. Undefined if nothing shows that any more. */
  revoke(token: Token): boolean | undefined;
  /** Removes what any attempt left behind. Called only once the call's outcome is fixed. */
  sweep(): void | Promise<void>;
}

type Note<Token> = { token?: Token; value?: Json; outcome?: Outcome };

export const CANCELLED: ErrorInfo = { name: "Cancelled", message: "The call was cancelled before it took effect." };

export function uniqueName(): string {
  return randomBytes(8).toString("hex");
}

/** No two notes are equal, so that the claim notices every change. */
export function writeNote(call: Attempt, note: object = {}): Promise<void> {
  return call.claim.update({ id: uniqueName(), ...note });
}

export function unwrap(outcome: Outcome): Json {
  if (outcome.ok) return outcome.value;
  throw Object.assign(new ToolError(outcome.error.message, outcome.error.code), { name: outcome.error.name });
}

/** Stops any earlier attempt, and gives its outcome if it had one. */
function takeOver<Token>(call: Attempt, fence: Fence<Token>): Outcome | undefined {
  const { token, value = null, outcome } = (call.claim.note ?? {}) as Note<Token>;
  if (token === undefined) return outcome;
  const used = fence.revoke(token);
  if (used !== undefined) return used ? { ok: true, value } : undefined;
  return failure(
    "OutcomeUnknown",
    `Call ${call.callId} was interrupted, and nothing shows whether it took effect. Check its files.`,
  );
}

async function settle<Token>(call: Attempt, fence: Fence<Token>, outcome: Outcome): Promise<Outcome> {
  await writeNote(call, { outcome });
  await fence.sweep();
  return outcome;
}

export async function once<Token extends Json>(
  call: Attempt,
  fence: Fence<Token>,
  prepare: () => Plan<Token> | Promise<Plan<Token>>,
): Promise<Json> {
  const earlier = takeOver(call, fence);
  if (earlier) return unwrap(await settle(call, fence, earlier));

  for (let round = 1; ; round++) {
    call.signal.throwIfAborted();
    let plan: Plan<Token>;
    try {
      plan = await prepare();
    } catch (error) {
      call.signal.throwIfAborted();
      return unwrap(await settle(call, fence, { ok: false, error: describeError(error) }));
    }
    await writeNote(call, { token: plan.token, value: plan.value }).catch((error: unknown) => {
      // A store that fails may have kept the note all the same, and a missing token would pass for a used one.
      if (!(error instanceof StoreError)) plan.discard();
      throw error;
    });

    let outcome: Outcome | undefined;
    try {
      if (await plan.commit()) outcome = { ok: true, value: plan.value };
    } catch (error) {
      outcome = { ok: false, error: describeError(error) };
    }
    // Take the token out of the claim before deleting it: to a retry, a recorded token that is gone has been used.
    if (!outcome?.ok) {
      await writeNote(call, outcome && { outcome });
      plan.discard();
    }
    if (outcome) {
      await fence.sweep();
      return unwrap(outcome);
    }
    await delay(Math.random() * Math.min(5 * round, 100));
  }
}

export async function interruptOnce<Token>(call: Attempt, fence: Fence<Token>): Promise<{ value: Json } | undefined> {
  const outcome = await settle(call, fence, takeOver(call, fence) ?? { ok: false, error: CANCELLED });
  if (outcome.ok) return { value: outcome.value };
  if (outcome.error.name === "OutcomeUnknown") throw new OutcomeUnknown(outcome.error.message);
  return undefined;
}
