import { z } from "zod";
import type { RequestPart, Role } from "../request.ts";
import { demand } from "../rules.ts";
import {
  allInput,
  type Api,
  mediaFromUri,
  namedEvent,
  objectSchema,
  openAiErrorBody,
  parseArguments,
  pieces,
  resultFromText,
} from "./api.ts";

const content = z.union([
  z.string(),
  z
    .array(
      z.discriminatedUnion("type", [
        z.strictObject({ type: z.literal("input_text"), text: z.string() }),
        z.strictObject({ type: z.literal("input_image"), image_url: z.string(), detail: z.string() }),
        z.strictObject({ type: z.literal("input_file"), filename: z.string(), file_data: z.string() }),
      ]),
    )
    .min(1),
]);

const item = z.union([
  z.strictObject({ role: z.literal("user"), content }),
  z.strictObject({ role: z.literal("assistant"), content: z.string(), phase: z.string().optional() }),
  z.strictObject({
    type: z.literal("reasoning"),
    id: z.string(),
    summary: z.array(z.object({ text: z.string() })),
    encrypted_content: z.string(),
  }),
  z.strictObject({ type: z.literal("function_call"), call_id: z.string(), name: z.string(), arguments: z.string() }),
  z.strictObject({ type: z.literal("custom_tool_call"), call_id: z.string(), name: z.string(), input: z.string() }),
  z.strictObject({
    type: z.enum(["function_call_output", "custom_tool_call_output"]),
    call_id: z.string(),
    output: content,
  }),
]);

const named = { name: z.string(), description: z.string().default("") };
const tool = z.discriminatedUnion("type", [
  z.strictObject({ type: z.literal("function"), ...named, parameters: objectSchema, strict: z.boolean() }),
  z.strictObject({
    type: z.literal("custom"),
    ...named,
    format: z.strictObject({ type: z.literal("grammar"), syntax: z.literal("lark"), definition: z.string() }),
  }),
]);

const request = z.object({
  model: z.string(),
  stream: z.literal(true),
  instructions: z.string().default(""),
  tools: z.array(tool).default([]),
  input: z.array(item),
});

function contentParts(value: z.output<typeof content>, role: Role): RequestPart[] {
  if (typeof value === "string") return [{ type: "text", role, text: value }];
  return value.map((part) =>
    part.type === "input_text"
      ? { type: "text", role, text: part.text }
      : mediaFromUri("image_url" in part ? part.image_url : part.file_data),
  );
}

function toParts(input: z.output<typeof item>): RequestPart[] {
  if ("role" in input) return contentParts(input.content, input.role);
  switch (input.type) {
    case "reasoning":
      return [
        { type: "thinking", text: input.summary.map(({ text }) => text).join(""), signature: input.encrypted_content },
      ];
    case "function_call":
      return [{ type: "call", id: input.call_id, name: input.name, input: parseArguments(input.arguments) }];
    case "custom_tool_call":
      return [{ type: "call", id: input.call_id, name: input.name, input: { input: input.input } }];
    default: {
      const parts = contentParts(input.output, "user");
      const text = parts.flatMap((part) => (part.type === "text" ? [part.text] : [])).join("\n\n");
      return [resultFromText(input.call_id, text), ...parts.filter((part) => part.type === "image")];
    }
  }
}

export const openAiResponses: Api = {
  name: "openai",
  contentType: "text/event-stream",

  read(body) {
    const { model, instructions, tools, input } = request.parse(body);
    const callTypes = new Map<string, string>();
    for (const entry of input.filter((candidate) => "call_id" in candidate)) {
      if ("name" in entry) callTypes.set(entry.call_id, entry.type);
      else
        demand(
          entry.type === `${callTypes.get(entry.call_id)}_output`,
          `No call found for ${entry.type} ${entry.call_id}`,
        );
    }
    return {
      model,
      system: instructions,
      tools: tools.map(({ name, description, ...rest }) => ({
        name,
        description,
        schema: rest.type === "function" ? rest.parameters : null,
        freeform: rest.type === "custom",
      })),
      parts: input.flatMap(toParts),
    };
  },

  write({ id, model, thinking, text, calls, stop, endsWith, tokens }) {
    const response = { id: `resp_${id}`, object: "response", model, status: "in_progress", output: [] as object[] };
    const frames = [namedEvent("response.created", { response })];
    const add = (start: { type: string }, deltaEvent: string, streamed: string, rest: object): void => {
      const place = { output_index: response.output.length, item_id: `item_${id}_${response.output.length}` };
      const done = { id: place.item_id, ...start, ...rest };
      frames.push(
        namedEvent("response.output_item.added", { ...place, item: { id: place.item_id, ...start } }),
        ...pieces(streamed).map((delta) => namedEvent(`response.${deltaEvent}.delta`, { ...place, delta })),
        namedEvent("response.output_item.done", { ...place, item: done }),
      );
      response.output.push(done);
    };
    if (thinking) {
      const summary = [{ type: "summary_text", text: thinking.text }];
      add({ type: "reasoning" }, "reasoning_summary_text", thinking.text, {
        summary,
        encrypted_content: thinking.signature,
      });
    }
    const message = { type: "message", role: "assistant", phase: calls.length > 0 ? "commentary" : "final_answer" };
    if (stop === "refusal") add(message, "refusal", text, { content: [{ type: "refusal", refusal: text }] });
    else if (text) add(message, "output_text", text, { content: [{ type: "output_text", text, annotations: [] }] });
    for (const { id: callId, name, json, source } of calls) {
      const start = { type: source === undefined ? "function_call" : "custom_tool_call", call_id: callId, name };
      if (source === undefined) add(start, "function_call_arguments", json, { arguments: json });
      else add(start, "custom_tool_call_input", source, { input: source });
    }
    const reason = endsWith ?? (stop === "truncated" ? "max_output_tokens" : undefined);
    const status = reason ? "incomplete" : "completed";
    const usage = {
      input_tokens: allInput(tokens),
      input_tokens_details: { cached_tokens: tokens.cacheReadTokens, cache_write_tokens: tokens.cacheWriteTokens },
      output_tokens: tokens.outputTokens,
    };
    const details = reason ? { reason } : null;
    return {
      content: frames,
      ending: [
        namedEvent(`response.${status}`, { response: { ...response, status, usage, incomplete_details: details } }),
      ],
    };
  },

  errorBody: openAiErrorBody,
};
