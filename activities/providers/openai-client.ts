import OpenAI from "openai";
import type { Tokens } from "../../core/usage.ts";
import type { AdapterOptions, Part } from "./adapter.ts";
import { useOnlyHeaders, SILENCE_LIMIT_MS } from "./http.ts";
import type { Capabilities } from "../engine/provider.ts";

export function createClient({ endpoint, env, fetch }: AdapterOptions): OpenAI {
  const client = new OpenAI({
    apiKey: endpoint.key ?? "none",
    adminAPIKey: null,
    baseURL: endpoint.url,
    organization: env.OPENAI_ORG_ID || null,
    project: env.OPENAI_PROJECT_ID || null,
    maxRetries: 0,
    timeout: SILENCE_LIMIT_MS,
    logLevel: "off",
    fetch,
  });
  useOnlyHeaders(client, env.OPENAI_CUSTOM_HEADERS);
  return client;
}

/** GPT-5 and later: they reason, and were trained on freeform tools. */
export function isRecentGpt(model: string): boolean {
  return /(^|\/)gpt-([5-9]|[1-9]\d)(?!.*-chat|-turbo)/.test(model);
}

/** No API reports these, so the name decides. A guess that is too generous is put right by the provider's refusal. */
export function capabilitiesOf(model: string): Capabilities {
  const isOSeries = /(^|\/)o\d/.test(model);
  return {
    vision: !/gpt-(3|oss|.*audio)|o[13]-mini/.test(model),
    audio: /audio|gemini|omni|voxtral/i.test(model),
    thinking: isRecentGpt(model) || isOSeries || /codex|gpt-oss|reason|think/i.test(model),
    contextSize: isRecentGpt(model) ? 272_000 : model.includes("gpt-4.1") ? 1_000_000 : isOSeries ? 200_000 : 128_000,
  };
}

export function dataUri({ mediaType, data }: Exclude<Part, { type: "text" }>): string {
  return `data:${mediaType};base64,${data}`;
}

/** Both APIs count cached tokens as part of the input. */
export function toTokens(
  input: number | undefined,
  output: number | undefined,
  details: { cached_tokens?: number; cache_write_tokens?: number } | null | undefined,
): Tokens {
  const cacheReadTokens = details?.cached_tokens ?? 0;
  const cacheWriteTokens = details?.cache_write_tokens ?? 0;
  const inputTokens = Math.max(0, (input ?? 0) - cacheReadTokens - cacheWriteTokens);
  return { inputTokens, outputTokens: output ?? 0, cacheReadTokens, cacheWriteTokens };
}
