import { type ShortDiff, type TimedEvent, timed } from "../../../core/events.ts";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import type { Statement } from "../../../core/host/store/database.ts";
import { dropOperation } from "../../../core/host/store/operations.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { CallReceipt } from "../../../core/protocol.ts";
import type { Session } from "../../../core/session.ts";
import { seesWorkspace } from "../../../core/policy/host-access.ts";
import { shorten } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import { comeBack, retryWrite, tryAgain } from "../retries.ts";
import type { Services } from "../step/services.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { BusinessKey, CallContext, Tool } from "../tool.ts";
import { loadSession } from "../step/step.ts";
import { attemptCall, type Fault, MAX_RESULT_BYTES, oversizeFailure, Superseded, timeoutFailure } from "./attempt.ts";
import { awaitTurn } from "./await-turn.ts";
import { claimKey, closeKey, keyUseOf, reclaimKey } from "./business-key.ts";
import { claimedContext } from "./context.ts";
import { abridge, eventsOf, resultEvent, textOfOutcome } from "./describe.ts";
import { admit, callFailure } from "./gate.ts";
import { sealOfCall } from "./seal.ts";

/** `preview` is for people who read the history. */
export type CallReport = CallReceipt & { preview: string };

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
  const text = textOfOutcome(outcome);
  const preview = `${shorten(JSON.stringify(abridge(entry.args)), PREVIEW_SHARE)}\n→ ${shorten(text, PREVIEW_SHARE)}`;
  const operation = await keyUseOf(services.store, id);
  const kept = { ...(text.length <= RECEIPT_LENGTH && { outcome }), ...(operation && { operation }) };
  return { preview, callId: entry.callId ?? id, ...kept };
}

async function settle(services: Services, found: CallEntry, signal: AbortSignal): Promise<Outcome> {
  const { store, toolboxes } = services;
  const session = await loadSession(services, found.sessionId);
  const toolbox = await toolboxes.of(session);
  const record = (entry: CallEntry, outcome: Outcome): Promise<Outcome> =>
    recordOutcome(services, toolbox, entry, outcome, signal);

  const tool = toolbox.tools.get(found.name)?.tool;
  if (!tool) await toolbox.fitness?.requireTools((name) => name === found.name);
  const runnable = tool && "run" in tool ? tool : undefined;
  if (found.claimed && session.checkpoint.restored) await reclaimKey(store, toolbox, found);
  if (found.claimed && (found.recovery === "unknown" || (!runnable && found.recovery !== "repeat"))) {
    return record(found, outcomeUnknown(found, "was interrupted"));
  }
  let key: BusinessKey | undefined;
  if (!found.claimed || !runnable) {
    // The workspace may have changed, by a new link for instance, since the call was admitted.
    const admission = await admit(toolbox, found.name, found.args);
    if ("refusal" in admission) return record(found, admission.refusal);
    if (found.seal !== undefined && found.seal !== sealOfCall(admission)) {
      const message = "the tool or its target changed after the call was approved, so it did not run. Call it again.";
      return record(found, callFailure(found.name, { name: "Denied", message }));
    }
    key = admission.key;
  }
  if (!runnable) return record(found, callFailure(found.name, { name: "ToolError", message: "it cannot run here." }));

  const place = await awaitTurn(store, toolbox, runnable, found, signal);
  if ("ok" in place) return record(found, place);
  try {
    return await claimAndAct({ services, session, toolbox, tool: runnable, key, signal }, found);
  } finally {
    await place.leave();
  }
}

interface Start {
  services: Services;
  session: Session;
  toolbox: Toolbox;
  tool: Tool;
  /** Unset for a call that has a claim, which holds its key already. */
  key: BusinessKey | undefined;
  signal: AbortSignal;
}

async function claimAndAct(
  { services, session, toolbox, tool, key, signal }: Start,
  found: CallEntry,
): Promise<Outcome> {
  const { store, reached } = services;
  const keyClaim = await claimKey(store, found, key && { tool, key }, toolbox.context);
  if (keyClaim && "outcome" in keyClaim) return recordOutcome(services, toolbox, found, keyClaim.outcome, signal);

  reached?.("before-claim");
  const restarted = found.attempts > found.faults && found.claimed;
  const restart: Fault = { kind: "restart", cause: "The worker was interrupted", delayMs: 0, beforeEffect: false };
  if (
    !(await store.calls.claim(
      found,
      restarted ? eventsOf(found, retryEvent(found, restart)) : [],
      keyClaim?.statements,
    ))
  ) {
    throw new Superseded(`Another attempt has taken over ${found.id}${key ? " or its key" : ""}.`);
  }
  reached?.("after-claim");

  const entry = { ...found, claimed: true, attempts: found.attempts + 1 };
  const recovering = found.claimed || keyClaim?.earlierCallId !== undefined;
  const context = claimedContext(toolbox.context, { services, session, entry, recovering, signal });
  context.callId = keyClaim?.earlierCallId ?? context.callId;
  context.functions = toolbox.surface.functions;
  let diff: ShortDiff | undefined;
  // A diff shows what the file held before.
  if (seesWorkspace(context)) context.showDiff = (shown): void => void (diff = shown);
  if (found.claimed) await store.requests.withdraw(entry.id);
  const outcome = await attempt(services, tool, entry, context, keyClaim ? [dropOperation(entry.id)] : []);
  reached?.("after-effect");
  const also = keyClaim && ((final: Outcome): Statement[] => closeKey(entry.id, final, recovering));
  return recordOutcome(services, toolbox, entry, outcome, signal, { diff, also });
}

/** `ifUnmade` commits once it is certain that no attempt has acted. */
async function attempt(
  { store }: Services,
  tool: Tool,
  entry: CallEntry,
  context: CallContext,
  ifUnmade: Statement[],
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
  const isWait = fault.isWait && Date.now() - entry.releasedAt < LONGEST_WAIT_MS;
  if (fault.kind !== "injected" && !isWait && entry.faults - entry.waits + 1 >= tool.attempts) {
    if (!mayHaveActed && ifUnmade.length > 0) await store.calls.fault(entry, { release: true }, [], ifUnmade);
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
    mayHaveActed ? [] : ifUnmade,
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

async function recordOutcome(
  { store, reached }: Services,
  { hooks, context }: Toolbox,
  entry: CallEntry,
  result: Outcome,
  signal: AbortSignal,
  { diff, also }: { diff?: ShortDiff; also?(outcome: Outcome): Statement[] } = {},
): Promise<Outcome> {
  const outcome = result.ok && textOfOutcome(result).length > MAX_RESULT_BYTES ? oversizeFailure(entry.name) : result;
  const event = timed({
    ...resultEvent(entry, outcome, entry.releasedAt, Math.max(1, entry.attempts)),
    ...(outcome.ok && diff && { diff }),
  });
  // A failure, such as "it never started", may no longer be true once another attempt has begun.
  const finish = (): Promise<boolean> =>
    store.calls.finish(entry, outcome, eventsOf(entry, event), !outcome.ok, also?.(outcome));
  const isFirst = await retryWrite(finish, context.log, signal);
  if (!isFirst && (await store.calls.isOpen(entry.id)))
    throw new Superseded(`Another attempt has taken over ${entry.id}.`);
  reached?.("after-result");
  if (isFirst && !isCarrier(entry))
    await hooks.notify({ type: "after_tool", id: entry.id, name: entry.name, arguments: entry.args, outcome });
  return outcome;
}
