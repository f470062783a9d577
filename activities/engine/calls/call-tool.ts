// A released call's way to its one outcome: clear it, claim it, act, and record. A sprint takes the same steps.
import { type ShortDiff, type TimedEvent, timed } from "../../../core/events.ts";
import { type CallChange, type CallEntry, claimOf } from "../../../core/host/store/calls.ts";
import type { Statement } from "../../../core/host/store/database.ts";
import { dropOperation } from "../../../core/host/store/operations.ts";
import type { JsonObject } from "../../../core/json.ts";
import { seesWorkspace } from "../../../core/policy/host-access.ts";
import type { CallReceipt } from "../../../core/protocol.ts";
import { shorten } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { comeBack, tryAgain } from "../retries.ts";
import type { Services } from "../step/services.ts";
import { loadSession } from "../step/step.ts";
import type { BusinessKey, CallContext, Tool } from "../tool.ts";
import { attemptCall, type Fault, Superseded, timeoutFailure } from "./attempt.ts";
import { awaitTurn } from "./await-turn.ts";
import { claimKey, closeKey, type KeyClaim, keyUseOf, reclaimKey } from "./business-key.ts";
import { claimedContext } from "./context.ts";
import { abridge, eventsOf, textOfOutcome } from "./describe.ts";
import { admit, callFailure } from "./gate.ts";
import { respectHoldBack } from "./hold-back.ts";
import { limitsOf } from "./limits.ts";
import { notePace, SLOW_CALL_MS } from "./pace.ts";
import { type CallScope, type OutcomeWriter, recordOutcome } from "./record.ts";
import { sealOfCall } from "./seal.ts";

/** `preview` is for people who read the history. */
export type CallReport = CallReceipt & { preview: string };

/** One attempt at a call. */
export interface Attempt {
  entry: CallEntry;
  claim: CallChange;
  /** Only once `claim` has committed. */
  run(signal: AbortSignal, writer?: OutcomeWriter): Promise<Outcome>;
}

interface Cleared {
  tool: Tool;
  /** Unset for a call that has a claim, which holds its key already. */
  key?: BusinessKey;
}

const PREVIEW_SHARE = 1000;
const RECEIPT_LENGTH = 2000;
/** After this long, being told to wait counts as a fault like any other. */
const LONGEST_WAIT_MS = 86_400_000;

/** Brings a released call to its one outcome, and returns what the history is to keep of it. */
export async function callTool(services: Services, id: string, signal: AbortSignal): Promise<CallReport> {
  const entry = await services.store.calls.get(id);
  // Its row is gone once its script has the outcome.
  if (!entry) return { preview: "Already done.", callId: id };
  const outcome = entry.finished?.outcome ?? (await settle(services, entry, signal));
  const operation = await keyUseOf(services.store, id);
  return { ...reportOn(entry, outcome), ...(operation && { operation }) };
}

export function reportOn(entry: CallEntry, outcome: Outcome): CallReport {
  const args = shorten(JSON.stringify(abridge(entry.args)), PREVIEW_SHARE);
  return { preview: `${args}\n→ ${shorten(textOfOutcome(outcome), PREVIEW_SHARE)}`, ...receiptOf(entry, outcome) };
}

export function receiptOf({ id, callId = id }: CallEntry, outcome: Outcome): CallReceipt {
  return { callId, ...(textOfOutcome(outcome).length <= RECEIPT_LENGTH && { outcome }) };
}

/** The first attempt at a call, unless the call is refused, or has a key or a limit that could make it wait. */
export async function plainAttempt(scope: CallScope, entry: CallEntry): Promise<Attempt | undefined> {
  if (entry.claimed || entry.attempts > 0) return undefined;
  const cleared = await clear(scope, entry);
  return "tool" in cleared && isPlain(scope, cleared, entry) ? attemptOf(scope, cleared, entry) : undefined;
}

function isPlain({ toolbox }: CallScope, { tool, key }: Cleared, { args }: CallEntry): boolean {
  return !key && limitsOf(toolbox, tool, args).length === 0;
}

async function settle(services: Services, found: CallEntry, signal: AbortSignal): Promise<Outcome> {
  const { store, toolboxes } = services;
  respectHoldBack(found);
  const session = await loadSession(services, found.sessionId);
  const scope = { services, session, toolbox: await toolboxes.of(session) };
  const cleared = await clear(scope, found);
  if ("ok" in cleared) return recordOutcome(scope, found, cleared, signal);

  const { tool, key } = cleared;
  const place = await awaitTurn(store, scope.toolbox, tool, found, signal);
  if ("ok" in place) return recordOutcome(scope, found, place, signal);
  try {
    const keyClaim = await claimKey(store, found, key && { tool, key }, scope.toolbox.context);
    if (keyClaim && "outcome" in keyClaim) return await recordOutcome(scope, found, keyClaim.outcome, signal);
    const attempt = attemptOf(scope, cleared, found, keyClaim);
    if (await store.calls.apply(found.sessionId, attempt.claim)) return await attempt.run(signal);
    throw new Superseded(`Another attempt has taken over ${found.id}${key ? " or its key" : ""}.`);
  } finally {
    await place.leave();
  }
}

/** Gives the tool to run, or the outcome of a call that must not run. */
async function clear({ services, session, toolbox }: CallScope, found: CallEntry): Promise<Cleared | Outcome> {
  const tool = toolbox.tools.get(found.name)?.tool;
  if (!tool) await toolbox.fitness?.requireTools((name) => name === found.name);
  const runnable = tool && "run" in tool ? tool : undefined;
  if (found.claimed && session.checkpoint.restored) await reclaimKey(services.store, toolbox, found);
  if (found.claimed && (found.recovery === "unknown" || (!runnable && found.recovery !== "repeat")))
    return outcomeUnknown(found, "was interrupted");
  if (found.claimed && runnable) return { tool: runnable };

  // The workspace may have changed, by a new link for instance, since the call was admitted.
  const admission = await admit(toolbox, found.name, found.args);
  if ("refusal" in admission) return admission.refusal;
  if (found.seal !== undefined && found.seal !== sealOfCall(admission)) {
    const message = "the tool or its target changed after the call was approved, so it did not run. Call it again.";
    return callFailure(found.name, { name: "Denied", message });
  }
  if (!runnable) return callFailure(found.name, { name: "ToolError", message: "it cannot run here." });
  return { tool: runnable, key: admission.key };
}

function attemptOf(scope: CallScope, cleared: Cleared, found: CallEntry, keyClaim?: KeyClaim): Attempt {
  const { services, session, toolbox } = scope;
  const { store, reached } = services;
  reached?.("before-claim");
  const restarted = found.attempts > found.faults && found.claimed;
  const restart: Fault = { kind: "restart", cause: "The worker was interrupted", delayMs: 0, beforeEffect: false };
  const claim = claimOf(found, restarted ? eventsOf(found, retryEvent(found, restart)) : []);
  claim.statements.push(...(keyClaim?.statements ?? []));
  const entry = { ...found, claimed: true, attempts: found.attempts + 1 };

  async function run(signal: AbortSignal, writer?: OutcomeWriter): Promise<Outcome> {
    reached?.("after-claim");
    const recovering = found.claimed || keyClaim?.earlierCallId !== undefined;
    const context = claimedContext(toolbox.context, { services, session, entry, recovering, signal });
    context.callId = keyClaim?.earlierCallId ?? context.callId;
    context.functions = toolbox.surface.functions;
    let diff: ShortDiff | undefined;
    // A diff shows what the file held before.
    if (seesWorkspace(context)) context.showDiff = (shown): void => void (diff = shown);
    if (found.claimed) await store.requests.withdraw(entry.id);
    const since = performance.now();
    const outcome = await act(services, cleared.tool, entry, context, keyClaim !== undefined);
    reached?.("after-effect");
    notePace(toolbox, entry.name, performance.now() - since < SLOW_CALL_MS && isPlain(scope, cleared, entry));
    const also = keyClaim && ((final: Outcome): Statement[] => closeKey(entry.id, final, recovering));
    return recordOutcome(scope, entry, outcome, signal, { diff, also, writer });
  }
  return { entry, claim, run };
}

async function act(
  { store }: Services,
  tool: Tool,
  entry: CallEntry,
  context: CallContext,
  holdsKey: boolean,
): Promise<Outcome> {
  const args = entry.args as JsonObject;
  const attempted = await attemptCall({ tool, args, ordinal: entry.ordinal, faults: entry.faults, context });
  if ("outcome" in attempted) return attempted.outcome;
  if ("timedOut" in attempted) {
    if (entry.recovery === "unknown") return outcomeUnknown(entry, `gave no result within ${tool.timeoutMs / 1000} s`);
    const done = await tool.interrupt?.(args, context);
    return done ? { ok: true, value: done.value } : timeoutFailure(tool);
  }

  const { fault } = attempted;
  const mayHaveActed = context.recovering || !fault.beforeEffect;
  if (mayHaveActed && entry.recovery === "unknown") return outcomeUnknown(entry, `broke off (${fault.cause})`);
  const freeKey = holdsKey && !mayHaveActed ? [dropOperation(entry.id)] : [];
  const isWait = fault.isWait && Date.now() - entry.releasedAt < LONGEST_WAIT_MS;
  if (fault.kind !== "injected" && !isWait && entry.faults - entry.waits + 1 >= tool.attempts) {
    if (freeKey.length > 0) await store.calls.fault(entry, { release: true }, [], freeKey);
    if (mayHaveActed && entry.recovery === "reconcile") return outcomeUnknown(entry, `kept failing (${fault.cause})`);
    return callFailure(entry.name, {
      name: "TransientError",
      message: `${fault.cause} (attempts: ${entry.faults + 1})`,
    });
  }
  await store.calls.fault(
    entry,
    { release: !mayHaveActed, isWait },
    eventsOf(entry, retryEvent(entry, fault)),
    freeKey,
  );
  throw (isWait ? comeBack : tryAgain)(fault.cause, fault.delayMs);
}

export function retryEvent(
  { id, attempts }: Pick<CallEntry, "id" | "attempts">,
  { kind, cause, delayMs }: Fault,
): TimedEvent {
  return timed({
    type: "retry",
    id,
    target: "tool",
    attempt: attempts,
    kind,
    cause,
    nextAttemptAt: Date.now() + delayMs,
  });
}

function outcomeUnknown({ id, name, summary }: CallEntry, what: string): Outcome {
  const message = `call ${id} (${summary}) ${what}, and may or may not have taken effect. It was not repeated; check before you call it again.`;
  return callFailure(name, { name: "OutcomeUnknown", message });
}
