import { type Outcome, toolName } from "../../../core/tools.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { attemptCall, MAX_RESULT_BYTES, oversizeFailure, timeoutFailure } from "../calls/attempt.ts";
import type { Call } from "../live/identity.ts";
import { idForTool } from "../calls/call-id.ts";
import { retryEvent } from "../calls/call-tool.ts";
import { callEvent, type CallLabel, resultEvent } from "../calls/describe.ts";
import type { Admitted } from "../calls/gate.ts";
import { limitsOf } from "../calls/limits.ts";
import { unclaimedContext } from "../calls/read-now.ts";
import { findPattern } from "../toolbox/exposure.ts";
import type { Tool } from "../tool.ts";
import type { SliceDraft } from "./draft.ts";

// The inline lane: calls without effects run inside the slice, and commit with it.

const LONG_RESULT_BYTES = 1024;

export function runsInline({ toolbox }: SliceDraft, { tool, args, effects, recovery, key }: Admitted): boolean {
  const patterns = toolbox.context.settings.inline;
  if (patterns?.length === 0 || recovery !== "repeat" || effects.includes("write") || effects.includes("execute"))
    return false;
  if (tool.inline) return true;
  // Keys and limits are kept with the claim, which only an activity makes.
  return (
    !key && findPattern(patterns ?? [], toolName(tool)) !== undefined && limitsOf(toolbox, tool, args).length === 0
  );
}

export async function runInline(
  draft: SliceDraft,
  call: Call,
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
    context: unclaimedContext(
      { store: draft.step.store, context: draft.toolbox.context, signal: draft.signal },
      // A local read sends its id nowhere, and there can be very many.
      tool.inline ? label.id : idForTool(label.id, call),
    ),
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
  // A loop that polls would otherwise put the same start of a long result in the log at each tick.
  if (outcome.ok && event.bytes >= LONG_RESULT_BYTES && draft.live.isUnchanged(call.id, outcome.value))
    event.preview = "(unchanged)";
  draft.step.emit(event);
  const { hooks } = draft.toolbox;
  if (hooks.any)
    await hooks.notify({ type: "after_tool", id: label.id, name: call.name, arguments: call.args, outcome });
  return { id: call.id, outcome };
}
