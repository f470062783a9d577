import type { ProviderMetadata, ToolCall, ToolResult, TurnStopped } from "../events.ts";
import { clip } from "../text.ts";
import { totalTokens } from "../usage.ts";
import { type Attributes, errorAttributes } from "./open-spans.ts";
import type { Redactor } from "./redactor.ts";

const CONTENT_LENGTH = 8000;

export function content(text: string): string {
  return clip(text, CONTENT_LENGTH);
}

export function replyAttributes({ provider, model, purpose, response, tokens, cost }: ProviderMetadata): Attributes {
  return {
    "gen_ai.provider.name": provider,
    "gen_ai.request.model": model,
    "gen_ai.response.model": response.model,
    "gen_ai.response.id": response.id,
    "gen_ai.response.finish_reasons": response.finishReason ? [response.finishReason] : undefined,
    "gen_ai.usage.input_tokens": tokens.inputTokens + tokens.cacheReadTokens + tokens.cacheWriteTokens,
    "gen_ai.usage.output_tokens": tokens.outputTokens,
    "gen_ai.usage.cache_read.input_tokens": tokens.cacheReadTokens,
    "gen_ai.usage.cache_write.input_tokens": tokens.cacheWriteTokens,
    "perdure.cost": cost ?? undefined,
    "perdure.model.purpose": purpose,
  };
}

export function callAttributes(
  { id, name, arguments: args, script, subagent, reused, walk }: ToolCall,
  redactor: Redactor,
): Attributes {
  return {
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.tool.name": name,
    "gen_ai.tool.call.id": id,
    "gen_ai.tool.call.arguments": redactor.arguments(args),
    ...(script && { "perdure.script.language": script.language, "perdure.script.source": content(script.source) }),
    ...(subagent && { "perdure.subagent": subagent }),
    ...(reused && { "perdure.reused": true }),
    ...(walk && { "perdure.walk": true }),
  };
}

export function resultAttributes({ preview, bytes, inline, error }: ToolResult): Attributes {
  return {
    "gen_ai.tool.call.result": content(preview),
    "perdure.result.bytes": bytes,
    ...(inline && { "perdure.inline": true }),
    ...errorAttributes(error),
  };
}

/** A turn's usage has names of its own, or a backend that adds up `gen_ai.usage` would count it twice. */
export function stopAttributes({ usage, text, error }: TurnStopped): Attributes {
  return {
    "perdure.turn.tokens": totalTokens(usage),
    "perdure.turn.cost": usage.cost ?? undefined,
    "perdure.reply": text ? content(text) : undefined,
    ...errorAttributes(error),
  };
}
