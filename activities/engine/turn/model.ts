import { describeError } from "../../../core/errors.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import { clip } from "../../../core/text.ts";
import { type Message, textOf } from "../../../core/transcript.ts";
import { totalTokens } from "../../../core/usage.ts";
import { type ModelReply, ProviderError } from "../provider.ts";
import type { Services } from "../step/services.ts";
import { takeStep } from "./advance.ts";
import { compact, isNearlyFull, requestCompaction } from "./compaction.ts";
import { PREVIEW_LENGTH, stopTurn } from "./lifecycle.ts";
import { announceChanges, loadPrefix } from "./prefix.ts";
import { loadTranscript, type ModelAttempt, requestReply, retryLater } from "./request.ts";
import { StallWatch } from "./stall-watch.ts";
import type { Step } from "../step/step.ts";
import { acceptSubagentResult } from "./subagent-result.ts";

const MAX_DISCARDS = 3;

export function callModel(services: Services, ref: StepRef, attempt: number, signal: AbortSignal): Promise<Position> {
  return takeStep(services, ref, signal, async (step): Promise<void> => {
    // New input is committed first, so that it is in the log before the reply that answers it.
    if (step.session.lastInput > step.checkpoint.inbox) return;
    // A worker that thaws with a request half prepared must not pay for a reply that another has recorded meanwhile.
    const watch = new StallWatch();
    try {
      const { context } = await step.toolbox();
      const provider = await services.createProvider(context.settings, context.env, watch.assertSteady);
      const model = { step, attempt, signal, provider };
      await (step.turn.phase.kind === "compact" ? compact(model) : reply(model));
    } catch (error) {
      if (signal.aborted || error instanceof StoreError) throw error;
      if (error instanceof ProviderError && error.kind === "transient") throw await retryLater(step, attempt, error);
      if (error instanceof ProviderError && error.kind === "too_long" && requestCompaction(step)) return;
      const { name, message } = describeError(error);
      const advice =
        error instanceof ProviderError && error.kind === "account"
          ? " Then resume the session to retry this step."
          : "";
      await stopTurn(step, { state: "failed", error: { name, message: message + advice } });
    } finally {
      watch.stop();
    }
  });
}

async function reply(model: ModelAttempt): Promise<void> {
  const { step, provider } = model;
  const { hooks } = await step.toolbox();
  const history = await loadTranscript(step);
  const prefix = await loadPrefix(step);
  if (isNearlyFull(step, history, await provider.capabilities()) && requestCompaction(step)) return;

  const news = await announceChanges(step);
  const messages: Message[] = [...history, ...news];
  const about = { provider: provider.name, model: provider.model };
  await hooks.notify({ type: "before_model", ...about, messages });
  const answer = await requestReply(model, "reply", { ...prefix, messages });
  await hooks.notify({ type: "after_model", ...about, text: textOf(answer.content), tokens: answer.tokens });

  step.checkpoint.contextTokens = totalTokens(answer.tokens);
  if (answer.stop !== "discard" && answer.stop !== "refusal") keepReply(model, answer);
  await actOnStop(step, answer);
}

function keepReply({ step, provider }: ModelAttempt, { content }: ModelReply): void {
  const { turn, checkpoint } = step;
  const text = textOf(content);
  const calls = content.filter((block) => block.type === "tool_call");
  for (const block of content)
    if (block.type === "reasoning" && block.text) step.emit({ type: "reasoning", text: block.text });
  if (text) step.emit({ type: "assistant_message", text });
  const head = step.append({ role: "assistant", provider: provider.name, model: provider.model, content });
  turn.text = text ? step.put(text) : undefined;
  if (calls.length > 0) enterPhase(turn, { kind: "round", round: { reply: head } });
  checkpoint.preview = clip(
    [text, ...calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`)].join("\n").trim(),
    PREVIEW_LENGTH,
  );
}

async function actOnStop(step: Step, { stop, detail, content }: ModelReply): Promise<void> {
  const { turn } = step;
  const warn = (text: string): void => step.emit({ type: "notice", level: "warning", text });
  const fail = (name: string, message: string): Promise<void> =>
    stopTurn(step, { state: "failed", error: { name, message } });
  if (stop !== "context_full") turn.streaks.compactions = 0;
  turn.streaks.discarded = stop === "discard" ? turn.streaks.discarded + 1 : 0;
  switch (stop) {
    case "refusal":
      return fail("Refusal", `The model declined to answer${detail ? `: ${detail}` : "."}`);
    case "discard":
      if (turn.streaks.discarded >= MAX_DISCARDS)
        return fail("UnusableReply", `The model's replies keep being unusable${detail ? `: ${detail}` : "."}`);
      return warn(`The model's reply was unusable${detail ? ` (${detail})` : ""}, so it is asked again.`);
    case "continue":
      return;
    case "context_full":
      if (requestCompaction(step) || roundOf(turn)) return;
      return fail(
        "ContextFull",
        "The model's context window is full, even after compaction. Start a new session, or use a larger model.",
      );
    case "truncated":
      if (!roundOf(turn) && !turn.text)
        return fail(
          "OutputLimit",
          "The model reached its output limit before it said anything. Raise max_output_tokens, or lower the effort.",
        );
      warn("The model's reply was cut off at its output limit. Raise max_output_tokens to allow longer replies.");
      break;
    case "end":
  }
  if (!roundOf(turn) && (await acceptSubagentResult(step, textOf(content)))) enterPhase(turn, { kind: "done" });
}
