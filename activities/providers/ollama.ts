import { type ChatRequest, type ChatResponse, type Message, Ollama, type Tool } from "ollama/browser";
import { fetchOllama } from "../../core/host/models/capabilities.ts";
import { rewriteLines } from "../../core/host/network/lines.ts";
import { quoteLongIntegers } from "../../core/json.ts";
import { type AssistantBlock, textOf } from "../../core/transcript.ts";
import { NO_TOKENS } from "../../core/usage.ts";
import type { Adapter, AdapterOptions, WireMessage } from "./adapter.ts";
import { readCall } from "./calls.ts";
import type { Deltas } from "./deltas.ts";
import { streamEndedEarly } from "./failures.ts";
import type { ModelReply } from "../engine/provider.ts";
import { partsAfterResults, resultText } from "./results.ts";

export function createAdapter({ model, settings, endpoint, fetch }: AdapterOptions): Adapter {
  return {
    async send({ system, tools, wireMessages, deltas, signal, capabilities, onAccepted }) {
      const { thinking, contextSize: window } = capabilities;
      // The SDK takes no signal and drops an error's headers, so both are handled beneath it.
      const client = new Ollama({
        host: endpoint.url,
        fetch: async (url, init) =>
          rewriteLines(await fetchOllama(endpoint, fetch, url, { ...init, signal }), quoteLongIntegers),
      });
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
        messages: [...(system ? [{ role: "system", content: system }] : []), ...wireMessages.flatMap(toMessages)],
      };
      const chunks = await client.chat(request);
      onAccepted();
      return readStream(chunks, deltas, window);
    },
  };
}

function toMessages(message: WireMessage): Message[] {
  if (message.role === "user") {
    const results = message.results.map((result) => ({
      role: "tool",
      tool_name: result.call.name,
      tool_call_id: result.call.id,
      content: resultText(result),
    }));
    const parts = partsAfterResults(message);
    const images = parts.flatMap((part) => (part.type === "image" ? [part.data] : []));
    if (parts.length === 0) return results;
    return [...results, { role: "user", content: textOf(parts), ...(images.length > 0 && { images }) }];
  }
  const calls = message.blocks
    .filter((block) => block.type === "tool_call")
    .map(({ id, name, input }) => ({ id, function: { name, arguments: input } }));
  const thinking = message.blocks.find((block) => block.type === "reasoning")?.text;
  return [
    {
      role: "assistant",
      content: textOf(message.blocks),
      thinking,
      ...(calls.length > 0 && { tool_calls: calls }),
    },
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
  const reason = last.done_reason || "stop";
  const cutBy = inputTokens + outputTokens >= window ? "context_full" : "truncated";
  return {
    content: [
      ...(thinking ? [{ type: "reasoning", text: thinking, opaque: null } as const] : []),
      { type: "text", text },
      ...calls,
    ],
    stop: reason === "length" ? cutBy : reason === "stop" ? "end" : "discard",
    tokens: { ...NO_TOKENS, inputTokens, outputTokens },
    response: { model: last.model, finishReason: last.done_reason },
  };
}
