import {
  type Checkpoint,
  isActive,
  type Phase,
  type Round,
  type ScriptRun,
  type Session,
  type TurnState,
} from "./session.ts";

/** The phases that may follow each. A new turn is `done` until it takes its first input, and so is a cancelled one. */
const NEXT: Record<Phase["kind"], readonly Phase["kind"][]> = {
  done: ["model", "compact", "submitted"],
  model: ["round", "compact", "done"],
  compact: ["model", "done"],
  submitted: ["script", "done"],
  round: ["script", "model", "compact"],
  script: ["script", "round", "done"],
};

/** The only way in which a turn's phase changes. */
export function enterPhase(turn: TurnState, phase: Phase): void {
  if (!NEXT[turn.phase.kind].includes(phase.kind))
    throw new Error(`A turn cannot go from the phase "${turn.phase.kind}" to "${phase.kind}".`);
  turn.phase = phase;
}

export function scriptOf({ phase }: TurnState): ScriptRun | undefined {
  return phase.kind === "script" ? phase.run : undefined;
}

export function roundOf({ phase }: TurnState): Round | undefined {
  return phase.kind === "round" || phase.kind === "script" ? phase.round : undefined;
}

/** Whether a turn has begun and not ended. Unlike `isMidTurn`, it does not count one that is only due. */
export function hasOpenTurn({ state }: Pick<Checkpoint, "state">): boolean {
  return state === "running" || state === "paused";
}

/** Whether a turn is due, runs or is paused. */
export function isMidTurn(session: Session): boolean {
  return isActive(session) || session.checkpoint.state === "paused";
}
