import type OpenAI from "openai";
import { Stream } from "openai/streaming";
import { rewriteLines } from "../../core/host/network/lines.ts";
import { isJsonObject, type Json, type JsonObject, parseJson, quoteLongIntegers } from "../../core/json.ts";
import type { StopReason } from "../engine/provider.ts";
import type { WireReply, WireRequest } from "./adapter.ts";
import { readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { streamEndedEarly } from "./failures.ts";
import { toTokens } from "./openai-client.ts";

// Reads what OpenAI's Chat Completions sends, and what the many servers that imitate it send instead.

/** The first that fits decides. Any other reason is an abnormal end. */
const STOP_REASONS: [RegExp, StopReason][] = [
  [/^(stop|stop_sequence|end|end_turn|eos|eos_token|completed?|tool_calls?|tool_use|function_call)$/i, "end"],
  [/^(length|max_tokens)$/i, "truncated"],
  [/^model_(length|context_window_exceeded)$/i, "context_full"],
  [/^(content_filter|refusal|safety|sensitive|recitation|prohibited_content|blocklist|spii|guardrail)/i, "refusal"],
];
/** The server was at fault and not the model, so it is given time. */
const SERVER_FAULT = /^(error|network_error|insufficient_system_resource|abort)$/i;

/** What compatible servers add to a delta. Each wants its reasoning back under the name that it used. */
interface ReasoningFields {
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
}

interface CallDelta {
  index?: number;
  id?: string;
  function?: { name?: string; arguments?: Json };
  extra_content?: Json;
}

type Delta = ReasoningFields & { content?: Json; refusal?: string | null; tool_calls?: CallDelta[] | null };

interface Chunk {
  id?: string;
  model?: string;
  usage?: OpenAI.CompletionUsage | null;
  choices?: {
    index?: number;
    delta?: Delta;
    /** In place of `delta`, from a server that does not stream. */
    message?: Delta;
    finish_reason?: string | null;
    native_finish_reason?: string | null;
    error?: Json;
  }[];
}

interface CallDraft {
  index: number | undefined;
  id: string | undefined;
  name: string;
  json: string;
  opaque?: Json;
  showArguments?: (piece: string) => void;
}

/**
 * The response's chunks, then "done" if the server marked its end. The SDK's own stream hides that mark. A server that
 * does not stream gives one chunk.
 */
async function* chunksOf(response: Response): AsyncGenerator<Chunk | "done"> {
  let [body, isStream, isDone] = ["", false, false];
  const watched = rewriteLines(response, (line) => {
    isDone ||= /^data: ?\[DONE\]/.test(line);
    if (!isStream) body += line;
    return quoteLongIntegers(line);
  });
  for await (const chunk of Stream.fromSSEResponse<Chunk>(watched, new AbortController())) {
    isStream = true;
    yield chunk;
  }
  if (isStream || !/^\s*[[{]/.test(body)) return yield* isDone ? (["done"] as const) : [];
  const whole = parseJson(body) as Chunk;
  if (!whole.choices) throw Object.assign(new Error("an error with the status 200"), { error: whole });
  yield* [whole, "done"] as const;
}

export async function readReply(answer: Response, { deltas, onTokens }: WireRequest): Promise<WireReply> {
  const response: WireReply["response"] = {};
  const calls: CallDraft[] = [];
  const reasoning: ReasoningFields = {};
  let [text, refusal, thought, isDone] = ["", "", "", false];
  let tokens: WireReply["tokens"];
  for await (const chunk of chunksOf(answer)) {
    if (chunk === "done") {
      isDone = true;
      continue;
    }
    response.id ||= chunk.id;
    response.model ||= chunk.model;
    const { usage } = chunk;
    if (usage) onTokens((tokens = toTokens(usage.prompt_tokens, usage.completion_tokens, usage.prompt_tokens_details)));
    // Counts with no choice come after the whole reply.
    if (usage && (text || calls.length > 0) && !chunk.choices?.length) isDone = true;
    const choice = chunk.choices?.find(({ index }) => !index);
    if (choice?.error) throw Object.assign(new Error("an error in the stream"), { error: choice.error });
    // OpenRouter calls Gemini's malformed call a plain stop, and keeps the truth in a field of its own.
    const isMalformed = choice?.native_finish_reason?.startsWith("MALFORMED");
    response.finishReason =
      (isMalformed ? choice?.native_finish_reason : choice?.finish_reason) || response.finishReason;
    const delta = choice?.delta ?? choice?.message ?? {};
    extendReasoning(reasoning, delta);
    const thinking = (delta.reasoning_content || delta.reasoning || "") + textOfParts(delta.content, "thinking");
    const said = textOfParts(delta.content, "text");
    deltas.reasoning(thinking);
    deltas.text(said);
    [text, thought, refusal] = [text + said, thought + thinking, refusal + (delta.refusal ?? "")];
    for (const call of delta.tool_calls ?? []) extendCalls(calls, call, deltas);
  }
  // Some gateways end a whole reply with no reason.
  const reason = response.finishReason ?? (isDone ? "stop" : undefined);
  if (!reason) throw streamEndedEarly();
  if (SERVER_FAULT.test(reason)) throw new Error(`the reply broke off with the reason "${reason}"`);

  const stop = refusal ? "refusal" : (STOP_REASONS.find(([pattern]) => pattern.test(reason))?.[1] ?? "discard");
  const isCut = stop === "truncated" || stop === "context_full";
  const hasReasoning = thought || Object.keys(reasoning).length > 0;
  return {
    content: [
      ...(hasReasoning ? [{ type: "reasoning", text: thought, opaque: reasoning as Json } as const] : []),
      { type: "text", text },
      ...calls.map((call) => ({
        ...readCall(call.id, call.name, call.json, isCut && call === calls.at(-1)),
        ...(call.opaque !== undefined && { opaque: call.opaque }),
      })),
    ],
    stop,
    ...(stop === "refusal" && { detail: refusal || `The provider stopped the reply with the reason "${reason}".` }),
    tokens,
    response,
  };
}

/** Content is a string, or at Mistral and Databricks a list of parts, in which reasoning has parts of its own. */
function textOfParts(content: Json | undefined, kind: "text" | "thinking"): string {
  if (Array.isArray(content)) return content.map((part) => textOfParts(part, kind)).join("");
  if (!isJsonObject(content)) return kind === "text" ? String(content ?? "") : "";
  const isThinking = content.type === "thinking" || content.type === "reasoning";
  return isThinking === (kind === "thinking")
    ? textOfParts(content.thinking ?? content.summary ?? content.text, "text")
    : "";
}

function extendReasoning(reasoning: ReasoningFields, delta: ReasoningFields): void {
  if (delta.reasoning) reasoning.reasoning = (reasoning.reasoning ?? "") + delta.reasoning;
  // DeepSeek wants this field back even when it was empty.
  if (typeof delta.reasoning_content === "string")
    reasoning.reasoning_content = (reasoning.reasoning_content ?? "") + delta.reasoning_content;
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
  const { name, arguments: given } = delta.function ?? {};
  let call = calls.findLast(({ index }) => index === delta.index);
  // Some servers give every call the same index, or none. A new id tells them apart, or a name after whole arguments.
  const isAnother = ({ id, json }: CallDraft): boolean =>
    delta.id && id ? delta.id !== id : Boolean(given) && json !== "" && !readCall(id, "", json, false).malformed;
  if (!call || (name && isAnother(call)))
    calls.push((call = { index: delta.index, id: undefined, name: "", json: "" }));
  call.id ||= delta.id;
  call.name ||= name ?? "";
  if (delta.extra_content) call.opaque = { extra_content: delta.extra_content };
  // Some send the arguments as an object rather than as its text.
  const piece = typeof given === "string" ? given : given ? JSON.stringify(given) : "";
  call.json += piece;
  if (piece) (call.showArguments ??= deltas.argumentsOf(call.name))(piece);
}
