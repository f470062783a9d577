import { hashOf } from "../../../core/host/store/records.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import type { AssistantMessage, ToolCallBlock, ToolResultBlock } from "../../../core/transcript.ts";
import { pauseOrFail } from "./lifecycle.ts";
import type { Step } from "../step/step.ts";

const MAX_REPEATS = 3;

async function loadRound(
  step: Step,
): Promise<{ calls: ToolCallBlock[]; results: ToolResultBlock[]; provider?: string }> {
  const round = roundOf(step.turn);
  if (!round) return { calls: [], results: [] };
  const reply = await step.get<AssistantMessage>(round.reply);
  const results = round.results ? await step.get<ToolResultBlock[]>(round.results) : [];
  return { calls: reply.content.filter((block) => block.type === "tool_call"), results, provider: reply.provider };
}

export async function unansweredCalls(step: Step): Promise<ToolCallBlock[]> {
  const { calls, results } = await loadRound(step);
  return calls.slice(results.length);
}

/** Answers the round's next calls, in order. */
export async function answerCalls(step: Step, answers: ToolResultBlock[]): Promise<void> {
  const { turn } = step;
  const round = roundOf(turn);
  if (!round) return;
  const { calls, results: earlier, provider } = await loadRound(step);
  // Only the offline planner reads outcomes, so they are not stored a second time for a model.
  const kept = provider === "offline" ? answers : answers.map(({ outcome: _outcome, ...answer }) => answer);
  const results = [...earlier, ...kept];
  if (results.length < calls.length) return void (round.results = step.put(results));

  step.append({ role: "user", content: results });
  const signature = signatureOf(calls, results, round.processIds ?? []);
  const { repeats } = turn.streaks;
  const count = repeats?.signature === signature && !round.waited ? repeats.count + 1 : 1;
  turn.streaks.repeats = { signature, count };
  enterPhase(turn, { kind: round.thenCompact ? "compact" : "model" });
}

/** Equal for two rounds that differ only in the ids of their calls and commands. */
function signatureOf(calls: ToolCallBlock[], results: ToolResultBlock[], processIds: string[]): string {
  const asked = JSON.stringify(calls.map(({ name, input }) => [name, input]));
  const told = JSON.stringify(results.map((result) => result.content));
  return hashOf(asked + processIds.reduce((text, id) => text.replaceAll(id, ""), told));
}

export async function stopIfLooping(step: Step): Promise<void> {
  if (roundOf(step.turn) || (step.turn.streaks.repeats?.count ?? 0) < MAX_REPEATS) return;
  const message = `The model is in a loop: it made the same call with the same result ${MAX_REPEATS} times in a row.`;
  await pauseOrFail(step, "loop", { name: "Loop", message }, "Resume with a prompt that sets it on another path.");
}
