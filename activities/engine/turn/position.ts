import type { Position } from "../../../core/protocol.ts";
import { isActive, type Session, type StopState } from "../../../core/session.ts";

/** An idle conversation keeps its workflow for this long, so that the Web UI shows one workflow and signals reach it. */
const LINGER_MS = 24 * 3_600_000;

/**
 * Tells the workflow what to do next. Unless the script has just run, a parked one is marked as ready: an answer may have
 * come for it while the workflow used that answer's `wake` signal for other work.
 */
export function positionOf(session: Session, scriptJustRan = false): Position {
  const { title, preview, turn, webhook } = session.checkpoint;
  return {
    step: session.step,
    inbox: session.checkpoint.inbox,
    title,
    preview,
    next: nextOf(session, scriptJustRan),
    ...(session.parent ? { parent: session.parent.sessionId } : {}),
    ...(webhook ? { webhook } : {}),
    ...(turn.abandoned ? { abandoned: turn.abandoned } : {}),
  };
}

function nextOf(session: Session, scriptJustRan: boolean): Position["next"] {
  const { state, turn } = session.checkpoint;
  if (state !== "running")
    return { kind: "stopped", state, lingerMs: lingerOf(session, state), more: isActive(session), hooked: turn.hooked };
  const { phase } = turn;
  switch (phase.kind) {
    case "script": {
      const { summary, open, subagents, wakeAt, parked, ready } = phase.run;
      return {
        kind: "script",
        summary,
        calls: open,
        subagents,
        wakeAt,
        parked,
        ready: ready || (parked && !scriptJustRan),
      };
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
