import { identityOf } from "../live/identity.ts";
import { makePlan } from "../walk/plan.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";
import { recallOf } from "./ledger-check.ts";
import { walkScopeOf } from "./scopes.ts";

const LOOK_FOR_ANSWERS_MS = 100;

/**
 * Makes the plan of a script that waits for approval. It takes a slice of its own, so that the request shows at once.
 * An answer that comes meanwhile ends the walk, and the plan stays due.
 */
export async function planIfDue(draft: SliceDraft): Promise<void> {
  const { step, run, live } = draft;
  const { approvals, isReady } = live.waiting;
  if (approvals.length === 0 || run.isProcess) run.isPlanDue = undefined;
  // An approval that was stored in format 1 names no request, and came with no plan.
  const isOfFormat1 = approvals.some(({ lane }) => lane.request === undefined);
  if (isOfFormat1 && !(await step.store.plans.waiting(step.session.id))) run.isPlanDue = true;
  if (!run.isPlanDue || isReady || step.changes.requests.length > 0) return;

  const taken = new Set(step.changes.takenRequests);
  const answered = new AbortController();
  const look = setInterval(async (): Promise<void> => {
    const answers = await step.store.requests.answered(step.session.id).catch(() => []);
    if (answers.some(({ request }) => !taken.has(request.id))) answered.abort();
  }, LOOK_FOR_ANSWERS_MS);
  const requests = new Map(approvals.map((call) => [identityOf(call), call.lane.request ?? callIdOf(run, call.id)]));
  try {
    const scope = await walkScopeOf(draft, await recallOf(draft));
    const signal = AbortSignal.any([scope.signal, answered.signal]);
    step.changes.plan = await makePlan({ ...scope, signal }, (identity) => requests.get(identity));
    run.isPlanDue = undefined;
  } catch (error) {
    if (!answered.signal.aborted) throw error;
  } finally {
    clearInterval(look);
  }
}
