import { z } from "zod";
import type { Settings } from "../../settings/index.ts";
import type { Environment } from "../paths.ts";
import type { ModelChoice } from "./choice.ts";
import { type Endpoint, endpointOf } from "./endpoint.ts";

/** What a model can take and do. */
export interface Capabilities {
  vision: boolean;
  audio: boolean;
  pdf: boolean;
  thinking: boolean;
  /** In tokens. */
  contextSize: number;
}

type Overrides = Pick<Settings, "vision" | "audio" | "pdf" | "context_window">;

/** Models from before adaptive thinking and effort. Any other name is taken for a current model. */
const EARLIER_CLAUDE = /claude-(3|(opus|sonnet|haiku)-4([-.][015]\b|[-@]\d{8}|$))/;
const TEXT_ONLY = { vision: false, audio: false, pdf: false, thinking: false };
export const PLANNER_CAPABILITIES: Capabilities = { ...TEXT_ONLY, contextSize: 1_000_000 };

/** Memory grows with the context, so a model's full window is used only when `context_window` asks for it. */
const OLLAMA_CONTEXT = 65_536;
const REMEMBER_MS = 60_000;

const ollamaFacts = z.object({
  capabilities: z.array(z.string()).catch([]),
  model_info: z.record(z.string(), z.unknown()).catch({}),
});

const remembered = new Map<string, { capabilities: Capabilities; until: number }>();

/** Ollama is asked. No other API reports these, so the model's name decides. Settings override both. */
export async function capabilitiesOf(
  choice: ModelChoice,
  overrides: Overrides,
  env: Environment,
  send: typeof fetch,
): Promise<Capabilities> {
  const { provider, model } = choice;
  if (provider === "offline") return PLANNER_CAPABILITIES;
  const found = provider === "ollama" ? await askOllama(model, endpointOf(provider, env), send) : guessFromName(choice);
  return {
    vision: overrides.vision ?? found.vision,
    // No setting can add what an API has no field for.
    audio: provider === "openai-chat" && (overrides.audio ?? found.audio),
    pdf: provider !== "ollama" && (overrides.pdf ?? found.pdf),
    thinking: found.thinking,
    contextSize: overrides.context_window ?? found.contextSize,
  };
}

/** GPT-5 and later: they reason, and were trained on freeform tools. */
export function isRecentGpt(model: string): boolean {
  return /(^|\/)gpt-([5-9]|[1-9]\d)(?!.*-chat|-turbo)/.test(model);
}

/** A guess that is too generous is put right by the provider's refusal. */
function guessFromName({ provider, model }: ModelChoice): Capabilities {
  if (provider !== "openai" && provider !== "openai-chat") {
    const thinking = !EARLIER_CLAUDE.test(model);
    const contextSize = thinking && /claude-(?!haiku)/.test(model) ? 1_000_000 : 200_000;
    return { vision: true, audio: false, pdf: true, thinking, contextSize };
  }
  const isOSeries = /(^|\/)o\d/.test(model);
  const vision = !/gpt-(3|oss|.*audio)|o[13]-mini/.test(model);
  return {
    vision,
    audio: /audio|gemini|omni|voxtral/i.test(model),
    pdf: vision && (provider === "openai" || isOSeries || /gpt-|claude|gemini/i.test(model)),
    thinking: isRecentGpt(model) || isOSeries || /codex|gpt-oss|reason|think/i.test(model),
    contextSize: isRecentGpt(model) ? 272_000 : model.includes("gpt-4.1") ? 1_000_000 : isOSeries ? 200_000 : 128_000,
  };
}

async function askOllama(model: string, endpoint: Endpoint, send: typeof fetch): Promise<Capabilities> {
  const key = `${endpoint.url} ${model}`;
  const known = remembered.get(key);
  if (known && known.until > Date.now()) return known.capabilities;
  try {
    const request = { method: "POST", body: JSON.stringify({ model }), signal: AbortSignal.timeout(30_000) };
    const response = await fetchOllama(endpoint, send, `${endpoint.url.replace(/\/+$/, "")}/api/show`, request);
    const facts = ollamaFacts.parse(await response.json());
    const trained = facts.model_info[`${String(facts.model_info["general.architecture"])}.context_length`];
    const capabilities = {
      ...TEXT_ONLY,
      vision: facts.capabilities.includes("vision"),
      thinking: facts.capabilities.includes("thinking"),
      contextSize: Math.min(typeof trained === "number" ? trained : Infinity, OLLAMA_CONTEXT),
    };
    remembered.set(key, { capabilities, until: Date.now() + REMEMBER_MS });
    return capabilities;
  } catch (error) {
    // During an outage, what was known still holds. The chat then fails, and is retried.
    if (known) return known.capabilities;
    if (Object(error).status !== 404) throw error;
    // Either the model is missing, which the chat will say, or a gateway serves nothing but chat.
    return { ...TEXT_ONLY, vision: true, contextSize: OLLAMA_CONTEXT };
  }
}

/** Adds the key, and throws a refusal with its `status`, its `headers` and its body as `error`. */
export async function fetchOllama(
  { key }: Endpoint,
  send: typeof fetch,
  url: Parameters<typeof fetch>[0],
  init: RequestInit,
): Promise<Response> {
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await send(url, { ...init, headers });
  if (response.ok) return response;
  const { status, statusText } = response;
  throw Object.assign(new Error(statusText), { status, headers: response.headers, error: await response.text() });
}
