import { waitFor } from "../../../core/host/store/changes.ts";
import { enterPhase, hasOpenTurn, scriptOf } from "../../../core/phases.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import { interruptScript } from "../script/interrupt.ts";
import type { Services } from "../step/services.ts";
import { takeStepFromLatest } from "../turn/advance.ts";
import { nextTurnKind, readInbox, takeInput } from "../turn/inbox.ts";
import { beginTurn, stopTurn } from "../turn/lifecycle.ts";
import { answerCalls, unansweredCalls } from "../turn/round.ts";
import type { Step } from "../step/step.ts";

export interface StopRequest extends StepRef {
  /** Inputs past this number came after the signal, and are left alone. */
  throughInput: number;
}

/** Leaves the transcript valid: finished calls keep their results, and every other call gets one that says what became of it. */
async function closeCalls(step: Step): Promise<void> {
  await interruptScript(step);
  const unstarted = await unansweredCalls(step);
  const content = [{ type: "text" as const, text: "Cancelled by the user before it started." }];
  await answerCalls(
    step,
    unstarted.map((call) => ({ type: "tool_result", callId: call.id, content, isError: true })),
  );
  dropPlannedWork(step);
}

function dropPlannedWork({ turn }: Step): void {
  if (turn.phase.kind !== "done") enterPhase(turn, { kind: "done" });
}

export async function closeTurn(step: Step): Promise<void> {
  await closeCalls(step);
  await stopTurn(step, { state: "cancelled" });
}

export function cancelTurn(services: Services, { sessionId, after, throughInput }: StopRequest): Promise<Position> {
  return takeStepFromLatest(services, sessionId, async (step): Promise<boolean> => {
    const { checkpoint } = step;
    if (checkpoint.cancelledAt > after) return false;
    checkpoint.cancelledAt = step.number;
    // A sprint takes steps faster than this one could commit.
    if (scriptOf(step.turn)?.open.some((call) => call.quick)) await services.store.sessions.interrupt(sessionId);
    await readInbox(step, throughInput);
    const isCancelled = (): boolean => (checkpoint.queue[0]?.number ?? Infinity) <= throughInput;

    if (hasOpenTurn(checkpoint)) await closeCalls(step);
    else if (isCancelled()) beginTurn(step, nextTurnKind(step));
    else return true;
    // Prompts that never reached the model stay in the conversation.
    while (isCancelled()) {
      await takeInput(step);
      dropPlannedWork(step);
    }
    // The turn may already have taken in a prompt that was sent after the cancel. That prompt gets a new turn.
    const { lastPrompt } = step.turn;
    const hasLaterPrompt = lastPrompt !== undefined && lastPrompt.number > throughInput;
    await stopTurn(step, { state: "cancelled", through: hasLaterPrompt ? throughInput : undefined });
    if (hasLaterPrompt) {
      beginTurn(step, "prompt");
      step.turn.lastPrompt = lastPrompt;
      step.turn.yes = lastPrompt.yes === true;
      enterPhase(step.turn, { kind: "model" });
    }
    return true;
  });
}

export async function pauseTurn(
  services: Services,
  request: StopRequest & { modelRuns: boolean },
  signal: AbortSignal,
): Promise<Position> {
  const { store } = services;
  const { sessionId, after, throughInput, modelRuns } = request;
  const modelRepliedOrBacksOff = async (): Promise<boolean> => {
    const session = await store.sessions.get(sessionId);
    if (session?.step !== after) return true;
    const last = await store.events.last(session);
    return last?.type === "retry" && last.nextAttemptAt > Date.now();
  };
  if (modelRuns) await waitFor(store, sessionId, modelRepliedOrBacksOff, signal);

  return takeStepFromLatest(services, sessionId, async (step): Promise<boolean> => {
    const later = modelRuns ? await store.inputs.after(sessionId, throughInput) : [];
    if (step.checkpoint.state !== "running" || later.some((input) => input.kind === "resume")) return false;
    await readInbox(step, throughInput);
    await stopTurn(step, { state: "paused", pause: { cause: "request", reason: "Paused on request." } });
    return true;
  });
}
