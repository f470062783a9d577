import { type Outcome, toolName } from "../../../core/tools.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { attemptCall, MAX_RESULT_BYTES, oversizeFailure, timeoutFailure } from "../calls/attempt.ts";
import { retryEvent } from "../calls/call-tool.ts";
import { callEvent, type CallLabel, resultEvent } from "../calls/describe.ts";
import type { Admitted } from "../calls/gate.ts";
import { saveMedia } from "../calls/media.ts";
import { findPattern } from "../toolbox/exposure.ts";
import { type CallContext, type Tool, TransientError } from "../tool.ts";
import type { SliceDraft } from "./draft.ts";

// The inline lane: calls without effects run inside the slice, and commit with it.

export function runsInline({ toolbox }: SliceDraft, { tool, effects, recovery }: Admitted): boolean {
  const patterns = toolbox.context.settings.inline;
  if (patterns?.length === 0 || recovery !== "repeat" || effects.includes("write") || effects.includes("execute"))
    return false;
  return tool.inline === true || findPattern(patterns ?? [], toolName(tool)) !== undefined;
}

export async function runInline(
  draft: SliceDraft,
  call: AskedCall,
  tool: Tool,
  { args, effects, recovery }: Admitted,
): Promise<Settled | undefined> {
  const label = draft.label(call);
  const since = Date.now();
  draft.step.emit(callEvent(label, call.args), since);
  const attempted = await attemptCall({
    tool,
    args,
    ordinal: call.id,
    faults: 0,
    context: inlineContext(draft, label.id),
  });
  if (!("fault" in attempted)) {
    return finishInline(draft, call, label, "outcome" in attempted ? attempted.outcome : timeoutFailure(tool), since);
  }
  // Retries have one home: the call goes on as an activity.
  draft.step.changes.events.push(retryEvent({ id: label.id, attempts: 1 }, attempted.fault));
  draft.park(call, { kind: "activity", recovery, effects, priorFaults: 1 });
  return undefined;
}

export async function finishInline(
  draft: SliceDraft,
  call: AskedCall,
  label: CallLabel,
  result: Outcome,
  since: number,
): Promise<Settled> {
  let outcome = result;
  let event = resultEvent(label, outcome, since);
  if (event.bytes > MAX_RESULT_BYTES) {
    outcome = oversizeFailure(call.name);
    event = resultEvent(label, outcome, since);
  }
  draft.bytes += event.bytes;
  event.inline = true;
  draft.step.emit(event);
  const { hooks } = draft.toolbox;
  if (hooks.any)
    await hooks.notify({ type: "after_tool", id: label.id, name: call.name, arguments: call.args, outcome });
  return { id: call.id, outcome };
}

function inlineContext({ toolbox, step, signal }: SliceDraft, callId: string): CallContext {
  const needsActivity = (): Promise<never> =>
    Promise.reject(new TransientError("The call needs an activity of its own", { beforeEffect: true }));
  // Adding fields to a spread copy is many times slower, and this runs for every read.
  return Object.assign({}, toolbox.context, {
    callId,
    recovering: false,
    signal,
    claim: { note: undefined, update: needsActivity },
    saveMedia: (bytes: Uint8Array, mediaType: string) =>
      saveMedia(step.services.store, step.session.id, bytes, mediaType),
    ask: needsActivity,
  });
}
