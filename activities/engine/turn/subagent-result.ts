import type { TurnStopped } from "../../../core/events.ts";
import type { Answer, Session, StopState } from "../../../core/session.ts";
import { failure, type Outcome } from "../../../core/tools.ts";

type Ending = Pick<TurnStopped, "text" | "value" | "error" | "usage">;

/** What a subagent's caller is told when the subagent stops. */
export function answerForCaller(session: Session, state: StopState, ending: Ending): Answer {
  return { outcome: outcomeOf(session, state, ending), by: session.id, at: Date.now(), usage: ending.usage };
}

function outcomeOf({ parent }: Session, state: StopState, { text, value, error }: Ending): Outcome {
  if (state === "completed") return { ok: true, value: parent?.resultSchema === undefined ? text : value };
  return failure("SubagentError", error ? `it failed. ${error.message}` : "it was cancelled.");
}
