import { UsageError } from "../../errors.ts";
import type { Settings } from "../../settings/index.ts";
import type { ProviderName } from "../../settings/model.ts";
import type { Environment } from "../paths.ts";

export interface ModelChoice {
  provider: ProviderName;
  model: string;
}

/** Where a provider is served, and the secret that it takes. */
export interface Endpoint {
  url: string;
  key: string | undefined;
  /** The variable that holds the key, or should. */
  keyVariable: string;
}

export type RemoteProvider = Exclude<ProviderName, "offline">;

const OPENAI = { keys: ["OPENAI_API_KEY"], url: "OPENAI_BASE_URL", defaultUrl: "https://api.openai.com/v1" } as const;
const VARIABLES = {
  anthropic: {
    keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    url: "ANTHROPIC_BASE_URL",
    defaultUrl: "https://api.anthropic.com",
  },
  openai: OPENAI,
  "openai-chat": OPENAI,
  ollama: { keys: ["OLLAMA_API_KEY"], url: "OLLAMA_HOST", defaultUrl: "http://127.0.0.1:11434" },
} as const;

const DEFAULT_MODELS: Partial<Record<ProviderName, string>> = {
  anthropic: "claude-opus-5-6",
  openai: "gpt-6.2-sol",
  offline: "planner",
};

/** Explicit settings decide, else the model's name, else the keys. Refuses a choice that cannot work. */
export function chooseModel(settings: Pick<Settings, "provider" | "model">, env: Environment): ModelChoice {
  const provider = settings.provider ?? inferProvider(settings.model, env);
  if (provider !== "offline") endpointOf(provider, env);
  const model = (provider === "offline" ? undefined : settings.model) ?? DEFAULT_MODELS[provider];
  if (!model) throw new UsageError(`The provider ${provider} has no default model. Name one with --model.`);
  return { provider, model };
}

export function endpointOf(provider: RemoteProvider, env: Environment): Endpoint {
  const variables = VARIABLES[provider];
  const keyVariable = variables.keys.find((name) => env[name]?.trim()) ?? variables.keys[0];
  const key = env[keyVariable]?.trim() || undefined;
  const givenUrl = env[variables.url]?.trim();
  // Servers that people run themselves often take no key.
  const needsKey = provider === "anthropic" || (provider !== "ollama" && !givenUrl);
  if (needsKey && !key) {
    throw new UsageError(`The provider ${provider} needs a key. Set ${keyVariable}, or choose another --provider.`);
  }
  if (key && /[^\x20-\x7e]/.test(key)) {
    throw new UsageError(`${keyVariable} holds a line break or another character that no key has. Copy the key again.`);
  }
  const url = provider === "ollama" && givenUrl ? withOllamaDefaults(givenUrl) : givenUrl || variables.defaultUrl;
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw new UsageError(
      `${variables.url} must be an http or https address with no user or password, such as ${variables.defaultUrl}.`,
    );
  }
  return { url, key, keyVariable };
}

/** Ollama's own tools take `host`, `host:port` and `:port`. */
function withOllamaDefaults(host: string): string {
  if (host.includes("://")) return host;
  return `http://${host.startsWith(":") ? "127.0.0.1" : ""}${host}${/:\d+(\/|$)/.test(host) ? "" : ":11434"}`;
}

export function vendorOf(model: string): ProviderName | undefined {
  if (/^claude-/i.test(model)) return "anthropic";
  return /^(gpt-(?!oss)|o\d|codex-|ft:)/i.test(model) ? "openai" : undefined;
}

function inferProvider(model: string | undefined, env: Environment): ProviderName {
  const isSet = (name: string): boolean => Boolean(env[name]?.trim());
  const hasAnthropicKey = VARIABLES.anthropic.keys.some(isSet);
  if (model === undefined) return hasAnthropicKey ? "anthropic" : isSet("OPENAI_API_KEY") ? "openai" : "offline";
  if (model === DEFAULT_MODELS.offline) return "offline";
  const vendor = vendorOf(model);
  if (vendor) return vendor;
  if (/^[^/]+:/.test(model)) return "ollama";
  if (hasAnthropicKey) return "anthropic";
  if (isSet("OPENAI_BASE_URL")) return "openai-chat";
  if (isSet("OPENAI_API_KEY")) return "openai";
  if (isSet("OLLAMA_HOST")) return "ollama";
  throw new UsageError(
    `Cannot tell which provider serves the model ${model}. Add --provider anthropic, openai, openai-chat or ollama.`,
  );
}
