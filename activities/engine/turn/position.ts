import type { Position } from "../../../core/protocol.ts";
import { isActive, type Session, type StopState } from "../../../core/session.ts";

/** An idle conversation keeps its workflow for this long, so that it reads as one run and takes signals. */
const LINGER_MS = 24 * 3_600_000;

/**
 * `fresh` says that the caller has just run the script's slice. Otherwise a parked script is run once more, in case
 * the `wake` that announced an answer was spent on something else.
 */
export function positionOf(session: Session, fresh = false): Position {
  const { title, preview, turn, webhook } = session.checkpoint;
  return {
    step: session.step,
    inbox: session.checkpoint.inbox,
    title,
    preview,
    next: nextOf(session, fresh),
    ...(session.parent ? { parent: session.parent.sessionId } : {}),
    ...(webhook ? { webhook } : {}),
    ...(turn.abandoned ? { abandoned: turn.abandoned } : {}),
  };
}

function nextOf(session: Session, fresh: boolean): Position["next"] {
  const { state, turn } = session.checkpoint;
  if (state !== "running")
    return { kind: "stopped", state, lingerMs: lingerOf(session, state), more: isActive(session), hooked: turn.hooked };
  const { phase } = turn;
  switch (phase.kind) {
    case "script": {
      const { summary, open, subagents, wakeAt, parked, ready } = phase.run;
      return { kind: "script", summary, calls: open, subagents, wakeAt, parked, ready: ready || (parked && !fresh) };
    }
    case "submitted":
    case "round":
      return {
        kind: "script",
        summary: "Check and start the script",
        calls: [],
        subagents: [],
        parked: false,
        ready: true,
      };
    case "compact":
      return { kind: "model", summary: "Compact the conversation" };
    case "model":
      return { kind: "model", summary: `Model, step ${turn.usage.steps + 1}` };
    case "done":
      throw new Error("A turn with nothing left to do must have stopped.");
  }
}

function lingerOf({ parent, oneTurn, checkpoint }: Session, state: StopState): number | undefined {
  if (state === "paused") return undefined;
  // Whoever started a subagent or a script as a workflow waits for that workflow to end.
  return parent || oneTurn || (checkpoint.turn.kind === "script" && state !== "cancelled") ? 0 : LINGER_MS;
}
