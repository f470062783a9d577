import { describeError } from "../../../core/errors.ts";
import type { Capabilities } from "../../../core/host/models/capabilities.ts";
import { fallbackSettings, type ModelChoice } from "../../../core/host/models/choice.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import type { Settings } from "../../../core/settings/index.ts";
import { clip, plural } from "../../../core/text.ts";
import { type Message, textOf } from "../../../core/transcript.ts";
import { NO_USAGE, totalTokens } from "../../../core/usage.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import { type ModelReply, type Provider, ProviderError } from "../provider.ts";
import type { Services } from "../step/services.ts";
import { takeStep } from "./advance.ts";
import {
  compact,
  estimateSize,
  isNearlyFull,
  promptsFillWindow,
  requestCompaction,
  unansweredPrompts,
} from "./compaction.ts";
import { retryOrPause, takeOver } from "./faults.ts";
import { PREVIEW_LENGTH, stopTurn } from "./lifecycle.ts";
import { judgeReply } from "./output.ts";
import { announceChanges, loadPrefix, thawPrefixIfStale } from "./prefix.ts";
import { loadTranscript, type ModelAttempt, type Models, requestReply } from "./request.ts";
import { StallWatch } from "./stall-watch.ts";
import type { Step } from "../step/step.ts";
import { withdrawDeclined, withdrawUnanswered } from "./withdrawal.ts";

const MAX_DISCARDS = 3;
const CUT_OFF = "The model's reply was cut off at its output limit. Raise max_output_tokens, or lower the effort.";
const CONTEXT_FULL =
  "The context window is full, and compaction did not help. Start a new session, or use a larger model.";

export function callModel(services: Services, ref: StepRef, attempt: number, signal: AbortSignal): Promise<Position> {
  return takeStep(services, ref, signal, async (step): Promise<void> => {
    const model: ModelAttempt = { step, attempt, signal, spent: NO_USAGE };
    await takeOver(model);
    // New input is committed first, so that it is in the log before the reply that answers it.
    if (step.session.lastInput > step.checkpoint.inbox) return;
    // A worker that was frozen while it prepared a request must not pay for a reply that another has recorded meanwhile.
    const watch = new StallWatch();
    try {
      const models = await modelsOf(step, watch);
      await (step.turn.phase.kind === "compact" ? compact(model, models) : reply(model, models));
    } catch (error) {
      if (signal.aborted || isWorkerFault(error)) throw error;
      const kind = error instanceof ProviderError && error.kind;
      if (kind === "transient") return await retryOrPause(model, error as ProviderError);
      if (kind === "rejected" && (await thawPrefixIfStale(step))) return;
      const { name, message } = describeError(error);
      await fail(step, name, kind === "account" ? `${message} Then resume the session to retry this step.` : message);
    } finally {
      watch.stop();
    }
  });
}

function fail(step: Step, name: string, message: string): Promise<void> {
  return stopTurn(step, { state: "failed", error: { name, message } });
}

async function modelsOf(step: Step, watch: StallWatch): Promise<Models> {
  const { settings, env } = (await step.toolbox()).context;
  const create = (chosen: Settings): Promise<Provider> => step.services.createProvider(chosen, env, watch.assertSteady);
  const fallback = fallbackSettings(settings);
  if (!fallback) return { provider: await create(settings) };
  const [first, second] = step.turn.fellBackIn === step.turn.runId ? [fallback, settings] : [settings, fallback];
  return { provider: await create(first), standIn: () => create(second) };
}

async function reply(model: ModelAttempt, models: Models): Promise<void> {
  const { step } = model;
  const { hooks, context } = await step.toolbox();
  const history = await loadTranscript(step);
  const prefix = await loadPrefix(step);
  const capabilities = await models.provider.capabilities();
  // A window that was guessed from the model's name may be too small, so then only the provider can refuse.
  if (estimateSize(unansweredPrompts(history)) > (context.settings.context_window ?? Infinity))
    return refusePrompt(step, history, `context_window is ${plural(capabilities.contextSize, "token")}.`);
  if (isNearlyFull(step, history, capabilities) && requestCompaction(step)) return;

  const messages: Message[] = [...history, ...(await announceChanges(step))];
  const about = (): ModelChoice => ({ provider: models.provider.name, model: models.provider.model });
  await hooks.notify({ type: "before_model", ...about(), messages });
  let answer: ModelReply;
  try {
    answer = await requestReply(model, models, "reply", { ...prefix, messages });
  } catch (error) {
    if (!(error instanceof ProviderError && error.kind === "too_long")) throw error;
    return makeRoom(step, history, capabilities, error.message);
  }
  await hooks.notify({ type: "after_model", ...about(), text: textOf(answer.content), tokens: answer.tokens });

  const isEmpty = !textOf(answer.content).trim() && !answer.content.some((block) => block.type === "tool_call");
  if (answer.stop === "end" && isEmpty) {
    answer = { ...answer, stop: "discard", detail: "it was empty" };
    // The same request would get the same silence.
    if (step.turn.streaks.discarded === 0)
      step.tellModel("(Your reply was empty. Go on with the task, or give your answer.)");
  }
  if (answer.stop !== "discard" && answer.stop !== "refusal") keepReply(step, about(), answer);
  await actOnStop(step, answer);
}

/** The provider has said that the request does not fit. */
async function makeRoom(step: Step, history: Message[], capabilities: Capabilities, reason: string): Promise<void> {
  const prompts = unansweredPrompts(history);
  const isCompacted = step.turn.streaks.compactions > 0 && history.every(({ role }) => role === "user");
  const isOnlyPrompts = prompts.length > 0 && (isCompacted || prompts.length === history.length);
  if (isOnlyPrompts || promptsFillWindow(history, capabilities)) return refusePrompt(step, history, reason);
  if (!requestCompaction(step)) await fail(step, "ContextFull", `${CONTEXT_FULL} ${reason}`);
}

async function refusePrompt(step: Step, history: Message[], reason: string): Promise<void> {
  const size = plural(estimateSize(unansweredPrompts(history)), "token");
  await withdrawUnanswered(step);
  const advice =
    "Attach the material as a file instead: save it in the workspace and name it, with no @, so that the model can read it in parts.";
  await fail(step, "PromptTooLarge", `The prompt, of about ${size}, does not fit the model. ${reason} ${advice}`);
}

function keepReply(step: Step, author: ModelChoice, { content, tokens }: ModelReply): void {
  const { turn, checkpoint } = step;
  checkpoint.contextTokens = totalTokens(tokens);
  const text = textOf(content);
  const calls = content.filter((block) => block.type === "tool_call");
  for (const block of content)
    if (block.type === "reasoning" && block.text) step.emit({ type: "reasoning", text: block.text });
  if (text) step.emit({ type: "assistant_message", text });
  const head = step.append({ role: "assistant", ...author, content });
  turn.text = text ? step.put(text) : undefined;
  if (calls.length > 0) enterPhase(turn, { kind: "round", round: { reply: head } });
  checkpoint.preview = clip(
    [text, ...calls.map(({ name, input }) => `${name} ${JSON.stringify(input)}`)].join("\n").trim(),
    PREVIEW_LENGTH,
  );
}

async function actOnStop(step: Step, { stop, detail, content }: ModelReply): Promise<void> {
  const { turn } = step;
  const because = detail ? ` (${detail})` : "";
  if (stop !== "context_full") turn.streaks.compactions = 0;
  turn.streaks.discarded = stop === "discard" ? turn.streaks.discarded + 1 : 0;
  switch (stop) {
    case "refusal":
      await withdrawDeclined(step);
      return fail(
        step,
        "Refusal",
        `The model declined to answer${because}. The prompt was taken out of the conversation, so send another.`,
      );
    case "discard":
      if (turn.streaks.discarded < MAX_DISCARDS)
        return step.warn(`The model's reply was unusable${because}, so it is asked again.`);
      return fail(
        step,
        "UnusableReply",
        `The model's replies keep being unusable${because}. Resume to try again, or with another --model.`,
      );
    case "continue":
      return;
    case "context_full":
      return requestCompaction(step) || roundOf(turn) ? undefined : fail(step, "ContextFull", CONTEXT_FULL);
    case "truncated":
      if (roundOf(turn)) return step.warn(CUT_OFF);
      // A resume needs something to answer.
      step.tellModel("(Your reply was cut off at its output limit.)");
      return fail(step, "OutputLimit", CUT_OFF);
    case "end":
  }
  if (roundOf(turn)) return;
  const verdict = await judgeReply(step, textOf(content));
  if (verdict === "accepted") enterPhase(turn, { kind: "done" });
  else if (verdict !== "again") await fail(step, verdict.name, verdict.message);
}
