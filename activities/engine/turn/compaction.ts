import type { Capabilities } from "../../../core/host/models/capabilities.ts";
import { enterPhase } from "../../../core/phases.ts";
import { clip, estimateTokens, headOf, plural } from "../../../core/text.ts";
import { firstUnanswered, isPrompt, mediaOf, type Message, textOf } from "../../../core/transcript.ts";
import { type ModelReply, ProviderError } from "../provider.ts";
import { storedKeys } from "../step/stored-values.ts";
import { stopTurn } from "./lifecycle.ts";
import { loadTranscript, type ModelAttempt, type Models, requestReply } from "./request.ts";
import type { Step } from "../step/step.ts";

// Compaction starts a new chain that holds a summary and no earlier message of the model's. So it cannot part a call from
// its result, or show a signature after a changed prefix. The old chain stays in the store.

const FULL_SHARE = 0.8;
const MAX_IN_A_ROW = 2;
const TOKENS_PER_MEDIUM = 1600;
/** For each token of the context window. A token is about four characters, so a part fills about half of it. */
const CHARACTERS_PER_PART = 2;
const SHORTEST_PART = 2000;

export const SUMMARY_OPENING: string = "The conversation so far was replaced by this summary. Go on from it.";

const INSTRUCTIONS =
  "You are given the record of a conversation between a user and an agent. Write the summary from which the agent will " +
  "go on, without the record. Keep: the user's goals, constraints and preferences; what was done and what came of it; " +
  "decisions and their reasons; exact paths, names, ids and figures that still matter; and what remains to do. " +
  "Reply with the summary alone.";

/** False if compacting has been tried and did not help. */
export function requestCompaction({ turn }: Step): boolean {
  if (turn.phase.kind === "compact" || turn.streaks.compactions >= MAX_IN_A_ROW) return false;
  if (turn.phase.kind === "round") turn.phase.round.thenCompact = true;
  else enterPhase(turn, { kind: "compact" });
  return true;
}

function sinceLastReply(messages: Message[]): Message[] {
  return messages.slice(firstUnanswered(messages));
}

/** These are never summed up: they stay word for word. */
export function unansweredPrompts(messages: Message[]): Message[] {
  return sinceLastReply(messages).filter(isPrompt);
}

export function estimateSize(messages: Message[]): number {
  const media = messages.flatMap(mediaOf).length;
  return estimateTokens(messages.map(render).join("")) + media * TOKENS_PER_MEDIUM;
}

/** Whether the unanswered prompts would fill the context window by themselves, so that compacting cannot help. */
export function promptsFillWindow(messages: Message[], { contextSize }: Capabilities): boolean {
  return estimateSize(unansweredPrompts(messages)) > contextSize * FULL_SHARE;
}

export function isNearlyFull({ checkpoint, turn }: Step, messages: Message[], capabilities: Capabilities): boolean {
  const unsent = sinceLastReply(messages);
  if (unsent.length === messages.length || turn.streaks.compactions > 0) return false;
  const isFull = checkpoint.contextTokens + estimateSize(unsent) > capabilities.contextSize * FULL_SHARE;
  return isFull && !promptsFillWindow(messages, capabilities);
}

function render(message: Message): string {
  const lines = message.content.map((block): string => {
    if (block.type === "text") return `${message.role === "user" ? "User" : "Agent"}: ${block.text}`;
    if (block.type === "tool_call") return `Agent calls ${block.name}: ${JSON.stringify(block.input)}`;
    if (block.type === "tool_result") return `${block.isError ? "Error" : "Result"}: ${textOf(block.content)}`;
    return block.type === "reasoning" ? "" : `[${block.type} ${block.name ?? block.mediaType}]`;
  });
  return lines.filter(Boolean).join("\n");
}

/**
 * The whole record passes through the model, in parts if it has to, each with the summary of those before. Gives the
 * reason instead if any reply is not a whole summary.
 */
async function summarize(
  model: ModelAttempt,
  models: Models,
  messages: Message[],
): Promise<{ summary: string } | { problem: string }> {
  let unread = messages.map(render).join("\n\n");
  let partLength = (await models.provider.capabilities()).contextSize * CHARACTERS_PER_PART;
  let summary = "";
  while (unread) {
    const part = headOf(unread, partLength);
    const text = summary
      ? `A summary of the record's earlier part:\n\n${summary}\n\nThe record goes on:\n\n${part}`
      : part;
    const record: Message = { role: "user", content: [{ type: "text", text }], fromEngine: true };
    const request = { system: INSTRUCTIONS, tools: [], messages: [record] };
    const reply = await requestReply(model, models, "compaction", request).catch((error: unknown) => {
      if (!(error instanceof ProviderError && error.kind === "too_long") || part.length < SHORTEST_PART) throw error;
    });
    if (!reply || (reply.stop === "context_full" && part.length >= SHORTEST_PART)) {
      partLength = Math.ceil(part.length / 2);
      continue;
    }
    summary = textOf(reply.content).trim();
    if (reply.stop !== "end" || !summary) return { problem: problemWith(reply) };
    unread = unread.slice(part.length);
  }
  return { summary };
}

function problemWith({ stop, detail }: ModelReply): string {
  if (stop === "truncated") return "its summary was cut off. Raise max_output_tokens, or lower the effort";
  const what = stop === "refusal" ? "the model declined to write a summary" : "the model gave no whole summary";
  return `${what}${detail ? ` (${detail})` : ""}. Try another --model`;
}

export async function compact(model: ModelAttempt, models: Models): Promise<void> {
  const { step } = model;
  const { turn } = step;
  const messages = await loadTranscript(step);
  const unanswered = unansweredPrompts(messages);
  const earlier = messages.filter((message) => !unanswered.includes(message));
  const outcome = earlier.length > 0 ? await summarize(model, models, earlier) : undefined;
  if (outcome && "summary" in outcome) {
    await startFrom(step, outcome.summary);
    for (const message of unanswered) step.append(message);
    step.emit({
      type: "notice",
      level: "info",
      text: `Compacted ${plural(earlier.length, "message")} into a summary.`,
    });
  } else if (outcome) {
    const message = `The conversation was left as it is, since ${outcome.problem}.`;
    if (turn.kind === "compact")
      return stopTurn(step, { state: "failed", error: { name: "CompactionFailed", message } });
    step.warn(message);
  }
  turn.streaks.compactions++;
  enterPhase(turn, { kind: turn.kind === "compact" ? "done" : "model" });
}

async function startFrom(step: Step, summary: string): Promise<void> {
  const { checkpoint } = step;
  const keys = await storedKeys(step);
  const parts = [
    `${SUMMARY_OPENING}\n\n${summary}`,
    ...(keys.length > 0 ? [`Stored keys, for load(): ${clip(keys.join(", "), 2000)}`] : []),
    ...(await (await step.toolbox()).remarks()),
  ];
  checkpoint.transcript = checkpoint.prefix = checkpoint.announced = undefined;
  checkpoint.contextTokens = 0;
  step.tellModel(parts.join("\n\n"));
}
