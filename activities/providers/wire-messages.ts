import { isJsonObject } from "../../core/json.ts";
import type { AssistantMessage, ContentBlock, Message, ModelTool, ToolResultBlock } from "../../core/transcript.ts";
import type { WireAssistantMessage, Call, Part, WireMessage, WireUserMessage } from "./adapter.ts";
import { wireId, wireName } from "./calls.ts";
import { renameKeys } from "./schemas.ts";

interface WireOptions {
  tools: ModelTool[];
  /** The names that the model knows for some properties of calls. */
  renamed: ReadonlyMap<string, string>;
  /** Whether the model that is being asked made this message. */
  isOwn(message: AssistantMessage): boolean;
  /** Reasoning in the messages before this one is left out. */
  reasoningFrom: number;
  /** What is sent for each media block. */
  media: ReadonlyMap<ContentBlock, Part>;
}

const text = (content: string): Part => ({ type: "text", text: content });

/** Stands in when the user has said nothing, since a conversation has to start with the user. */
const OPENING = text("(The conversation begins.)");

/**
 * Shapes a transcript into wire messages that every provider takes.
 * How a message is shaped depends only on those before it, so a transcript that only grows gives wire messages that only grow.
 */
export function toWireMessages(messages: Message[], options: WireOptions): WireMessage[] {
  const wireMessages: WireMessage[] = [];
  const usedIds = new Set<string>();
  /** The last turn's calls that have no result yet, each with its id in the transcript. */
  let unanswered: { id: string; result: WireUserMessage["results"][number] }[] = [];

  const partsOf = (blocks: ContentBlock[]): Part[] =>
    blocks.flatMap((block) =>
      block.type !== "text" ? (options.media.get(block) ?? []) : block.text.trim() ? text(block.text) : [],
    );

  const addUserParts = (parts: Part[]): void => {
    const last = wireMessages.at(-1);
    if (last?.role === "user") last.parts.push(...parts);
    else if (parts.length > 0) wireMessages.push({ role: "user", results: [], parts });
  };

  const addResult = ({ callId, content, isError }: ToolResultBlock): void => {
    const parts = partsOf(content);
    const open = unanswered.find(({ id }) => id === callId);
    if (!open) return addUserParts([text(`The result of an earlier call (${callId}):`), ...parts]);
    unanswered = unanswered.filter((other) => other !== open);
    const shown = parts.filter((part) => part.type === "text" || part.type === "image");
    Object.assign(open.result, { parts: shown.length > 0 ? shown : [text("(no output)")], isError });
    addUserParts(parts.filter((part) => !shown.includes(part)));
  };

  const addAssistant = (message: AssistantMessage, keepsReasoning: boolean): void => {
    const blocks = assistantBlocks(message, keepsReasoning, options);
    if (blocks.length === 0) return;
    if (wireMessages.length === 0) addUserParts([OPENING]);
    unanswered = blocks
      .filter((block) => block.type === "tool_call")
      .map((call) => {
        const { id } = call;
        call.id = wireId(id, usedIds);
        return { id, result: { call, parts: [text("The call was interrupted and has no result.")], isError: true } };
      });
    const last = wireMessages.at(-1);
    if (last?.role === "assistant") last.blocks.push(...blocks);
    else wireMessages.push({ role: "assistant", blocks });
    if (unanswered.length > 0)
      wireMessages.push({ role: "user", results: unanswered.map(({ result }) => result), parts: [] });
  };

  for (const [index, message] of messages.entries()) {
    if (message.role === "assistant") addAssistant(message, index >= options.reasoningFrom);
    else {
      for (const block of message.content) {
        if (block.type === "tool_result") addResult(block);
        else addUserParts(partsOf([block]));
      }
    }
  }
  if (wireMessages.length === 0) addUserParts([OPENING]);
  return wireMessages;
}

function assistantBlocks(
  message: AssistantMessage,
  keepsReasoning: boolean,
  { isOwn, tools, renamed }: WireOptions,
): WireAssistantMessage["blocks"] {
  const own = isOwn(message);
  const blocks = message.content.flatMap((block): WireAssistantMessage["blocks"] => {
    if (block.type === "reasoning") return own && keepsReasoning ? [block] : [];
    const opaque = own && block.opaque !== undefined ? { opaque: block.opaque } : {};
    if (block.type === "text") return block.text.trim() ? [{ type: "text", text: block.text, ...opaque }] : [];
    const given = renameKeys(block.input, renamed);
    let input: Call["input"] = isJsonObject(given) ? given : {};
    // A model imitates earlier calls, so another model's raw source is shown under the key that the schema names.
    const takesSource = tools.some((tool) => tool.takesSource && tool.name === block.name);
    if (takesSource && !own && typeof input.input === "string") input = { code: input.input };
    return [{ type: "tool_call", id: block.id, name: wireName(block.name), input, ...opaque }];
  });
  // Providers refuse a message that ends in reasoning, which a reply does if it was cut off there.
  return blocks.slice(0, blocks.findLastIndex((block) => block.type !== "reasoning") + 1);
}
