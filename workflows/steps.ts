import { condition, uuid4, workflowInfo } from "@temporalio/workflow";
import type { Position, StepRef } from "../core/protocol.ts";
import { activities } from "./activities.ts";
import type { Wishes } from "./signals.ts";

// Each step clears the wish that it carries out before it starts, so a signal that arrives meanwhile is kept.

export function stepAfter(position: Position): StepRef {
  return { sessionId: workflowInfo().workflowId, after: position.step };
}

export function open(wishes: Wishes): Promise<Position> {
  const { resume } = wishes;
  Object.assign(wishes, { woken: false, resume: undefined });
  return activities(resume ? "Resume" : "Read new input").openSession({
    sessionId: workflowInfo().workflowId,
    ...(resume ? { resume: { id: uuid4(), ...resume } } : {}),
  });
}

export function cancel(position: Position, wishes: Wishes): Promise<Position> {
  const throughInput = wishes.cancel ?? 0;
  wishes.cancel = undefined;
  return activities("Cancel the turn").cancelTurn({ ...stepAfter(position), throughInput });
}

export function pause(position: Position, wishes: Wishes, modelRuns: boolean): Promise<Position> {
  const throughInput = wishes.pause ?? 0;
  wishes.pause = undefined;
  return activities("Pause the turn").pauseTurn({ ...stepAfter(position), throughInput, modelRuns });
}

export async function askModel(position: Position, summary: string, wishes: Wishes): Promise<Position> {
  const reply = activities(summary).callModel(stepAfter(position));
  let settled = false;
  const settle = (): void => void (settled = true);
  reply.then(settle, settle);
  await condition(() => settled || wishes.pause !== undefined);
  // A pause cannot simply await the reply, which an outage can hold up for hours.
  return settled ? reply : pause(position, wishes, true);
}
