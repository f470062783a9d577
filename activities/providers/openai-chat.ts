import type OpenAI from "openai";
import { isRecentGpt } from "../../core/host/models/capabilities.ts";
import { isJsonObject, type Json, type JsonObject } from "../../core/json.ts";
import { textOf } from "../../core/transcript.ts";
import type { Adapter, AdapterOptions, Part, WireMessage, WireRequest } from "./adapter.ts";
import { digest } from "./calls.ts";
import { readReply } from "./openai-chat-reply.ts";
import { createClient, dataUri, pdfFile } from "./openai-client.ts";
import { partsAfterResults, resultText } from "./results.ts";

const AUDIO_FORMATS: Record<string, "wav" | "mp3"> = { "audio/wav": "wav", "audio/mpeg": "mp3" };
/** The value that Google documents for a call which Gemini did not make. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

export function createAdapter(options: AdapterOptions): Adapter {
  const { model, settings, endpoint } = options;
  const client = createClient(options);
  const isOpenAi = isRecentGpt(model) || /^o\d/.test(model) || new URL(endpoint.url).hostname === "api.openai.com";

  return {
    audioTypes: Object.keys(AUDIO_FORMATS),
    async send(request) {
      const { system, tools, wireMessages, quirks, capabilities, signal } = request;
      // OpenAI's newer models refuse the old name, and many other servers ignore the new one.
      const outputLimit = isOpenAi || quirks.has("maxCompletionTokens") ? "max_completion_tokens" : "max_tokens";
      // A GPT that does not reason refuses an effort. Other names do not tell, so there the setting decides.
      const takesEffort = capabilities.thinking || !/(^|\/)(chat)?gpt-/.test(model);
      const messages = wireMessages.flatMap((message) => toMessages(message, quirks));
      const sent = client.chat.completions.create(
        {
          model,
          stream: true,
          ...(!quirks.has("noStreamOptions") && { stream_options: { include_usage: true } }),
          ...(isOpenAi && !quirks.has("noCacheKey") && { prompt_cache_key: request.cacheKey }),
          reasoning_effort: takesEffort ? settings.effort : undefined,
          [outputLimit]: settings.max_output_tokens,
          ...(tools.length > 0 && {
            tools: tools.map(({ takesSource: _takesSource, ...tool }) => ({ type: "function", function: tool })),
          }),
          messages: system ? [{ role: "system", content: system }, ...messages] : messages,
        },
        { signal },
      );
      const response = await sent.asResponse();
      request.onAccepted();
      return readReply(response, request);
    },
  };
}

function toMessages(message: WireMessage, quirks: WireRequest["quirks"]): OpenAI.ChatCompletionMessageParam[] {
  const idOf = (id: string): string =>
    quirks.has("shortCallIds") && !/^[a-z\d]{9}$/i.test(id) ? digest(id).slice(0, 9) : id;
  if (message.role === "user") {
    const results = message.results.map(
      (result) => ({ role: "tool", tool_call_id: idOf(result.call.id), content: resultText(result) }) as const,
    );
    const parts = partsAfterResults(message);
    // Some servers take only a string, so a list is kept for media.
    const content = parts.every((part) => part.type === "text") ? textOf(parts) : parts.map(toContent);
    if (parts.length === 0) return results;
    const needsReply = results.length > 0 && quirks.has("replyAfterResults");
    return [
      ...results,
      ...(needsReply ? [{ role: "assistant", content: "(Noted.)" } as const] : []),
      { role: "user", content },
    ];
  }
  const fieldsOf = (opaque: Json | undefined): JsonObject => (isJsonObject(opaque) ? opaque : {});
  const calls = message.blocks
    .filter((block) => block.type === "tool_call")
    .map(({ id, name, input, opaque }) => ({
      ...(quirks.has("signatureOnEveryCall") && UNSIGNED),
      ...fieldsOf(opaque),
      id: idOf(id),
      type: "function" as const,
      function: { name, arguments: JSON.stringify(input) },
    }));
  const reasoning = fieldsOf(message.blocks.find((block) => block.type === "reasoning")?.opaque);
  return [
    {
      ...reasoning,
      // Kimi takes an empty one for a missing one.
      ...(quirks.has("reasoningOnEveryMessage") && { reasoning_content: reasoning.reasoning_content || " " }),
      role: "assistant",
      content: textOf(message.blocks) || null,
      ...(calls.length > 0 && { tool_calls: calls }),
    },
  ];
}

function toContent(part: Part): OpenAI.ChatCompletionContentPart {
  if (part.type === "text") return { type: "text", text: part.text };
  if (part.type === "image") return { type: "image_url", image_url: { url: dataUri(part), detail: part.detail } };
  if (part.type === "document") return { type: "file", file: pdfFile(part) };
  return { type: "input_audio", input_audio: { data: part.data, format: AUDIO_FORMATS[part.mediaType] ?? "wav" } };
}
