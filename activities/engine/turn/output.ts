// A turn's `output` schema, or the one that a subagent's caller gave, which the turn's value has to fit.
import { type ErrorInfo, messageOf } from "../../../core/errors.ts";
import { type Json, type JsonSchema, parseJson } from "../../../core/json.ts";
import type { Step } from "../step/step.ts";
import { validateValue } from "../validation.ts";

/** How often the model may correct its answer. */
const MAX_CORRECTIONS = 3;

export function askForOutput(schema: JsonSchema): string {
  return `Your last message must be only JSON that fits this schema: ${JSON.stringify(schema)}`;
}

async function schemaOf(step: Step): Promise<JsonSchema | undefined> {
  return step.turn.output ? step.get<JsonSchema>(step.turn.output) : step.session.parent?.resultSchema;
}

/** Models often put their JSON in a fence, but the JSON may also hold one. */
function readReply(text: string): Json {
  try {
    return parseJson(text);
  } catch (error) {
    const fenced = /```(?:json)?\s*\n([\s\S]*)\n\s*```/i.exec(text)?.[1];
    if (fenced === undefined) throw error;
    return parseJson(fenced);
  }
}

/** Whether a final reply ends the turn. If it does not fit, the model is told why, until it has had its tries. */
export async function judgeReply(step: Step, text: string): Promise<"accepted" | "again" | ErrorInfo> {
  const { turn } = step;
  const schema = await schemaOf(step);
  if (schema === undefined) return "accepted";
  turn.value = undefined;
  let problem: string | undefined;
  try {
    const value = readReply(text);
    problem = await validateValue(schema, value);
    if (!problem) turn.value = step.put(value);
  } catch (error) {
    problem = messageOf(error);
  }
  if (!problem) return "accepted";
  step.tellModel(`That is not JSON that fits the result schema: ${problem}. ${askForOutput(schema)}`);
  turn.streaks.misfits = (turn.streaks.misfits ?? 0) + 1;
  if (turn.streaks.misfits <= MAX_CORRECTIONS) return "again";
  const message = `The model's answers keep missing the output schema: ${problem}. Resume to try again, or loosen the schema.`;
  return { name: "InvalidOutput", message };
}

/** For what the user's own script returns. */
export async function misfitOf(step: Step, value: Json): Promise<ErrorInfo | undefined> {
  const schema = await schemaOf(step);
  const problem = schema === undefined ? undefined : await validateValue(schema, value);
  return problem
    ? { name: "InvalidOutput", message: `The result does not fit the output schema: ${problem}.` }
    : undefined;
}
