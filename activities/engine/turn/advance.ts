import { scriptOf } from "../../../core/phases.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import type { Services } from "../step/services.ts";
import { readInbox, takePrompts } from "./inbox.ts";
import { stopTurn } from "./lifecycle.ts";
import { dueToPause } from "./limits.ts";
import { positionOf } from "./position.ts";
import { loadSession, type Neighbours, Step } from "../step/step.ts";

/** The last thing that each step does. Unless calls are under way, it takes in new prompts, and stops a turn that is done or over a limit. */
export async function advance(step: Step): Promise<void> {
  const { checkpoint, turn } = step;
  // A script's next slice begins with a look at the inbox.
  if (checkpoint.state !== "running" || scriptOf(turn)?.open.length) return;
  await readInbox(step);
  if (!["model", "compact", "done"].includes(turn.phase.kind)) return;
  if (turn.kind === "prompt") await takePrompts(step);
  if (turn.phase.kind === "done") return stopTurn(step, { state: "completed" });
  const pause = turn.kind === "prompt" ? await dueToPause(step) : undefined;
  if (pause) await stopTurn(step, { state: "paused", pause });
}

/** Runs a step at most once. A retry, or a worker that lost the race, drops its own work and reports what was committed. */
export async function takeStep(
  services: Services,
  { sessionId, after }: StepRef,
  signal: AbortSignal,
  work: (step: Step) => Promise<void>,
  neighbours?: Neighbours,
): Promise<Position> {
  const session = neighbours?.session ?? (await loadSession(services, sessionId));
  if (session.step !== after) return positionOf(session);
  const step = new Step(services, session, neighbours);
  step.checkpoint.preview = "";
  await work(step);
  await advance(step);
  const committed = await step.commit(signal);
  return committed ? positionOf(committed, true) : positionOf(await loadSession(services, sessionId));
}

/**
 * For work that must happen whichever step the session is at, such as a cancel. It runs again on the newer session each
 * time that another step commits first. If `work` returns false, nothing is written.
 */
export async function takeStepFromLatest(
  services: Services,
  sessionId: string,
  work: (step: Step) => Promise<boolean>,
): Promise<Position> {
  for (;;) {
    const step = new Step(services, await loadSession(services, sessionId));
    const session = (await work(step)) ? await step.commit() : step.session;
    if (session) return positionOf(session);
  }
}
