import { condition, uuid4, workflowInfo } from "@temporalio/workflow";
import type { Position, StepRef } from "../core/protocol.ts";
import { activities, setHeartbeatTimeout } from "./activities.ts";
import type { PendingSignals } from "./signals.ts";

// Each function clears its pending signal before its activity starts, so that another that arrives meanwhile is kept.

export function stepAfter(position: Position): StepRef {
  return { sessionId: workflowInfo().workflowId, after: position.step, stamp: position.stamp };
}

export async function open(pending: PendingSignals): Promise<Position> {
  const { resume } = pending;
  pending.woken = false;
  pending.resume = undefined;
  const position = await activities(resume ? "Resume" : "Read new input").openSession({
    sessionId: workflowInfo().workflowId,
    seen: pending.seen,
    ...(resume ? { resume: { id: uuid4(), ...resume } } : {}),
  });
  setHeartbeatTimeout(position.heartbeatTimeoutMs);
  return position;
}

export function cancel(position: Position, pending: PendingSignals): Promise<Position> {
  const throughInput = pending.cancel ?? 0;
  pending.cancel = undefined;
  return activities("Cancel the turn").cancelTurn({ ...stepAfter(position), throughInput });
}

export function pause(position: Position, pending: PendingSignals, modelRuns: boolean): Promise<Position> {
  const throughInput = pending.pause ?? 0;
  pending.pause = undefined;
  return activities("Pause the turn").pauseTurn({ ...stepAfter(position), throughInput, modelRuns });
}

export async function askModel(position: Position, summary: string, pending: PendingSignals): Promise<Position> {
  const reply = activities(summary).callModel(stepAfter(position));
  let settled = false;
  const settle = (): void => void (settled = true);
  reply.then(settle, settle);
  await condition(() => settled || pending.pause !== undefined);
  // A pause cannot simply await the reply, which an outage can hold up for hours.
  return settled ? reply : pause(position, pending, true);
}
