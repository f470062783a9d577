import type { Responses } from "openai/resources/responses/responses";
import { isRecentGpt } from "../../core/host/models/capabilities.ts";
import { isJsonObject, type Json } from "../../core/json.ts";
import type { AssistantBlock } from "../../core/transcript.ts";
import type { Adapter, AdapterOptions, Call, Part, WireMessage, WireReply, WireTool } from "./adapter.ts";
import { CUT_SHORT, readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { streamEndedEarly } from "./failures.ts";
import { createClient, dataUri, pdfFile, toTokens } from "./openai-client.ts";
import type { StopReason } from "../engine/provider.ts";
import { resultText } from "./results.ts";

/** Any text at all: the type check reports mistakes better than a grammar could prevent them. */
const SOURCE_GRAMMAR = String.raw`start: SOURCE
SOURCE: /[\s\S]+/`;

/** By the reason for an incomplete response, or else its status. Any other is an abnormal end. */
const STOP_REASONS = new Map<string, StopReason>([
  ["completed", "end"],
  ["incomplete", "truncated"],
  ["max_output_tokens", "truncated"],
]);

export function createAdapter(options: AdapterOptions): Adapter {
  const { model, settings } = options;
  const client = createClient(options);
  const freeform = settings.tool_format === "auto" ? isRecentGpt(model) : settings.tool_format === "freeform";

  return {
    async send({ system, tools, wireMessages, deltas, signal, capabilities, quirks, cacheKey, onAccepted }) {
      const isRaw = (name: string): boolean => freeform && tools.some((tool) => tool.takesSource && tool.name === name);
      const events = await client.responses.create(
        {
          model,
          stream: true,
          store: false,
          ...(!quirks.has("noCacheKey") && { prompt_cache_key: cacheKey }),
          ...(system && { instructions: system }),
          ...(tools.length > 0 && { tools: tools.map((tool) => toTool(tool, isRaw(tool.name))) }),
          ...(capabilities.thinking && {
            reasoning: { effort: settings.effort, summary: quirks.has("noReasoningSummary") ? undefined : "auto" },
            include: ["reasoning.encrypted_content"],
          }),
          max_output_tokens: settings.max_output_tokens,
          input: wireMessages.flatMap((message) => toItems(message, isRaw)),
        },
        { signal },
      );
      onAccepted();
      return readStream(events, deltas);
    },
  };
}

function toTool({ name, description, parameters }: WireTool, raw: boolean): Responses.Tool {
  if (!raw) return { type: "function", name, description, parameters, strict: false };
  return {
    type: "custom",
    name,
    description: `${description}\n\nWrite the raw source as the input, with no JSON, quotes or Markdown fence around it.`,
    format: { type: "grammar", syntax: "lark", definition: SOURCE_GRAMMAR },
  };
}

function toItems(message: WireMessage, isRaw: (name: string) => boolean): Responses.ResponseInputItem[] {
  if (message.role === "user") {
    const outputs = message.results.map((result): Responses.ResponseInputItem => {
      const images = result.parts.filter((part) => part.type !== "text");
      const text = resultText(result);
      return {
        type: isRaw(result.call.name) ? "custom_tool_call_output" : "function_call_output",
        call_id: result.call.id,
        output: images.length > 0 ? [toContent({ type: "text", text }), ...images.map(toContent)] : text,
      };
    });
    return message.parts.length > 0 ? [...outputs, { role: "user", content: message.parts.map(toContent) }] : outputs;
  }
  return message.blocks.flatMap((block): Responses.ResponseInputItem[] => {
    const opaque = isJsonObject(block.opaque) ? block.opaque : {};
    // Nothing is stored at the provider, so an item with only an id would not be found.
    if (block.type === "reasoning")
      return opaque.encrypted_content ? [opaque as unknown as Responses.ResponseReasoningItem] : [];
    if (block.type === "text") return [{ role: "assistant", content: block.text, ...opaque }];
    return [toCallItem(block, isRaw(block.name))];
  });
}

function toCallItem({ id, name, input }: Call, raw: boolean): Responses.ResponseInputItem {
  if (!raw) return { type: "function_call", call_id: id, name, arguments: JSON.stringify(input) };
  const source = input.input ?? input.code;
  return {
    type: "custom_tool_call",
    call_id: id,
    name,
    input: typeof source === "string" ? source : JSON.stringify(input),
  };
}

function toContent(part: Part): Responses.ResponseInputContent {
  if (part.type === "text") return { type: "input_text", text: part.text };
  if (part.type === "document") return { type: "input_file", ...pdfFile(part) };
  return { type: "input_image", image_url: dataUri(part), detail: part.detail ?? "auto" };
}

async function readStream(events: AsyncIterable<Responses.ResponseStreamEvent>, deltas: Deltas): Promise<WireReply> {
  const finished: Responses.ResponseOutputItem[] = [];
  const showArguments = new Map<number, (piece: string) => void>();
  let response: Responses.Response | undefined;
  for await (const event of events) {
    switch (event.type) {
      case "response.output_item.added":
        if (event.item.type === "function_call")
          showArguments.set(event.output_index, deltas.argumentsOf(event.item.name));
        break;
      case "response.output_item.done":
        finished.push(event.item);
        break;
      case "response.output_text.delta":
        deltas.text(event.delta);
        break;
      case "response.reasoning_summary_part.added":
        if (event.summary_index > 0) deltas.reasoning("\n\n");
        break;
      case "response.reasoning_summary_text.delta":
        deltas.reasoning(event.delta);
        break;
      case "response.custom_tool_call_input.delta":
        deltas.code(event.delta);
        break;
      case "response.function_call_arguments.delta":
        showArguments.get(event.output_index)?.(event.delta);
        break;
      case "response.completed":
      case "response.incomplete":
        response = event.response;
        break;
      case "response.failed":
        throw Object.assign(new Error("the response failed"), { error: event.response.error ?? {} });
      case "error":
        throw Object.assign(new Error(event.message), { error: event });
    }
  }
  if (!response) throw streamEndedEarly();
  // An item that was cut short may appear only in the last event.
  return toReply(response, [...finished, ...(response.output ?? []).slice(finished.length)]);
}

function toReply(response: Responses.Response, items: Responses.ResponseOutputItem[]): WireReply {
  const { id, model, status, usage } = response;
  const reason = response.incomplete_details?.reason;
  const refusal = items
    .flatMap((item) => (item.type === "message" ? item.content : []))
    .find((content) => content.type === "refusal")?.refusal;
  const detail =
    refusal ?? (reason === "content_filter" ? "The provider's content filter stopped the reply." : undefined);
  const ending = reason ?? status ?? "completed";
  const stop = detail === undefined ? (STOP_REASONS.get(ending) ?? "discard") : "refusal";
  return {
    content: items.flatMap((item) => fromItem(item, stop === "truncated" && item === items.at(-1))),
    stop,
    detail,
    tokens: usage ? toTokens(usage.input_tokens, usage.output_tokens, usage.input_tokens_details) : undefined,
    response: { id, model, finishReason: reason ?? status },
  };
}

function fromItem(item: Responses.ResponseOutputItem, cut: boolean): AssistantBlock[] {
  switch (item.type) {
    case "reasoning": {
      const { status: _status, ...opaque } = item;
      const text = (item.summary ?? []).map((summary) => summary.text).join("\n\n");
      return [{ type: "reasoning", text, opaque: opaque as unknown as Json }];
    }
    case "message": {
      const text = item.content.map((content) => (content.type === "output_text" ? content.text : "")).join("");
      return [{ type: "text", text, ...(item.phase && { opaque: { phase: item.phase } }) }];
    }
    case "function_call":
      return [readCall(item.call_id, item.name, item.arguments, cut)];
    case "custom_tool_call":
      // Raw source that stops halfway may still parse, and must not run.
      return [
        {
          type: "tool_call",
          id: item.call_id,
          name: item.name,
          input: { input: item.input },
          ...(cut && { malformed: CUT_SHORT }),
        },
      ];
    default:
      return [];
  }
}
