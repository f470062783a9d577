import type { AnsweredRequest } from "../../../core/host/store/requests.ts";
import { rootOf, type ScriptRun } from "../../../core/session.ts";
import { failure, type Outcome } from "../../../core/tools.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import { resultEvent } from "../calls/describe.ts";
import { admit, callFailure } from "../calls/gate.ts";
import { identityOf } from "../live/identity.ts";
import { addToUsage } from "../turn/request.ts";
import type { Step } from "../step/step.ts";
import { type Arrival, callIdOf, ordinalOf, type SliceDraft } from "./draft.ts";
import type { Mailbox } from "./mailbox.ts";
import { dispatch, settleHere } from "./route.ts";

export const EXPIRY = "expiry";

/** Everything that has happened outside since the last slice, in the order in which it happened. */
export async function gatherArrivals(draft: SliceDraft, finished: string[], mailbox: Mailbox): Promise<Arrival[]> {
  const arrivals: Arrival[] = [];
  for (const id of finished) {
    const call = draft.isFull ? undefined : await takeFinishedCall(draft.step, draft.run, id);
    draft.bytes += call?.bytes ?? 0;
    if (call) arrivals.push({ id: call.settled.id, at: call.at, take: () => call.settled });
  }
  if (draft.live.waiting.requests.size > 0) arrivals.push(...(await takeAnswers(draft)));
  return [...arrivals, ...(await dueWaits(draft, mailbox))].sort((a, b) => a.at - b.at);
}

/** Timers and outside events. */
export async function dueWaits(draft: SliceDraft, mailbox: Mailbox): Promise<Arrival[]> {
  return [...(await mailbox.due()), ...dueTimers(draft)].sort((a, b) => a.at - b.at);
}

/** Moves an open call's outcome out of the store's table of calls, for the journal. */
export async function takeFinishedCall(
  step: Step,
  run: ScriptRun,
  id: string,
): Promise<{ settled: Settled; at: number; bytes: number } | undefined> {
  const index = run.open.findIndex((call) => call.id === id);
  const entry = index < 0 ? undefined : await step.call(id);
  if (!entry?.finished) return undefined;
  run.open.splice(index, 1);
  step.changes.takenCalls.push(id);
  const { outcome, at, bytes } = entry.finished;
  return { settled: { id: entry.ordinal, outcome }, at, bytes };
}

/** Timers whose time has come, the earliest first. */
function dueTimers(draft: SliceDraft): Arrival[] {
  const now = Date.now();
  const due = [...draft.live.waiting.timers.values()].filter(({ lane }) => lane.until <= now);
  return due
    .sort((a, b) => a.lane.until - b.lane.until || a.id - b.id)
    .map((call) => ({
      id: call.id,
      at: call.lane.until,
      take(): Settled {
        const outcome: Outcome = { ok: true, value: null };
        if (!isCarrier(call)) draft.step.emit(resultEvent(draft.label(call), outcome, call.lane.since));
        return { id: call.id, outcome };
      },
    }));
}

async function takeAnswers(draft: SliceDraft): Promise<Arrival[]> {
  const { step, run, live } = draft;
  const { requests } = step.services.store;
  const now = Date.now();
  const expired = live.waiting.approvals.filter(({ lane }) => (lane.expiresAt ?? Infinity) <= now);
  const silence = { outcome: failure("Denied", "Nobody answered in time."), by: EXPIRY, at: now };
  await Promise.all(
    expired.map(({ id, name, lane }) =>
      requests.answer(
        rootOf(step.session),
        { id: lane.request ?? callIdOf(run, id), sessionId: step.session.id, tool: name },
        silence,
      ),
    ),
  );

  const arrivals: Arrival[] = [];
  for (const answered of await requests.answered(step.session.id)) {
    const settled = await takeAnswer(draft, answered);
    if (settled) arrivals.push({ id: settled.id, at: answered.answer.at, take: () => settled });
  }
  return arrivals;
}

async function takeAnswer(draft: SliceDraft, { request, answer }: AnsweredRequest): Promise<Settled | undefined> {
  const { step, run, live, toolbox } = draft;
  // A question that a running call asked is that call's to take.
  const call = live.waiting.requests.get(ordinalOf(run, request.callId));
  if (!call) return undefined;
  step.changes.takenRequests.push(request.id);
  if (answer.usage) addToUsage(step, answer.usage);

  if (call.lane.kind !== "approval") {
    const outcome = answer.outcome.ok ? answer.outcome : callFailure(call.name, answer.outcome.error);
    step.emit(resultEvent(draft.label(call), outcome, call.lane.since));
    await toolbox.hooks.notify({
      type: "after_tool",
      id: request.callId,
      name: call.name,
      arguments: call.args,
      outcome,
    });
    return { id: call.id, outcome, ...(call.lane.kind === "question" && !outcome.ok && { by: "person" }) };
  }
  if (answer.plan !== undefined) await takeGrants(draft, answer.plan);
  if (!answer.outcome.ok) {
    const message = `the approval was denied, so the call did not run. ${answer.outcome.error.message}`.trim();
    const settled = settleHere(draft, call, callFailure(call.name, { name: "Denied", message }));
    return answer.by === EXPIRY ? settled : { ...settled, by: "person" };
  }
  const admitted = await admit(toolbox, call.name, call.args);
  if ("refusal" in admitted) return settleHere(draft, call, admitted.refusal);
  const granted = answer.plan === undefined ? undefined : live.grants.get(identityOf(call))?.seal;
  return dispatch(draft, call, admitted, granted ?? call.lane.seal);
}

/** Moves an approved plan's grants into the journal, with which they end. */
async function takeGrants({ step, live, record }: SliceDraft, planId: string): Promise<void> {
  if (record.plans?.some(({ plan }) => plan === planId)) return;
  const approval = await step.store.plans.approval(step.session.id, planId);
  if (!approval) return;
  live.grant(approval);
  (record.plans ??= []).push(approval);
}
