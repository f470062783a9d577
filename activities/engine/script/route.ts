import { messageOf } from "../../../core/errors.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import type { Request } from "../../../core/session.ts";
import { clip } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { abridge, callEvent, type CallLabel, resultEvent } from "../calls/describe.ts";
import { type Admitted, admit, callFailure } from "../calls/gate.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";
import { Wait } from "./functions/handler.ts";
import { runFunction } from "./functions/index.ts";
import { finishInline, runInline, runsInline } from "./inline.ts";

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

/** Sends a call that may run, and is not inline, on its way. */
export async function dispatch(draft: SliceDraft, call: AskedCall, admitted: Admitted): Promise<Settled | undefined> {
  const { tool, effects, recovery } = admitted;
  if (!("run" in tool)) return perform(draft, call, admitted);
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

async function perform(draft: SliceDraft, call: AskedCall, { args }: Admitted): Promise<Settled | undefined> {
  const { step, run, toolbox } = draft;
  const label = draft.label(call);
  const since = Date.now();
  let outcome: Outcome;
  try {
    const result = await runFunction(call.name, args, { step, run, toolbox, callId: label.id, ordinal: call.id });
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
