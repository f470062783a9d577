import { CancellationScope, condition, patched, workflowInfo } from "@temporalio/workflow";
import type { CallRef, Position, ScriptWaits } from "../core/protocol.ts";
import { activities } from "./activities.ts";
import type { PendingSignals } from "./signals.ts";
import { stepAfter } from "./steps.ts";
import { signalSubagent } from "./subagents.ts";
import { sendWebhook } from "./webhook.ts";

/** Far deadlines are reached in stages, since Temporal's timers are bounded. */
const LONGEST_TIMER_MS = 365 * 86_400_000;

/**
 * Runs what a script waits for and hands back whatever has finished, until the script ends or has to be put down.
 * The position is the whole truth: a call that it lists is started unless it runs here, wherever it ran before.
 */
export async function driveScript(position: Position, pending: PendingSignals): Promise<Position> {
  const running = new Map<string, CallRef>();
  const finished = new Set<string>();
  const subagents = new Set<string>();

  const start = (call: CallRef): void => {
    running.set(call.id, call);
    const finish = (): void => {
      running.delete(call.id);
      finished.add(call.id);
    };
    // Only a cancel rejects it, and that ends the driver too.
    activities(call.summary).callTool({ id: call.id }).then(finish, finish);
  };
  const mustPause = (): boolean => pending.pause !== undefined;
  // A sprint can end with no step taken. A new run would then start the same calls, and might never get further.
  let sprintedFrom: number | undefined;
  const mustStop = (): boolean =>
    mustPause() || (workflowInfo().continueAsNewSuggested && position.step !== sprintedFrom);
  const canLeave = (call: CallRef): boolean => !mustPause() && !call.once;

  while (position.next.kind === "script") {
    const script: ScriptWaits = position.next;
    await sendWebhook(position);
    const listed = new Set(script.calls.map((call) => call.id));
    for (const id of finished) if (!listed.has(id)) finished.delete(id);

    if (mustStop()) {
      const mayGoOn = condition(() => !mustStop() || [...running.values()].every(canLeave));
      await unlessWithheld(mayGoOn, () => [...running.keys()], mustPause);
    }
    if (mustStop()) break;

    const unstarted = script.calls.filter((call) => !running.has(call.id) && !finished.has(call.id));
    const [only] = unstarted;
    const quick =
      unstarted.some((call) => call.quick) && patched("sprints") ? unstarted.filter((call) => call.quick) : [];
    if (
      only &&
      quick.length === 0 &&
      listed.size === 1 &&
      !script.ready &&
      !script.parked &&
      script.wakeAt === undefined
    ) {
      // Nothing else can wake the script, so the call's own activity runs the next slice.
      const next = activities(only.summary).callToolAndContinue({ id: only.id, ...stepAfter(position) });
      const reached = await unlessWithheld(next, () => [only.id], mustPause);
      if (!reached) break;
      position = reached;
      continue;
    }

    unstarted.filter((call) => !quick.includes(call)).forEach(start);
    for (const id of script.subagents.filter((subagent) => !subagents.has(subagent))) {
      subagents.add(id);
      await signalSubagent(id, "wake");
    }
    if (quick[0]) {
      sprintedFrom = position.step;
      const request = { ...stepAfter(position), ids: quick.map(({ id }) => id), finished: [...finished] };
      const {
        left = [],
        due = [],
        made: _made,
        ...reached
      } = await activities(`Quick calls, from ${quick[0].summary}`).sprint(request);
      position = reached;
      // At once, so that a pause or a continue-as-new waits for them as it does for any call that runs.
      if (reached.next.kind === "script") reached.next.calls.filter(({ id }) => left.includes(id)).forEach(start);
      await condition(() => due.every((id) => !running.has(id)));
      continue;
    }
    const hasNews = (): boolean => script.ready || finished.size > 0 || pending.woken || mustPause();
    if (!hasNews()) await waitUntil(hasNews, script.wakeAt);

    if (mustPause()) continue;

    pending.woken = false;
    position = await activities(script.summary).runScript({ ...stepAfter(position), finished: [...finished] });
  }
  return position;
}

/**
 * Waits for `work`, which ends with the calls `ids`. A limit can keep a call waiting for hours, and a pause must neither
 * wait for it nor let it start. So this gives nothing once a pause has come and only such calls are left.
 */
async function unlessWithheld<Result>(
  work: Promise<Result>,
  ids: () => string[],
  mustPause: () => boolean,
): Promise<Result | undefined> {
  let settled = false;
  const settle = (): void => void (settled = true);
  work.then(settle, settle);
  // A cancel shows through `work`, which may have ended just before it.
  const settledOr = (isMet: () => boolean): Promise<void> =>
    CancellationScope.nonCancellable(() => condition(() => settled || isMet()));
  for (;;) {
    await settledOr(mustPause);
    if (settled || ids().length === 0 || !patched("withhold-calls")) return work;
    const request = { sessionId: workflowInfo().workflowId, ids: ids() };
    const scope = new CancellationScope();
    let areWithheld = false;
    scope
      .run(() => activities("Let running calls finish").withholdCalls(request))
      .then((found) => (areWithheld = found))
      // Only a cancel rejects it.
      .catch(() => {});
    await settledOr(() => areWithheld || !mustPause());
    scope.cancel();
    if (!settled && mustPause()) return undefined;
  }
}

async function waitUntil(isMet: () => boolean, deadline: number | undefined): Promise<void> {
  if (deadline === undefined) await condition(isMet);
  else await condition(isMet, Math.min(Math.max(1, deadline - Date.now()), LONGEST_TIMER_MS), { summary: "sleep" });
}
