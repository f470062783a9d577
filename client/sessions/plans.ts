import { UnavailableError, UsageError } from "../../core/errors.ts";
import { waitFor } from "../../core/host/store/changes.ts";
import type { StoredPlan } from "../../core/host/store/plans.ts";
import type { Grant, Plan } from "../../core/plan.ts";
import { type Answer, type PendingRequest, rootOf, type Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import { failure } from "../../core/tools.ts";
import { NOT_JOURNALED } from "../../sandbox/cpython/protocol.ts";
import type { Backend } from "./backend.ts";
import { findSession } from "./lookup.ts";

/** Longer than a walk may take. */
const PATIENCE_MS = 90_000;

export interface PlanOptions {
  /** The id of a pending approval, when several scripts wait. Default: the oldest. */
  request?: string;
}

/** The plan of the script that waits for approval. It is made after the first request, so this may wait for it. */
export async function planOf(backend: Backend, session: Session, { request: wanted }: PlanOptions = {}): Promise<Plan> {
  const { store } = backend;
  const patience = AbortSignal.timeout(PATIENCE_MS);
  let hasWoken = false;
  const look = async (): Promise<Plan | undefined> => {
    const pending = await store.requests.pending(session);
    const request = pending.find(({ kind, id }) => kind === "approval" && id === (wanted ?? id));
    if (!request)
      throw new UsageError(
        `No script of the session ${session.id} waits for approval. See "perdure show ${session.id}".`,
      );
    if ("hasNoPlan" in request)
      throw new UsageError(`${NOT_JOURNALED}, so it has no plan. Approve or deny each of its calls.`);
    const stored = await store.plans.waiting(request.sessionId);
    if (stored) return stored.plan;
    const owner = await findSession(store, request.sessionId);
    if (owner.checkpoint.state === "paused")
      throw new UsageError(`The session ${session.id} was paused before its plan was ready. Resume it first.`);
    if (patience.aborted) throw new UnavailableError('No worker has made the plan. See "perdure status".');
    if (!hasWoken) await backend.signal(owner, "wake");
    hasWoken = true;
    return undefined;
  };
  return waitFor(store, session.id, look);
}

function grantsOf({ plan, offers }: StoredPlan, strike: ReadonlySet<number>): Grant[] {
  for (const index of strike) {
    const call = plan.calls[index];
    if (!call)
      throw new UsageError(`The plan has ${plan.calls.length} calls, and one to strike out is not among them.`);
    if (!call.firm)
      throw new UsageError(
        `"${call.summary}" is not known in full yet, so it cannot be struck out. Deny it when it asks.`,
      );
  }
  return offers.flatMap(({ call, seal }, index) => (strike.has(index) ? [{ call }] : seal ? [{ call, seal }] : []));
}

/** Grants a plan's firm calls, but for those in `strike`. Returns the requests that this settled. */
export async function approvePlan(
  backend: Backend,
  session: Session,
  {
    plan: planId,
    strike,
    by,
    isOpen,
  }: { plan: string; strike: number[]; by: string; isOpen(request: PendingRequest): boolean },
): Promise<PendingRequest[]> {
  const { store } = backend;
  for (;;) {
    // Subagents can have equal plans. One approval is for one of them.
    const [ownerId] = (await store.plans.ownersOf(rootOf(session), planId)).filter(
      (id) => !session.parent || id === session.id,
    );
    const stored = ownerId === undefined ? undefined : await store.plans.waiting(ownerId);
    const pending = new Map(
      (await store.requests.pending(session)).filter(isOpen).map((request) => [request.id, request]),
    );
    const grants = stored?.plan.id === planId ? grantsOf(stored, new Set(strike)) : [];
    const requests = new Map(stored?.offers.map(({ call, request = "" }) => [call, pending.get(request)]));
    const answers = grants.flatMap(({ call, seal }): [PendingRequest, Answer][] => {
      const request = requests.get(call);
      const outcome = seal
        ? ({ ok: true, value: null } as const)
        : failure("Denied", "The user struck it out of the plan.");
      return request ? [[request, { outcome, by, at: Date.now(), plan: planId }]] : [];
    });
    if (ownerId === undefined || !stored || answers.length === 0) {
      const changed = `The session ${session.id} has no plan "${oneLine(planId)}" waiting. It may have been answered, or have changed.`;
      throw new UsageError(`${changed} See "perdure plan ${session.id}".`);
    }
    if (!(await store.plans.approve(rootOf(session), ownerId, stored, { plan: planId, by, grants }, answers))) continue;
    await backend.signal(await findSession(store, ownerId), "wake");
    return answers.map(([request]) => request);
  }
}
