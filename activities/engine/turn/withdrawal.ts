import { plural } from "../../../core/text.ts";
import { firstUnanswered, isPrompt, type Message, textOf, type ToolResultBlock } from "../../../core/transcript.ts";
import type { Step } from "../step/step.ts";
import { SUMMARY_OPENING } from "./compaction.ts";
import { loadTranscript } from "./request.ts";

// What a model will never accept has to leave its view, or it would spoil every later request too. It stays in the log.

const WITHHELD = [{ type: "text", text: "(Removed, since it was part of a request that was declined.)" } as const];

/** Takes out the last prompt, whatever the model had not yet answered before it, and all that followed. */
export async function withdrawDeclined(step: Step): Promise<void> {
  const messages = await loadTranscript(step);
  const lastPrompt = messages.findLastIndex(isWithdrawable);
  const start = firstUnanswered(messages.slice(0, lastPrompt < 0 ? undefined : lastPrompt));
  const later = messages.slice(start);
  const kept = later.flatMap((message, index): Message[] => {
    if (message.role === "assistant" || isWithdrawable(message)) return [];
    const results = message.content.filter((block): block is ToolResultBlock => block.type === "tool_result");
    if (results.length === 0) return [message];
    // Calls that stay in the conversation each need a result.
    return index === 0
      ? [{ role: "user", content: results.map((result) => ({ ...result, content: WITHHELD, isError: false })) }]
      : [];
  });
  const calls = later.flatMap(({ content }) => content.filter((block) => block.type === "tool_call")).length;
  const effects = calls > 0 ? ` You had made ${plural(calls, "call")} for it, whose effects remain.` : "";
  await replaceFrom(step, start, kept, `(A request was declined and removed here.${effects})`);
}

/** Takes out the prompts that the model has yet to answer. */
export async function withdrawUnanswered(step: Step): Promise<void> {
  const messages = await loadTranscript(step);
  const start = firstUnanswered(messages);
  const kept = messages.slice(start).filter((message) => !isWithdrawable(message));
  await replaceFrom(step, start, kept, "(A request was too large to read, and was removed here.)");
}

/** Summaries that format 1 stored do not have the engine's mark. */
function isWithdrawable(message: Message): boolean {
  return isPrompt(message) && !textOf(message.content).startsWith(SUMMARY_OPENING);
}

async function replaceFrom(step: Step, start: number, kept: Message[], note: string): Promise<void> {
  const { hashes } = await step.store.records.chain(step.session.checkpoint.transcript);
  step.checkpoint.transcript = hashes[start - 1];
  for (const message of kept) step.append(message);
  step.tellModel(note);
}
