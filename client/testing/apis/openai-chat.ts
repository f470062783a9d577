import { z } from "zod";
import type { RequestPart } from "../request.ts";
import { demand } from "../rules.ts";
import {
  allInput,
  type Api,
  functionTools,
  mediaFromUri,
  openAiErrorBody,
  parseArguments,
  pieces,
  resultFromText,
} from "./api.ts";

const userPart = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("text"), text: z.string() }),
  z.strictObject({ type: z.literal("image_url"), image_url: z.object({ url: z.string() }) }),
  z.strictObject({ type: z.literal("file"), file: z.object({ filename: z.string(), file_data: z.string() }) }),
  z.strictObject({
    type: z.literal("input_audio"),
    input_audio: z.object({ data: z.string(), format: z.enum(["wav", "mp3"]) }),
  }),
]);

const call = z.strictObject({
  id: z.string(),
  type: z.literal("function"),
  function: z.strictObject({ name: z.string(), arguments: z.string() }),
  extra_content: z.unknown().optional(),
});

const message = z.discriminatedUnion("role", [
  z.strictObject({ role: z.literal("system"), content: z.string() }),
  z.strictObject({ role: z.literal("user"), content: z.union([z.string(), z.array(userPart).min(1)]) }),
  z.strictObject({ role: z.literal("tool"), tool_call_id: z.string(), content: z.string() }),
  z.strictObject({
    role: z.literal("assistant"),
    content: z.string().nullable(),
    reasoning_content: z.string().optional(),
    tool_calls: z.array(call).min(1).optional(),
  }),
]);

const request = z.object({
  model: z.string(),
  stream: z.literal(true),
  tools: functionTools,
  messages: z.array(message),
});

function toParts(entry: z.output<typeof message>): RequestPart[] {
  switch (entry.role) {
    case "system":
      return [];
    case "tool":
      return [resultFromText(entry.tool_call_id, entry.content)];
    case "user":
      if (typeof entry.content === "string") return [{ type: "text", role: "user", text: entry.content }];
      return entry.content.map((part) => {
        if (part.type === "text") return { type: "text", role: "user", text: part.text };
        if (part.type === "image_url") return mediaFromUri(part.image_url.url);
        if (part.type === "file") return mediaFromUri(part.file.file_data);
        return { type: "audio", mediaType: `audio/${part.input_audio.format}`, data: part.input_audio.data };
      });
    case "assistant": {
      demand(entry.content !== null || entry.tool_calls, "An assistant message needs content or tool_calls");
      const parts: RequestPart[] = [];
      if (entry.reasoning_content) parts.push({ type: "thinking", text: entry.reasoning_content });
      if (entry.content !== null) parts.push({ type: "text", role: "assistant", text: entry.content });
      for (const { id, function: called } of entry.tool_calls ?? []) {
        parts.push({ type: "call", id, name: called.name, input: parseArguments(called.arguments) });
      }
      return parts;
    }
  }
}

/** A model that is named after one of these vendors refuses what that vendor does, in its words. */
function checkVendorRules(model: string, messages: z.output<typeof message>[]): void {
  for (const [index, entry] of messages.entries()) {
    const calls = entry.role === "assistant" ? (entry.tool_calls ?? []) : [];
    if (/mistral/i.test(model)) {
      demand(entry.role !== "user" || messages[index - 1]?.role !== "tool", "Unexpected role 'user' after role 'tool'");
      for (const { id } of calls)
        demand(/^[a-z\d]{9}$/i.test(id), `Tool call id was ${id} but must be a-z, A-Z, 0-9, with a length of 9.`);
    }
    if (calls.length === 0) continue;
    if (/deepseek/i.test(model))
      demand(
        "reasoning_content" in entry,
        "The `reasoning_content` in the thinking mode must be passed back to the API.",
      );
    if (/gemini/i.test(model))
      demand(calls[0]?.extra_content, "Function call is missing a thought_signature in functionCall parts.");
  }
}

export const openAiChat: Api = {
  name: "openai-chat",
  contentType: "text/event-stream",

  read(body) {
    const { model, tools, messages } = request.parse(body);
    checkVendorRules(model, messages);
    return {
      model,
      tools,
      system: messages.find((entry) => entry.role === "system")?.content ?? "",
      parts: messages.flatMap(toParts),
    };
  },

  write({ id, model, thinking, text, calls, stop, endsWith, tokens }) {
    const frame = (fields: object): string =>
      `data: ${JSON.stringify({ id: `chatcmpl-${id}`, object: "chat.completion.chunk", model, ...fields })}\n\n`;
    const chunk = (delta: object, reason: string | null = null): string =>
      frame({ choices: [{ index: 0, delta, finish_reason: reason }] });
    const isFiltered = stop === "refusal" && !text;
    const usual = isFiltered
      ? "content_filter"
      : stop === "truncated"
        ? "length"
        : calls.length > 0
          ? "tool_calls"
          : "stop";
    const usage = {
      prompt_tokens: allInput(tokens),
      prompt_tokens_details: { cached_tokens: tokens.cacheReadTokens, cache_write_tokens: tokens.cacheWriteTokens },
      completion_tokens: tokens.outputTokens,
    };
    return {
      content: [
        chunk({ role: "assistant", ...(thinking && { reasoning_content: "" }) }),
        ...pieces(thinking?.text ?? "").map((piece) => chunk({ reasoning_content: piece })),
        ...pieces(text).map((piece) => chunk(stop === "refusal" ? { refusal: piece } : { content: piece })),
        ...calls.flatMap(({ id: callId, name, json }, index) => [
          chunk({ tool_calls: [{ index, id: callId, type: "function", function: { name, arguments: "" } }] }),
          ...pieces(json).map((piece) => chunk({ tool_calls: [{ index, function: { arguments: piece } }] })),
        ]),
      ],
      ending: [chunk({}, endsWith === undefined ? usual : endsWith), frame({ choices: [], usage }), "data: [DONE]\n\n"],
    };
  },

  errorBody: openAiErrorBody,
};
