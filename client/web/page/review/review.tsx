import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { describeCounts } from "../../../../core/plan.ts";
import type { PendingRequest, Plan } from "../../../index.ts";
import { scriptIdOf } from "../../../status.ts";
import { sessionPath } from "../api.ts";
import { useKept, useResource } from "../hooks.ts";
import { useDecider } from "./parts.tsx";
import { PlanReview } from "./plan.tsx";
import { RequestCard } from "./request.tsx";

interface Props {
  sessionId: string;
  /** The oldest first. */
  pending: PendingRequest[];
  /** How many wait, if `pending` has only the first of them. */
  count?: number;
  onDecided(settled: string[]): void;
}

/** The oldest request, or its script's plan. A decision names what it is on, so none lands on what was not seen. */
export function Review({ pending, count = pending.length, sessionId, onDecided }: Props): VNode | null {
  const [settled, setSettled] = useState<ReadonlySet<string>>(new Set());
  const open = pending.filter(({ id }) => !settled.has(id));
  if (!open[0]) return null;
  return (
    <ScriptReview
      key={scriptIdOf(open[0])}
      sessionId={sessionId}
      pending={open}
      count={count - pending.length + open.length}
      onDecided={(ids) => {
        setSettled(new Set([...settled, ...ids]));
        onDecided(ids);
      }}
    />
  );
}

function ScriptReview(props: Required<Props>): VNode {
  const { sessionId, pending, count } = props;
  const request = pending[0]!;
  const script = scriptIdOf(request);
  const [{ isCallByCall }, keep] = useKept(`review/${script}`, { isCallByCall: false });
  const summary = request.kind === "approval" ? request.plan : undefined;
  const { data: plan, error } = useResource<Plan>(
    summary && !isCallByCall ? sessionPath(sessionId, `/plan?request=${request.id}#${summary.id}`) : undefined,
  );
  // A subagent's own session, so that denying its plan denies nothing of another's.
  const decider = useDecider(request.sessionId, props.onDecided);

  if (plan) {
    return (
      <PlanReview
        key={plan.id}
        plan={plan}
        script={script}
        decider={decider}
        onCallByCall={() => keep({ isCallByCall: true })}
      />
    );
  }
  return (
    <RequestCard key={request.id} sessionId={sessionId} request={request} others={count - 1} decider={decider}>
      {summary && isCallByCall && (
        <button type="button" class="link" onClick={() => keep({ isCallByCall: false })}>
          Review the whole plan: {describeCounts(summary.counts)}
        </button>
      )}
      {summary && !isCallByCall && <span class="muted">{error ?? "Loading the script's plan…"}</span>}
    </RequestCard>
  );
}
