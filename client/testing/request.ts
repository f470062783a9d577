import type { IncomingHttpHeaders } from "node:http";
import type { Json, JsonObject } from "../../core/json.ts";
import { estimateTokens } from "../../core/text.ts";

export type Role = "user" | "assistant";

/** One piece of a conversation, whichever API carried it. An image in a result follows that result. */
export type RequestPart =
  | { type: "text"; role: Role; text: string }
  | { type: "image" | "audio" | "document"; mediaType: string; data: string }
  | { type: "thinking"; text: string; signature?: string }
  | { type: "call"; id: string; name: string; input: Json }
  | { type: "result"; id: string; text: string; isError: boolean };

export interface Conversation {
  model: string;
  system: string;
  tools: { name: string; description: string; schema: Json; freeform: boolean }[];
  parts: RequestPart[];
}

export interface ScriptedRequest extends Conversation {
  api: "anthropic" | "openai" | "openai-chat" | "ollama";
  headers: IncomingHttpHeaders;
  body: JsonObject;
  /** The last text from the user. */
  prompt: string;
  /** The results that came after the model's last reply. */
  results: Extract<RequestPart, { type: "result" }>[];
  /** The text of the last of `results`, or undefined when there is none. */
  lastResult: string | undefined;
  /** All text in the conversation, with results and the arguments of calls, for searching. */
  text: string;
  tokens: number;
  /** Why the server refused the request, as the real API would have. Such a request uses up no reply. */
  refused?: string;
}

const TOKENS_PER_MEDIA = 1000;

export function isFromModel(part: RequestPart): boolean {
  return part.type === "thinking" || part.type === "call" || (part.type === "text" && part.role === "assistant");
}

export function describeRequest(
  conversation: Conversation,
  raw: Pick<ScriptedRequest, "api" | "headers" | "body">,
): ScriptedRequest {
  const { system, tools, parts } = conversation;
  const results = parts.slice(parts.findLastIndex(isFromModel) + 1).filter((part) => part.type === "result");
  const text = parts
    .map((part) => (part.type === "call" ? JSON.stringify(part.input) : "text" in part ? part.text : ""))
    .join("\n");
  const media = parts.filter((part) => "data" in part).length;
  return {
    ...conversation,
    ...raw,
    prompt: parts.filter((part) => part.type === "text").findLast((part) => part.role === "user")?.text ?? "",
    results,
    lastResult: results.at(-1)?.text,
    text,
    tokens: estimateTokens(system + JSON.stringify(tools) + text) + media * TOKENS_PER_MEDIA,
  };
}
