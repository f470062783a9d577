import { messageOf } from "../../core/errors.ts";
import { StoreError } from "../../core/host/store/database.ts";
import type { Request } from "../../core/session.ts";
import { clip } from "../../core/text.ts";
import { type Outcome, toolName } from "../../core/tools.ts";
import type { AskedCall } from "../../sandbox/engine.ts";
import type { Settled } from "../../sandbox/journal.ts";
import { attemptCall, MAX_RESULT_BYTES, oversizeFailure, timeoutFailure } from "../calls/attempt.ts";
import { retryEvent } from "../calls/call-tool.ts";
import { abridge, callEvent, type CallLabel, resultEvent } from "../calls/describe.ts";
import { type Admitted, admit, callFailure } from "../calls/gate.ts";
import { saveMedia } from "../calls/media.ts";
import { findPattern } from "../toolbox/exposure.ts";
import { type CallContext, type Tool, TransientError } from "../tools/tool.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";
import { type ScriptFunction, Wait } from "./functions/script-function.ts";

/** Inline calls overlap in groups of this many, which also bounds how far a slice can pass its size. */
const INLINE_AT_ONCE = 16;
const ROUTED_AT_ONCE = 256;
const MAX_PREVIEW_LENGTH = 20_000;

/** Takes the next calls that the script asked for: settles those that can be settled here, and parks the rest. */
export async function routeCalls(draft: SliceDraft): Promise<Settled[]> {
  const results: Promise<Settled | undefined>[] = [];
  let inline = 0;
  draft.hasRouted = true;
  for (const call of draft.live.waiting.unrouted.values()) {
    const admitted = await screen(draft, call);
    if ("refusal" in admitted) results.push(Promise.resolve(settleHere(draft, call, admitted.refusal)));
    else if (admitted.ask && !draft.step.turn.yes) results.push(requestApproval(draft, call, admitted));
    else if ("run" in admitted.tool && !admitted.ask && runsInline(draft, admitted)) {
      results.push(runInline(draft, call, admitted.tool, admitted));
      inline++;
    } else results.push(Promise.resolve(await dispatch(draft, call, admitted)));
    // Whatever rejects is reported below; until then it must not count as unhandled.
    results.at(-1)?.catch(() => {});
    if (inline >= INLINE_AT_ONCE || results.length >= ROUTED_AT_ONCE || draft.isFull) break;
  }
  return (await Promise.all(results)).filter((settled) => settled !== undefined);
}

async function screen({ toolbox, run }: SliceDraft, { id, name, args }: AskedCall): ReturnType<typeof admit> {
  const admitted = await admit(toolbox, name, args);
  if ("refusal" in admitted || !toolbox.hooks.any) return admitted;
  const message = await toolbox.hooks.guard({
    id: callIdOf(run, id),
    name,
    arguments: args,
    effects: admitted.effects,
  });
  return message === undefined ? admitted : { refusal: callFailure(name, { name: "Denied", message }) };
}

function runsInline({ toolbox }: SliceDraft, { tool, effects, recovery }: Admitted): boolean {
  const patterns = toolbox.context.settings.inline;
  if (patterns?.length === 0 || recovery !== "repeat" || effects.includes("write") || effects.includes("execute"))
    return false;
  return tool.inline === true || findPattern(patterns ?? [], toolName(tool)) !== undefined;
}

/** Sends a call that may run, and is not inline, on its way. */
export async function dispatch(draft: SliceDraft, call: AskedCall, admitted: Admitted): Promise<Settled | undefined> {
  const { tool, effects, recovery } = admitted;
  if ("perform" in tool) return perform(draft, call, tool, admitted);
  draft.park(call, { kind: "activity", recovery, effects, priorFaults: 0 });
  return undefined;
}

/** For a call that ends without running. */
export function settleHere(draft: SliceDraft, call: AskedCall, outcome: Outcome): Settled {
  const label = draft.label(call);
  draft.step.emit(callEvent(label, call.args));
  draft.step.emit(resultEvent(label, outcome, Date.now()));
  return { id: call.id, outcome };
}

function requestOf(
  { step }: SliceDraft,
  { id, name }: CallLabel,
  call: AskedCall,
): Pick<Request, "id" | "sessionId" | "callId" | "tool" | "arguments"> {
  return { id, sessionId: step.session.id, callId: id, tool: name, arguments: abridge(call.args) };
}

async function requestApproval(
  draft: SliceDraft,
  call: AskedCall,
  { tool, args, ask = [] }: Admitted,
): Promise<undefined> {
  const { context } = draft.toolbox;
  const timeout = context.settings.policy.approval_timeout_seconds;
  const expiresAt = timeout === undefined ? undefined : Date.now() + timeout * 1000;
  const request = {
    ...requestOf(draft, draft.label(call), call),
    kind: "approval" as const,
    preview: "",
    rules: ask,
    expiresAt,
  };
  draft.park(call, { kind: "approval", since: Date.now(), expiresAt });
  draft.step.changes.requests.push(request);
  try {
    request.preview = clip((await tool.preview?.(args, context)) ?? JSON.stringify(args, null, 2), MAX_PREVIEW_LENGTH);
  } catch (error) {
    request.preview = clip(
      `${JSON.stringify(args, null, 2)}\n\nAs things stand this call would fail: ${messageOf(error)}`,
      MAX_PREVIEW_LENGTH,
    );
  }
  return undefined;
}

async function perform(
  draft: SliceDraft,
  call: AskedCall,
  tool: ScriptFunction,
  { args }: Admitted,
): Promise<Settled | undefined> {
  const { step, run, toolbox } = draft;
  const label = draft.label(call);
  const since = Date.now();
  let outcome: Outcome;
  try {
    const result = await tool.perform(args, { step, run, toolbox, callId: label.id, ordinal: call.id });
    if (result instanceof Wait) {
      const { lane, request } = result;
      draft.park(call, lane);
      if (request) step.changes.requests.push({ ...request, ...requestOf(draft, label, call) });
      step.emit({ ...callEvent(label, call.args), subagent: lane.kind === "subagent" ? lane.childId : undefined });
      return undefined;
    }
    outcome = { ok: true, value: result };
  } catch (error) {
    if (error instanceof StoreError) throw error;
    outcome = callFailure(call.name, error);
  }
  step.emit(callEvent(label, call.args), since);
  return finishInline(draft, call, label, outcome, since);
}

async function runInline(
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

async function finishInline(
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
