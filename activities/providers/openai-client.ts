import OpenAI, { type APIError } from "openai";
import type { Tokens } from "../../core/usage.ts";
import type { AdapterOptions, MediaPart } from "./adapter.ts";
import { useOnlyHeaders, SILENCE_LIMIT_MS } from "./http.ts";

class Client extends OpenAI {
  /** The SDK keeps only a body's `error` field, and other servers put their reason beside it or in a list. */
  protected override makeStatusError(
    status: number,
    body: object,
    text: string | undefined,
    headers: Headers,
  ): APIError {
    return super.makeStatusError(status, { error: body ?? text }, text, headers);
  }
}

export function createClient({ endpoint, env, fetch }: AdapterOptions): OpenAI {
  const client = new Client({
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

export function dataUri({ mediaType, data }: MediaPart): string {
  return `data:${mediaType};base64,${data}`;
}

export function pdfFile(part: MediaPart): { filename: string; file_data: string } {
  const name = part.name?.split("/").at(-1) || "document";
  return { filename: name.replace(/(\.pdf)?$/i, ".pdf"), file_data: dataUri(part) };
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
