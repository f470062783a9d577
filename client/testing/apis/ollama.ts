import { z } from "zod";
import type { RequestPart } from "../request.ts";
import { allInput, anyJson, type Api, functionTools, pieces, resultFromText } from "./api.ts";

const message = z.strictObject({
  role: z.enum(["system", "user", "assistant", "tool"]),
  content: z.string(),
  thinking: z.string().optional(),
  images: z.array(z.string()).default([]),
  tool_calls: z
    .array(
      z.object({ id: z.string(), function: z.object({ name: z.string(), arguments: z.record(z.string(), anyJson) }) }),
    )
    .default([]),
  tool_name: z.string().optional(),
  tool_call_id: z.string().default(""),
});

const request = z.object({
  model: z.string(),
  stream: z.literal(true),
  // The real server takes a request without it, and then drops messages in silence.
  options: z.object({ num_ctx: z.int().positive() }),
  tools: functionTools,
  messages: z.array(message),
});

function toParts({ role, content, thinking, images, ...entry }: z.output<typeof message>): RequestPart[] {
  if (role === "system") return [];
  if (role === "tool") return [resultFromText(entry.tool_call_id, content)];
  const parts = images.map((data): RequestPart => ({
    type: "image",
    mediaType: data.startsWith("/9j/") ? "image/jpeg" : "image/png",
    data,
  }));
  if (thinking) parts.push({ type: "thinking", text: thinking });
  if (content) parts.push({ type: "text", role, text: content });
  for (const { id, function: called } of entry.tool_calls)
    parts.push({ type: "call", id, name: called.name, input: called.arguments });
  return parts;
}

/** Ollama parses arguments itself, so malformed ones can only show as a value that is no object. */
function parsedOrText(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return json;
  }
}

export const ollama: Api = {
  name: "ollama",
  contentType: "application/x-ndjson",

  read(body) {
    const { model, tools, messages } = request.parse(body);
    return {
      model,
      tools,
      system: messages.find(({ role }) => role === "system")?.content ?? "",
      parts: messages.flatMap(toParts),
    };
  },

  write({ model, thinking, text, calls, stop, endsWith, tokens }) {
    const line = (said: object, fields: object = {}): string =>
      `${JSON.stringify({ model, message: { role: "assistant", content: "", ...said }, done: false, ...fields })}\n`;
    const usual = stop === "truncated" ? "length" : "stop";
    const counts = { prompt_eval_count: allInput(tokens), eval_count: tokens.outputTokens };
    return {
      content: [
        ...pieces(thinking?.text ?? "").map((piece) => line({ thinking: piece })),
        ...pieces(text).map((piece) => line({ content: piece })),
        ...calls.map(({ name, json }) => line({ tool_calls: [{ function: { name, arguments: parsedOrText(json) } }] })),
      ],
      ending: [line({}, { done: true, done_reason: endsWith === undefined ? usual : endsWith, ...counts })],
    };
  },

  errorBody: (_status, error) => ({ error }),
};

/** The answer to `/api/show`. */
export function describeOllamaModel(contextWindow: number): object {
  return {
    capabilities: ["completion", "tools", "vision", "thinking"],
    model_info: { "general.architecture": "scripted", "scripted.context_length": contextWindow },
  };
}
