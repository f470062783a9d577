import { z } from "zod";
import type { RequestPart, Role } from "../request.ts";
import { demand } from "../rules.ts";
import { anyJson, type Api, namedEvent, objectSchema, pieces } from "./api.ts";

const cacheable = { cache_control: z.object({ type: z.literal("ephemeral") }).optional() };
const text = z.strictObject({
  type: z.literal("text"),
  text: z.string().regex(/\S/, "text must not be blank"),
  ...cacheable,
});
const image = z.strictObject({
  type: z.enum(["image", "document"]),
  source: z.strictObject({ type: z.literal("base64"), media_type: z.string(), data: z.string() }),
  ...cacheable,
});

/** Wherever the API takes a list of blocks, a string stands for one block of text. */
function blocksOf<T extends z.ZodType>(block: T): z.ZodType<z.output<T>[]> {
  return z.preprocess(
    (value) => (typeof value === "string" ? [{ type: "text", text: value }] : value),
    z.array(block).min(1),
  );
}

const block = z.discriminatedUnion("type", [
  text,
  image,
  z.strictObject({ type: z.literal("thinking"), thinking: z.string(), signature: z.string() }),
  z.strictObject({
    type: z.literal("tool_use"),
    id: z.string(),
    name: z.string(),
    input: z.record(z.string(), anyJson),
    ...cacheable,
  }),
  z.strictObject({
    type: z.literal("tool_result"),
    tool_use_id: z.string(),
    content: blocksOf(z.discriminatedUnion("type", [text, image])).default([]),
    is_error: z.boolean().default(false),
    ...cacheable,
  }),
]);

const request = z.strictObject({
  model: z.string(),
  stream: z.literal(true),
  max_tokens: z.int().positive(),
  thinking: z.object({ type: z.literal("adaptive") }).optional(),
  output_config: z.object({ effort: z.string() }).optional(),
  system: blocksOf(text).default([]),
  tools: z
    .array(z.object({ name: z.string(), description: z.string().default(""), input_schema: objectSchema }))
    .default([]),
  messages: z.array(z.strictObject({ role: z.enum(["user", "assistant"]), content: blocksOf(block) })),
  ...cacheable,
});

function toParts(content: z.output<typeof block>, role: Role): RequestPart[] {
  switch (content.type) {
    case "text":
      return [{ type: "text", role, text: content.text }];
    case "image":
    case "document":
      return [{ type: content.type, mediaType: content.source.media_type, data: content.source.data }];
    case "thinking":
      return [{ type: "thinking", text: content.thinking, signature: content.signature }];
    case "tool_use":
      return [{ type: "call", id: content.id, name: content.name, input: content.input }];
    case "tool_result": {
      const images = content.content.flatMap((inner) => (inner.type === "image" ? toParts(inner, role) : []));
      demand(!content.is_error || images.length === 0, "tool_result: all content must be text if is_error is true");
      const said = content.content.flatMap((inner) => (inner.type === "text" ? [inner.text] : [])).join("\n\n");
      return [{ type: "result", id: content.tool_use_id, text: said, isError: content.is_error }, ...images];
    }
  }
}

const STOP_REASONS = {
  truncated: "max_tokens",
  refusal: "refusal",
  continue: "pause_turn",
  context_full: "model_context_window_exceeded",
  discard: "schema_enforcement_failed",
};
const ERROR_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  429: "rate_limit_error",
  529: "overloaded_error",
};

export const anthropic: Api = {
  name: "anthropic",
  contentType: "text/event-stream",

  read(body) {
    const { model, system, tools, messages } = request.parse(body);
    const marks = [...system, ...messages.flatMap(({ content }) => content)].filter((item) => "cache_control" in item);
    demand(marks.length <= 4, "A maximum of 4 blocks with cache_control may be provided");
    return {
      model,
      system: system.map((item) => item.text).join("\n\n"),
      tools: tools.map(({ name, description, input_schema: schema }) => ({
        name,
        description,
        schema,
        freeform: false,
      })),
      parts: messages.flatMap(({ role, content }) => content.flatMap((item) => toParts(item, role))),
    };
  },

  write({ id, model, thinking, text: said, calls, stop, endsWith, tokens }) {
    const usage = {
      input_tokens: tokens.inputTokens,
      cache_read_input_tokens: tokens.cacheReadTokens,
      cache_creation_input_tokens: tokens.cacheWriteTokens,
      output_tokens: 1,
    };
    const message = {
      id: `msg_${id}`,
      type: "message",
      role: "assistant",
      model,
      content: [],
      stop_reason: null,
      usage,
    };
    const content = [namedEvent("message_start", { message })];
    let index = 0;
    const add = (start: object, deltas: object[]): void => {
      content.push(
        namedEvent("content_block_start", { index, content_block: start }),
        ...deltas.map((delta) => namedEvent("content_block_delta", { index, delta })),
        namedEvent("content_block_stop", { index: index++ }),
      );
    };
    if (thinking) {
      add({ type: "thinking", thinking: "", signature: "" }, [
        ...pieces(thinking.text).map((piece) => ({ type: "thinking_delta", thinking: piece })),
        { type: "signature_delta", signature: thinking.signature },
      ]);
    }
    if (said)
      add(
        { type: "text", text: "" },
        pieces(said).map((piece) => ({ type: "text_delta", text: piece })),
      );
    for (const call of calls) {
      const deltas = pieces(call.json).map((piece) => ({ type: "input_json_delta", partial_json: piece }));
      add({ type: "tool_use", id: call.id, name: call.name, input: {} }, deltas);
    }
    const delta = {
      stop_reason:
        endsWith !== undefined ? endsWith : stop ? STOP_REASONS[stop] : calls.length > 0 ? "tool_use" : "end_turn",
      stop_details: stop === "refusal" ? { type: "refusal", category: null, explanation: said || null } : null,
    };
    return {
      content,
      ending: [
        namedEvent("message_delta", { delta, usage: { output_tokens: tokens.outputTokens } }),
        namedEvent("message_stop"),
      ],
    };
  },

  errorBody: (status, message) => ({
    type: "error",
    error: { type: ERROR_TYPES[status] ?? (status >= 500 ? "api_error" : "invalid_request_error"), message },
  }),
};
