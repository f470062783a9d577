import type Anthropic from "@anthropic-ai/sdk";
import type { Json } from "../../core/json.ts";
import type { AssistantBlock } from "../../core/transcript.ts";
import type { Tokens } from "../../core/usage.ts";
import type { Adapter, AdapterOptions, Part, WireMessage, WireRequest } from "./adapter.ts";
import { createClient } from "./anthropic-client.ts";
import { readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { streamEndedEarly } from "./failures.ts";
import type { ModelReply, StopReason } from "../engine/provider.ts";

const CACHED = { cache_control: { type: "ephemeral" } } as const;

const STOP_REASONS: Record<Anthropic.StopReason, StopReason> = {
  end_turn: "end",
  stop_sequence: "end",
  tool_use: "end",
  max_tokens: "truncated",
  pause_turn: "continue",
  refusal: "refusal",
  model_context_window_exceeded: "context_full",
  schema_enforcement_failed: "discard",
};

export function createAdapter(options: AdapterOptions): Adapter {
  const { model, settings } = options;
  return {
    async send(request) {
      const { system, tools, wireMessages, quirks, signal } = request;
      const { thinking } = request.capabilities;
      const outputLimit = thinking ? 64_000 : model.includes("claude-3") ? 4096 : 32_000;
      const client = await createClient(options);
      // The cache is written at the last user turn, and read at the one before, where the previous request ended.
      const marked = wireMessages.filter((message) => message.role === "user").slice(-2);
      const events = await client.messages.create(
        {
          model,
          stream: true,
          max_tokens: settings.max_output_tokens ?? outputLimit,
          ...(thinking && { thinking: { type: "adaptive", display: "summarized" } }),
          ...(thinking && settings.effort && { output_config: { effort: settings.effort } }),
          ...(system && { system: [{ type: "text", text: system, ...CACHED }] }),
          ...(tools.length > 0 && {
            tools: tools.map(({ name, description, parameters, takesSource }) => ({
              name,
              description,
              input_schema: parameters,
              ...(takesSource && !quirks.has("noEagerInput") && { eager_input_streaming: true }),
            })),
          }),
          messages: wireMessages.map((message) =>
            toMessage(
              message,
              marked.some((other) => other === message),
            ),
          ),
        },
        { signal },
      );
      request.onAccepted();
      return readStream(events, request);
    },
  };
}

function toMessage(message: WireMessage, cached: boolean): Anthropic.MessageParam {
  if (message.role === "assistant") {
    const content = message.blocks.map((block): Anthropic.ContentBlockParam => {
      if (block.type === "reasoning") return block.opaque as unknown as Anthropic.ThinkingBlockParam;
      if (block.type === "text") return { type: "text", text: block.text };
      return { type: "tool_use", id: block.id, name: block.name, input: block.input };
    });
    return { role: "assistant", content };
  }
  const results = message.results.map(({ call, parts, isError }): Anthropic.ToolResultBlockParam => {
    // An error result may hold only text.
    const flagged = isError && parts.every((part) => part.type === "text");
    return {
      type: "tool_result",
      tool_use_id: call.id,
      content: parts.map(toBlock),
      ...(flagged && { is_error: true }),
    };
  });
  const content = [...results, ...message.parts.map(toBlock)];
  if (cached) Object.assign(content.at(-1) ?? {}, CACHED);
  return { role: "user", content };
}

function toBlock(part: Part): Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "document")
    return { type: "document", source: { type: "base64", media_type: "application/pdf", data: part.data } };
  const mediaType = part.mediaType as Anthropic.Base64ImageSource["media_type"];
  return { type: "image", source: { type: "base64", media_type: mediaType, data: part.data } };
}

interface Draft {
  block: Anthropic.ContentBlock;
  json: string;
  showArguments?: (piece: string) => void;
}

async function readStream(
  events: AsyncIterable<Anthropic.RawMessageStreamEvent>,
  { deltas, onTokens }: WireRequest,
): Promise<ModelReply> {
  let message: Anthropic.Message | undefined;
  let drafts: Draft[] = [];
  let complete = false;
  for await (const event of events) {
    if (event.type === "message_start") {
      message = event.message;
      onTokens(toTokens(message.usage));
      drafts = (message.content ?? []).map((block) => ({ block, json: "" }));
    } else if (event.type === "content_block_start") {
      const block = event.content_block;
      drafts[event.index] = {
        block,
        json: "",
        ...(block.type === "tool_use" && { showArguments: deltas.argumentsOf(block.name) }),
      };
      if (block.type === "text") deltas.text(block.text);
    } else if (event.type === "content_block_delta") {
      const draft = drafts[event.index];
      if (draft) extend(draft, event.delta, deltas);
    } else if (event.type === "message_delta" && message) {
      const counted = Object.entries(event.usage ?? {}).filter(([, count]) => count !== null);
      message = { ...message, ...event.delta, usage: { ...message.usage, ...Object.fromEntries(counted) } };
    } else if (event.type === "message_stop") complete = true;
  }
  if (!complete || !message) throw streamEndedEarly();

  const { id, model, stop_reason: reason, stop_details: details, usage } = message;
  const stop = STOP_REASONS[reason ?? "end_turn"] ?? "discard";
  const cut = stop === "truncated" || stop === "context_full";
  return {
    content: drafts.flatMap((draft) => fromDraft(draft, cut && draft === drafts.at(-1))),
    stop,
    ...(details && { detail: details.explanation ?? details.category ?? undefined }),
    tokens: toTokens(usage),
    response: { id, model, finishReason: reason ?? undefined },
  };
}

function toTokens(usage: Anthropic.Usage | undefined): Tokens {
  return {
    inputTokens: usage?.input_tokens ?? 0,
    outputTokens: usage?.output_tokens ?? 0,
    cacheReadTokens: usage?.cache_read_input_tokens ?? 0,
    cacheWriteTokens: usage?.cache_creation_input_tokens ?? 0,
  };
}

function extend(draft: Draft, delta: Anthropic.RawContentBlockDelta, deltas: Deltas): void {
  const { block } = draft;
  if (delta.type === "text_delta" && block.type === "text") {
    block.text += delta.text;
    deltas.text(delta.text);
  } else if (delta.type === "thinking_delta" && block.type === "thinking") {
    block.thinking += delta.thinking;
    deltas.reasoning(delta.thinking);
  } else if (delta.type === "signature_delta" && block.type === "thinking") {
    block.signature = (block.signature ?? "") + delta.signature;
  } else if (delta.type === "input_json_delta") {
    draft.json += delta.partial_json;
    draft.showArguments?.(delta.partial_json);
  }
}

/** Blocks of the provider's own tools are passed over: none is ever offered. */
function fromDraft({ block, json }: Draft, cut: boolean): AssistantBlock[] {
  const opaque = block as unknown as Json;
  if (block.type === "text") return [{ type: "text", text: block.text }];
  if (block.type === "thinking") return [{ type: "reasoning", text: block.thinking, opaque }];
  if (block.type === "redacted_thinking") return [{ type: "reasoning", text: "", opaque }];
  if (block.type !== "tool_use") return [];
  return [readCall(block.id, block.name, json || (cut ? "" : JSON.stringify(block.input ?? {})), cut)];
}
