import { hashOf } from "../../../core/host/store/records.ts";
import type { AssistantMessage, ToolCallBlock, ToolResultBlock } from "../../../core/transcript.ts";
import { stopTurn } from "./lifecycle.ts";
import type { Step } from "../step/step.ts";

// A round is one reply's calls and their results. The results enter the transcript together, as one message.

const MAX_REPEATS = 3;

async function loadRound(step: Step): Promise<{ calls: ToolCallBlock[]; results: ToolResultBlock[] }> {
  const { round } = step.turn;
  if (!round) return { calls: [], results: [] };
  const reply = await step.get<AssistantMessage>(round.reply);
  const results = round.results ? await step.get<ToolResultBlock[]>(round.results) : [];
  return { calls: reply.content.filter((block) => block.type === "tool_call"), results };
}

export async function unansweredCalls(step: Step): Promise<ToolCallBlock[]> {
  const { calls, results } = await loadRound(step);
  return calls.slice(results.length);
}

/** Answers the round's next calls, in order. */
export async function answerCalls(step: Step, answers: ToolResultBlock[]): Promise<void> {
  const { turn } = step;
  if (!turn.round) return;
  const { calls, results: earlier } = await loadRound(step);
  const results = [...earlier, ...answers];
  if (results.length < calls.length) return void (turn.round.results = step.put(results));

  step.append({ role: "user", content: results });
  const signature = signatureOf(calls, results);
  const count = turn.repeats?.signature === signature && !turn.round.waited ? turn.repeats.count + 1 : 1;
  Object.assign(turn, { round: undefined, repeats: { signature, count } });
}

function signatureOf(calls: ToolCallBlock[], results: ToolResultBlock[]): string {
  const round = JSON.stringify([
    calls.map(({ name, input }) => [name, input]),
    results.map((result) => result.content),
  ]);
  // Every command has an id of its own, which must not make equal results differ.
  return hashOf(round.replace(/process_id\\*": ?\\*"[^"]*/g, ""));
}

export async function stopIfLooping(step: Step): Promise<void> {
  if (step.turn.round || (step.turn.repeats?.count ?? 0) < MAX_REPEATS) return;
  const message = `The model is in a loop: it made the same call with the same result ${MAX_REPEATS} times in a row.`;
  // No person follows a subagent, so its caller has to deal with it.
  if (step.session.parent) await stopTurn(step, "failed", { error: { name: "Loop", message } });
  else await stopTurn(step, "paused", { reason: `${message} Resume with a prompt that sets it on another path.` });
}
