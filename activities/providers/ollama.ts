import { type ChatRequest, type ChatResponse, type Message, Ollama, type Tool } from "ollama/browser";
import { z } from "zod";
import { rewriteLines } from "../../core/host/network/lines.ts";
import { quoteLongIntegers } from "../../core/json.ts";
import { type AssistantBlock, textOf } from "../../core/transcript.ts";
import type { Adapter, AdapterOptions, Turn } from "./adapter.ts";
import { readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { type ApiFailure, streamEndedEarly } from "./failures.ts";
import type { Capabilities, ModelReply } from "../engine/provider.ts";
import { partsAfterResults, resultText, textIn } from "./results.ts";

/** Memory grows with the context, so a model's full window is used only when `context_window` asks for it. */
const DEFAULT_CONTEXT = 65_536;
const REMEMBER_MS = 60_000;

const modelFacts = z.object({
  capabilities: z.array(z.string()).catch([]),
  model_info: z.record(z.string(), z.unknown()).catch({}),
});

const known = new Map<string, { capabilities: Capabilities; until: number }>();

export function createAdapter({ model, settings, endpoint, fetch }: AdapterOptions): Adapter {
  // The SDK takes no signal and drops an error's headers, so both are handled beneath it.
  const connect = (signal: AbortSignal): Ollama =>
    new Ollama({
      host: endpoint.url,
      async fetch(url, init) {
        const headers = {
          "content-type": "application/json",
          ...(endpoint.key && { authorization: `Bearer ${endpoint.key}` }),
        };
        const response = await fetch(url, { ...init, headers, signal });
        if (response.ok) return rewriteLines(response, quoteLongIntegers);
        const { status } = response;
        const text = await response.text();
        const error = await Promise.resolve(text)
          .then(JSON.parse)
          .catch(() => text);
        throw Object.assign(new Error(response.statusText), { status, headers: response.headers, error });
      },
    });

  async function capabilities(): Promise<Capabilities> {
    const key = `${endpoint.url} ${model}`;
    const remembered = known.get(key);
    if (remembered && remembered.until > Date.now()) return remembered.capabilities;
    const asked = connect(AbortSignal.timeout(30_000)).show({ model });
    const shown = await asked.catch(remembered ? () => undefined : unlessNotFound);
    // During an outage, what was known still holds. The chat then fails, and is retried.
    if (!shown && remembered) return remembered.capabilities;
    // Either the model is missing, which the chat will say, or a gateway serves nothing but chat.
    if (!shown) return { vision: true, audio: false, thinking: false, contextSize: DEFAULT_CONTEXT };
    const facts = modelFacts.parse(shown);
    const trained = facts.model_info[`${String(facts.model_info["general.architecture"])}.context_length`];
    const capabilities = {
      vision: facts.capabilities.includes("vision"),
      audio: false,
      thinking: facts.capabilities.includes("thinking"),
      contextSize: Math.min(typeof trained === "number" ? trained : Infinity, DEFAULT_CONTEXT),
    };
    known.set(key, { capabilities, until: Date.now() + REMEMBER_MS });
    return capabilities;
  }

  return {
    capabilities,
    async send({ system, tools, turns, deltas, signal }) {
      const { thinking, contextSize } = await capabilities();
      const window = settings.context_window ?? contextSize;
      const level = settings.effort === "xhigh" || settings.effort === "max" ? "high" : settings.effort;
      const request: ChatRequest & { stream: true; truncate: boolean; shift: boolean } = {
        model,
        stream: true,
        // Without these the server drops the oldest messages to make room, and says nothing.
        truncate: false,
        shift: false,
        options: { num_ctx: window, num_predict: settings.max_output_tokens },
        ...(thinking && { think: model.includes("gpt-oss") ? (level ?? true) : true }),
        tools: tools.map(({ takesSource: _takesSource, ...tool }) => ({ type: "function", function: tool }) as Tool),
        messages: [...(system ? [{ role: "system", content: system }] : []), ...turns.flatMap(toMessages)],
      };
      return readStream(await connect(signal).chat(request), deltas, window);
    },
  };
}

function unlessNotFound(error: ApiFailure): undefined {
  if (error.status !== 404) throw error;
}

function toMessages(turn: Turn): Message[] {
  if (turn.role === "user") {
    const results = turn.results.map((result) => ({
      role: "tool",
      tool_name: result.call.name,
      tool_call_id: result.call.id,
      content: resultText(result),
    }));
    const parts = partsAfterResults(turn);
    const images = parts.flatMap((part) => (part.type === "image" ? [part.data] : []));
    if (parts.length === 0) return results;
    return [...results, { role: "user", content: textIn(parts), ...(images.length > 0 && { images }) }];
  }
  const calls = turn.blocks
    .filter((block) => block.type === "tool_call")
    .map(({ id, name, input }) => ({ id, function: { name, arguments: input } }));
  const thinking = turn.blocks.find((block) => block.type === "reasoning")?.text;
  return [
    { role: "assistant", content: textOf(turn.blocks), thinking, ...(calls.length > 0 && { tool_calls: calls }) },
  ];
}

async function readStream(chunks: AsyncIterable<ChatResponse>, deltas: Deltas, window: number): Promise<ModelReply> {
  const calls: AssistantBlock[] = [];
  let [text, thinking] = ["", ""];
  let last: ChatResponse | undefined;
  for await (last of chunks) {
    const { message } = last;
    thinking += message?.thinking ?? "";
    deltas.reasoning(message?.thinking);
    text += message?.content ?? "";
    deltas.text(message?.content);
    for (const call of message?.tool_calls ?? []) {
      const json = JSON.stringify(call.function.arguments ?? {});
      deltas.argumentsOf(call.function.name)(json);
      calls.push(readCall((call as { id?: string }).id, call.function.name, json, false));
    }
  }
  if (!last?.done) throw streamEndedEarly();
  const { prompt_eval_count: inputTokens = 0, eval_count: outputTokens = 0 } = last;
  const cutBy = inputTokens + outputTokens >= window ? "context_full" : "truncated";
  return {
    content: [
      ...(thinking ? [{ type: "reasoning", text: thinking, opaque: null } as const] : []),
      { type: "text", text },
      ...calls,
    ],
    stop: last.done_reason === "length" ? cutBy : "end",
    tokens: { inputTokens, outputTokens, cacheReadTokens: 0, cacheWriteTokens: 0 },
    response: { model: last.model, finishReason: last.done_reason },
  };
}
