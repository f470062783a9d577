import { enterPhase } from "../../../core/phases.ts";
import { clip, estimateTokens, plural } from "../../../core/text.ts";
import { type ContentBlock, type Message, textOf } from "../../../core/transcript.ts";
import { type Capabilities, ProviderError } from "../provider.ts";
import { storedKeys } from "../step/stored-values.ts";
import { loadTranscript, type ModelAttempt, requestReply } from "./request.ts";
import type { Step } from "../step/step.ts";

// Compaction starts a new chain that holds a summary and no earlier message of the model's. So it cannot part a call from
// its result, or show a signature after a changed prefix. The old chain stays in the store.

const FULL_SHARE = 0.8;
const MAX_IN_A_ROW = 2;
const TOKENS_PER_MEDIUM = 1600;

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
  return messages.slice(messages.findLastIndex((message) => message.role === "assistant") + 1);
}

export function isNearlyFull({ checkpoint, turn }: Step, messages: Message[], { contextSize }: Capabilities): boolean {
  const unsent = sinceLastReply(messages);
  // With no reply to sum up, only the provider's refusal is reason enough to cut into what the user wrote.
  if (unsent.length === messages.length || turn.streaks.compactions > 0) return false;
  const media = unsent.flatMap(blocksOf).filter((block) => block.type !== "text").length;
  const added = estimateTokens(unsent.map(render).join("")) + media * TOKENS_PER_MEDIUM;
  return checkpoint.contextTokens + added > contextSize * FULL_SHARE;
}

function blocksOf(message: Message): ContentBlock[] {
  if (message.role === "assistant") return [];
  return message.content.flatMap((block) => (block.type === "tool_result" ? block.content : [block]));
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

/** The record in at most `limit` characters. Long messages give way first, so that every message is there if it can be. */
function fit(messages: Message[], limit: number): string {
  const texts = messages.map(render);
  let each = limit;
  const size = (): number => texts.reduce((sum, text) => sum + Math.min(text.length, each), 0);
  while (each > 400 && size() > limit) each = Math.floor(each * 0.8);
  return clip(texts.map((text) => clip(text, each)).join("\n\n"), limit);
}

async function summarize(model: ModelAttempt, messages: Message[], limit: number): Promise<string> {
  try {
    const record: Message = { role: "user", content: [{ type: "text", text: fit(messages, limit) }] };
    const reply = await requestReply(model, "compaction", { system: INSTRUCTIONS, tools: [], messages: [record] });
    // If the model gives nothing, an abridged record is better than a session that cannot go on.
    return clip(textOf(reply.content).trim() || fit(messages, limit / 4), limit / 3);
  } catch (error) {
    if (!(error instanceof ProviderError && error.kind === "too_long") || limit < 2000) throw error;
    return summarize(model, messages, limit / 2);
  }
}

export async function compact(model: ModelAttempt): Promise<void> {
  const { step, provider } = model;
  const { checkpoint, turn } = step;
  const messages = await loadTranscript(step);
  if (messages.length > 0) {
    // Prompts that the model has not answered stay word for word, unless they are what does not fit.
    const unanswered = turn.streaks.compactions > 0 ? [] : sinceLastReply(messages).filter(isPrompt);
    const earlier = messages.filter((message) => !unanswered.includes(message));
    const limit = (await provider.capabilities()).contextSize * 2;
    const summary = earlier.length > 0 ? await summarize(model, earlier, limit) : "(Nothing came before.)";
    const keys = await storedKeys(step);
    const text = [
      `The conversation so far was replaced by this summary. Go on from it.\n\n${summary}`,
      ...(keys.length > 0 ? [`Stored keys, for load(): ${clip(keys.join(", "), 2000)}`] : []),
      ...(await (await step.toolbox()).remarks()),
    ].join("\n\n");

    checkpoint.transcript = checkpoint.prefix = checkpoint.announced = undefined;
    checkpoint.contextTokens = 0;
    step.append({ role: "user", content: [{ type: "text", text }] });
    for (const message of unanswered) step.append(message);
    step.emit({
      type: "notice",
      level: "info",
      text: `Compacted ${plural(earlier.length, "message")} into a summary.`,
    });
  }
  turn.streaks.compactions++;
  enterPhase(turn, { kind: turn.kind === "compact" ? "done" : "model" });
}

function isPrompt(message: Message): boolean {
  return message.role === "user" && message.content.every((block) => block.type !== "tool_result");
}
