// The AI SDK's messages, as far as Perdure reads and writes them.
import { z } from "zod";
import type { PromptBlock, TurnMessages } from "../../index.ts";

/** Parts of other kinds pass, and are ignored. */
export const uiMessage = z.looseObject({
  id: z.string().min(1).max(200),
  role: z.enum(["system", "user", "assistant"]),
  metadata: z.unknown().optional(),
  parts: z.array(
    z.looseObject({
      type: z.string(),
      text: z.string().optional(),
      url: z.string().optional(),
      filename: z.string().optional(),
      toolCallId: z.string().optional(),
      state: z.string().optional(),
      output: z.unknown().optional(),
      approval: z
        .looseObject({ id: z.string(), approved: z.boolean().optional(), reason: z.string().optional() })
        .optional(),
      callProviderMetadata: z.looseObject({ perdure: z.looseObject({ sessionId: z.string() }).optional() }).optional(),
    }),
  ),
});

export type UiMessage = z.output<typeof uiMessage>;

/** A reply is all that follows one prompt, so a stream that replays it replaces the client's copy. */
export function replyId(promptSeq: number): string {
  return `reply-${promptSeq}`;
}

export function promptIn({ parts }: UiMessage): PromptBlock[] {
  return parts.flatMap(({ type, text = "", url = "", filename }): PromptBlock[] => {
    if (type === "file") return [{ type: "file", name: filename || "attachment", data: url }];
    return type === "text" ? [{ type: "text", text }] : [];
  });
}

/** The conversation's words, for a page that opens an earlier chat. */
export function uiMessagesOf(turns: TurnMessages[]): UiMessage[] {
  const all: UiMessage[] = [];
  let promptSeq = 0;
  for (const { role, text, seq } of turns.flatMap(({ messages }) => messages)) {
    if (role === "user") promptSeq = seq;
    const id = role === "user" ? `prompt-${seq}` : replyId(promptSeq);
    if (all.at(-1)?.id !== id) all.push({ id, role, parts: [] });
    all.at(-1)?.parts.push({ type: "text", text });
  }
  return all;
}
