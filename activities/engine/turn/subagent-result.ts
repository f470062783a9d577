import { messageOf } from "../../../core/errors.ts";
import type { TurnStopped } from "../../../core/events.ts";
import { parseJson } from "../../../core/json.ts";
import type { Answer, Session, StopState } from "../../../core/session.ts";
import { failure, type Outcome } from "../../../core/tools.ts";
import { validateArguments } from "../validation.ts";
import type { Step } from "../step/step.ts";

/** Whether a final reply ends the turn. A subagent whose reply does not fit its caller's schema is told so, and goes on. */
export async function acceptSubagentResult(step: Step, text: string): Promise<boolean> {
  const schema = step.session.parent?.resultSchema;
  if (schema === undefined) return true;
  let problem: string | undefined;
  try {
    const value = parseJson(/```(?:json)?\s*\n([\s\S]*?)```/.exec(text)?.[1] ?? text);
    problem = await validateArguments(schema, value);
    if (!problem) step.turn.value = step.put(value);
  } catch (error) {
    problem = messageOf(error);
  }
  if (!problem) return true;
  const correction = `That is not JSON that fits the result schema: ${problem}. Reply with only the corrected JSON.`;
  step.tellModel(correction);
  return false;
}

type Ending = Pick<TurnStopped, "text" | "value" | "error" | "usage">;

/** What a subagent's caller is told when the subagent stops. */
export function answerForCaller(session: Session, state: StopState, ending: Ending): Answer {
  return { outcome: outcomeOf(session, state, ending), by: session.id, at: Date.now(), usage: ending.usage };
}

function outcomeOf({ parent }: Session, state: StopState, { text, value, error }: Ending): Outcome {
  if (state === "completed") return { ok: true, value: parent?.resultSchema === undefined ? text : value };
  return failure("SubagentError", error ? `it failed. ${error.message}` : "it was cancelled.");
}
