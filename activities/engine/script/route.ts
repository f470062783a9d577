import type { Seal } from "../../../core/plan.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import { settledByKey } from "../calls/business-key.ts";
import { callEvent, resultEvent } from "../calls/describe.ts";
import { type Admitted, admit, callFailure, guard, struckOut } from "../calls/gate.ts";
import type { Call } from "../live/identity.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import { isStruckOut, requestApproval, requestOf, standingApproval } from "./approvals.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";
import { Wait } from "./functions/handler.ts";
import { runFunction } from "./functions/index.ts";
import { finishInline, runInline, runsInline } from "./inline.ts";
import { findReusable, objectionTo, objectionToReuse, recallOf } from "./ledger-check.ts";
import { parkCarrier } from "./process.ts";

/** Inline calls overlap in groups of this many, which also bounds how far a slice can pass its size. */
const INLINE_AT_ONCE = 16;
const ROUTED_AT_ONCE = 256;

/** Takes the next calls that the script asked for: settles those that can be settled here, and parks the rest. */
export async function routeCalls(draft: SliceDraft): Promise<Settled[]> {
  const { live, run } = draft;
  const results: (Promise<Settled | undefined> | Settled | undefined)[] = [];
  let inline = 0;
  draft.hasRouted = true;
  for (const call of live.waiting.unrouted.values()) {
    if (isCarrier(call)) {
      parkCarrier(draft, call);
      continue;
    }
    const entry = run.job === undefined ? undefined : await findReusable(draft, call);
    if (entry) {
      const error = await objectionToReuse(draft, entry);
      if (error) {
        live.end = { ok: false, error };
        break;
      }
      live.waiting.recall(call, entry);
      continue;
    }
    const admitted = await screen(draft, call);
    if (live.end?.ok === false) break;
    if (!("tool" in admitted)) results.push(admitted);
    else if ("run" in admitted.tool && !admitted.ask && runsInline(draft, admitted)) {
      const result = runInline(draft, call, admitted.tool, admitted);
      // A rejection is reported below. Until then it must not count as unhandled.
      result.catch(() => {});
      results.push(result);
      inline++;
    } else results.push(await askOrDispatch(draft, call, admitted));
    if (inline >= INLINE_AT_ONCE || results.length >= ROUTED_AT_ONCE || draft.isFull) break;
  }
  return (await Promise.all(results)).filter((settled) => settled !== undefined);
}

/** Validation, policy, guards, the plan and the ledger. The ledger can end the script, whatever that catches. */
async function screen(draft: SliceDraft, call: Call): Promise<Admitted | Settled> {
  const { toolbox, run, live } = draft;
  const admitted = await admit(toolbox, call.name, call.args);
  if ("refusal" in admitted) return settleHere(draft, call, admitted.refusal);
  const blocked = toolbox.hooks.any ? await guard(toolbox, callIdOf(run, call.id), call, admitted) : undefined;
  if (blocked) return settleHere(draft, call, blocked);
  if (isStruckOut(draft, call)) return { ...settleHere(draft, call, struckOut(call.name)), by: "person" };
  const error = admitted.tool.inline ? undefined : await objectionTo(draft, call);
  if (!error) {
    // Nobody is asked to approve a call that its key keeps from running.
    const settled = admitted.key && (await settledByKey(draft.step.store, admitted, toolbox.context));
    return settled ? settleHere(draft, call, settled, settled.ok ? { reused: true } : undefined) : admitted;
  }
  if (run.direct) return settleHere(draft, call, { ok: false, error });
  live.end = { ok: false, error };
  return admitted;
}

async function askOrDispatch(draft: SliceDraft, call: Call, admitted: Admitted): Promise<Settled | undefined> {
  const approval = admitted.ask ? standingApproval(draft, call, admitted) : {};
  if (approval) return dispatch(draft, call, admitted, approval.seal);
  return void (await requestApproval(draft, call, admitted));
}

/** Sends a call that may run, and is not inline, on its way. With a `seal`, it is released only while that holds. */
export async function dispatch(
  draft: SliceDraft,
  call: Call,
  admitted: Admitted,
  seal?: Seal,
): Promise<Settled | undefined> {
  const { tool, effects, recovery } = admitted;
  if (!("run" in tool)) return perform(draft, call, admitted);
  draft.park(call, { kind: "activity", recovery, effects, priorFaults: 0, seal });
  return undefined;
}

/** For a call that ends without running. */
export function settleHere(draft: SliceDraft, call: Call, outcome: Outcome, mark?: { reused: true }): Settled {
  const label = draft.label(call);
  draft.step.emit({ ...callEvent(label, call.args), ...mark });
  draft.step.emit({ ...resultEvent(label, outcome, Date.now()), ...mark });
  return { id: call.id, outcome };
}

async function perform(draft: SliceDraft, call: Call, { args }: Admitted): Promise<Settled | undefined> {
  const { step, run, toolbox } = draft;
  const label = draft.label(call);
  const since = Date.now();
  const predecessor =
    call.name === "subagent" && !call.fresh ? (await recallOf(draft))?.predecessorOf(call) : undefined;
  let outcome: Outcome;
  try {
    const result = await runFunction(call.name, args, { step, run, toolbox, callId: label.id, predecessor });
    if (result instanceof Wait) {
      const { lane, request } = result;
      draft.park(call, lane);
      run.hasActed ||= lane.kind === "subagent";
      if (request) step.changes.requests.push({ ...request, ...requestOf(draft, call) });
      step.emit({ ...callEvent(label, call.args), subagent: lane.kind === "subagent" ? lane.childId : undefined });
      return undefined;
    }
    outcome = { ok: true, value: result };
  } catch (error) {
    if (isWorkerFault(error)) throw error;
    outcome = callFailure(call.name, error);
  }
  step.emit(callEvent(label, call.args), since);
  return finishInline(draft, call, label, outcome, since);
}
