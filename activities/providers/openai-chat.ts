import type OpenAI from "openai";
import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { textOf } from "../../core/transcript.ts";
import type { Adapter, AdapterOptions, Part, Turn } from "./adapter.ts";
import { readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { streamEndedEarly } from "./failures.ts";
import { capabilitiesOf, createClient, dataUri, isRecentGpt, toTokens } from "./openai-client.ts";
import type { ModelReply, StopReason } from "../engine/provider.ts";
import { partsAfterResults, resultText, textIn } from "./results.ts";

const AUDIO_FORMATS: Record<string, "wav" | "mp3"> = { "audio/wav": "wav", "audio/mpeg": "mp3" };
const STOP_REASONS: Record<string, StopReason> = { length: "truncated", content_filter: "refusal" };

export function createAdapter(options: AdapterOptions): Adapter {
  const { model, settings, endpoint } = options;
  const client = createClient(options);
  // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
  const isOpenAi = isRecentGpt(model) || /^o\d/.test(model) || new URL(endpoint.url).hostname === "api.openai.com";
  const capabilities = capabilitiesOf(model);
  // A GPT that does not reason refuses an effort. Other names do not tell, so there the setting decides.
  const effort = capabilities.thinking || !/(^|\/)(chat)?gpt-/.test(model) ? settings.effort : undefined;

  return {
    capabilities: async () => capabilities,
    audioTypes: Object.keys(AUDIO_FORMATS),
    async send({ system, tools, turns, deltas, signal }) {
      const chunks = await client.chat.completions.create(
        {
          model,
          stream: true,
          stream_options: { include_usage: true },
          reasoning_effort: effort,
          [isOpenAi ? "max_completion_tokens" : "max_tokens"]: settings.max_output_tokens,
          ...(tools.length > 0 && {
            tools: tools.map(({ takesSource: _takesSource, ...tool }) => ({ type: "function", function: tool })),
          }),
          messages: [...(system ? [{ role: "system", content: system } as const] : []), ...turns.flatMap(toMessages)],
        },
        { signal },
      );
      return readStream(chunks, deltas);
    },
  };
}

function toMessages(turn: Turn): OpenAI.ChatCompletionMessageParam[] {
  if (turn.role === "user") {
    const results = turn.results.map(
      (result) => ({ role: "tool", tool_call_id: result.call.id, content: resultText(result) }) as const,
    );
    const parts = partsAfterResults(turn);
    // Some servers take only a string, so a list is kept for media.
    const content = parts.every((part) => part.type === "text") ? textIn(parts) : parts.map(toContent);
    return parts.length > 0 ? [...results, { role: "user", content }] : results;
  }
  const fieldsOf = (opaque: Json | undefined): JsonObject => (isJsonObject(opaque) ? opaque : {});
  const calls = turn.blocks
    .filter((block) => block.type === "tool_call")
    .map(({ id, name, input, opaque }) => ({
      ...fieldsOf(opaque),
      id,
      type: "function" as const,
      function: { name, arguments: JSON.stringify(input) },
    }));
  return [
    {
      ...fieldsOf(turn.blocks.find((block) => block.type === "reasoning")?.opaque),
      role: "assistant",
      content: textOf(turn.blocks) || null,
      ...(calls.length > 0 && { tool_calls: calls }),
    },
  ];
}

function toContent(part: Part): OpenAI.ChatCompletionContentPart {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "image") return { type: "image_url", image_url: { url: dataUri(part) } };
  return { type: "input_audio", input_audio: { data: part.data, format: AUDIO_FORMATS[part.mediaType] ?? "wav" } };
}

/** What compatible servers add to a delta. Each wants its reasoning back under the name that it used. */
interface ReasoningFields {
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
}

type CallDelta = OpenAI.ChatCompletionChunk.Choice.Delta.ToolCall & { extra_content?: Json };

interface CallDraft {
  index: number;
  id: string | undefined;
  name: string;
  json: string;
  opaque?: Json;
  showArguments?: (piece: string) => void;
}

async function readStream(chunks: AsyncIterable<OpenAI.ChatCompletionChunk>, deltas: Deltas): Promise<ModelReply> {
  const response: ModelReply["response"] = {};
  const calls: CallDraft[] = [];
  const reasoning: ReasoningFields = {};
  let [text, refusal] = ["", ""];
  let usage: OpenAI.CompletionUsage | undefined;
  for await (const chunk of chunks) {
    response.id ||= chunk.id;
    response.model ||= chunk.model;
    usage = chunk.usage ?? usage;
    const choice = chunk.choices?.find(({ index }) => !index);
    response.finishReason = choice?.finish_reason || response.finishReason;
    const delta: OpenAI.ChatCompletionChunk.Choice.Delta & ReasoningFields = choice?.delta ?? {};
    extendReasoning(reasoning, delta);
    deltas.reasoning(delta.reasoning_content || delta.reasoning);
    text += delta.content ?? "";
    deltas.text(delta.content);
    refusal += delta.refusal ?? "";
    for (const call of delta.tool_calls ?? []) extendCalls(calls, call, deltas);
  }
  if (!response.finishReason || response.finishReason === "error") throw streamEndedEarly();

  const stop = refusal ? "refusal" : (STOP_REASONS[response.finishReason] ?? "end");
  const thought = reasoning.reasoning_content ?? reasoning.reasoning ?? "";
  return {
    content: [
      ...(Object.keys(reasoning).length > 0
        ? [{ type: "reasoning", text: thought, opaque: reasoning as Json } as const]
        : []),
      { type: "text", text },
      ...calls.map((call) => ({
        ...readCall(call.id, call.name, call.json, stop === "truncated" && call === calls.at(-1)),
        ...(call.opaque !== undefined && { opaque: call.opaque }),
      })),
    ],
    stop,
    ...(stop === "refusal" && { detail: refusal || "The provider's content filter stopped the reply." }),
    tokens: toTokens(usage?.prompt_tokens, usage?.completion_tokens, usage?.prompt_tokens_details),
    response,
    warnings: usage ? [] : ["The server reported no token counts, so this step is missing from usage and limits."],
  };
}

function extendReasoning(reasoning: ReasoningFields, delta: ReasoningFields): void {
  for (const field of ["reasoning", "reasoning_content"] as const) {
    if (delta[field]) reasoning[field] = (reasoning[field] ?? "") + delta[field];
  }
  for (const detail of delta.reasoning_details ?? []) {
    const details = (reasoning.reasoning_details ??= []);
    const last = details.at(-1);
    // A signed text arrives in pieces, and its signature covers the whole.
    if (detail.type === "reasoning.text" && last?.type === detail.type && last.index === detail.index) {
      Object.assign(last, detail, { text: `${last.text ?? ""}${detail.text ?? ""}` });
    } else details.push(detail);
  }
}

function extendCalls(calls: CallDraft[], delta: CallDelta, deltas: Deltas): void {
  let call = calls.findLast(({ index }) => index === delta.index);
  // Some servers give every call the same index, and only a new id and name tell them apart.
  if (!call || (delta.id && call.id && delta.id !== call.id && delta.function?.name)) {
    calls.push((call = { index: delta.index, id: undefined, name: "", json: "" }));
  }
  call.id ||= delta.id;
  call.name ||= delta.function?.name ?? "";
  if (delta.extra_content) call.opaque = { extra_content: delta.extra_content };
  const piece = delta.function?.arguments ?? "";
  call.json += piece;
  if (piece) (call.showArguments ??= deltas.argumentsOf(call.name))(piece);
}
