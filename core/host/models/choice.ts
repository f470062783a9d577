import { UsageError } from "../../errors.ts";
import type { Settings } from "../../settings/index.ts";
import { type ProviderName, providerName } from "../../settings/model.ts";
import type { Environment } from "../paths.ts";
import { endpointOf } from "./endpoint.ts";

export interface ModelChoice {
  provider: ProviderName;
  model: string;
}

/** Bedrock has none, since its ids say where prompts may be processed. At Foundry, each customer names the models. */
export const DEFAULT_MODELS: Partial<Record<ProviderName, string>> = {
  anthropic: "claude-opus-5-6",
  vertex: "claude-opus-5-6",
  openai: "gpt-6.2-sol",
  offline: "planner",
};

const CLOUDS = new Set<ProviderName | undefined>(["bedrock", "vertex", "foundry"]);
const BEDROCK_ID =
  /^(arn:aws[\w-]*:bedrock:|([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen)\.[a-z])/;

/** Explicit settings decide, else the model's name, else the keys. Refuses a choice that cannot work. */
export function chooseModel(settings: Pick<Settings, "provider" | "model">, env: Environment): ModelChoice {
  const provider = settings.provider ?? inferProvider(settings.model, env);
  if (provider !== "offline") endpointOf(provider, env);
  const model = (provider === "offline" ? undefined : settings.model) ?? DEFAULT_MODELS[provider];
  if (!model) throw new UsageError(`The provider ${provider} has no default model. Name one with --model.`);
  const isOthers = vendorOf(model) === "openai" || (BEDROCK_ID.test(model) && !/^arn:|anthropic\./.test(model));
  if (CLOUDS.has(provider) && isOthers) {
    throw new UsageError(
      `The provider ${provider} serves only Claude. Name another provider for ${model}, such as openai-chat.`,
    );
  }
  return { provider, model };
}

/** Whether the offline planner would answer. Unlike `chooseModel`, it refuses nothing. */
export function isOffline({ provider, model }: Pick<Settings, "provider" | "model">, env: Environment): boolean {
  if (provider) return provider === "offline";
  return model === undefined ? inferProvider(model, env) === "offline" : model === DEFAULT_MODELS.offline;
}

/** Whether a session at `provider` stays there when it is given only the name of another model. */
export function staysAt(provider: ProviderName | undefined, model: string): boolean {
  if (provider === "ollama") return !vendorOf(model);
  // A compatible endpoint can serve any name. And a change of name must not take prompts out of a company's cloud.
  return provider === "openai-chat" || CLOUDS.has(provider);
}

/** The settings for another model, without those that describe the first. */
export function withModel(settings: Settings, choice: Pick<Settings, "provider" | "model">): Settings {
  if (choice.model === settings.model && choice.provider === settings.provider) return settings;
  const {
    context_window: _window,
    max_output_tokens: _limit,
    vision: _vision,
    audio: _audio,
    pdf: _pdf,
    ...rest
  } = settings;
  return { ...rest, provider: choice.provider, model: choice.model };
}

/** The settings that run `fallback_model`, if there is one. */
export function fallbackSettings(settings: Settings): Settings | undefined {
  const { provider, fallback_model: model, fallback_provider: named } = settings;
  if (!model && !named) return undefined;
  return withModel(settings, { model, provider: named ?? (staysAt(provider, model ?? "") ? provider : undefined) });
}

function vendorOf(model: string): ProviderName | undefined {
  if (BEDROCK_ID.test(model)) return "bedrock";
  if (/^claude-/i.test(model)) return model.includes("@") ? "vertex" : "anthropic";
  return /^(gpt-(?!oss)|o\d|codex-|ft:)/i.test(model) ? "openai" : undefined;
}

function inferProvider(model: string | undefined, env: Environment): ProviderName {
  const isSet = (name: string): boolean => Boolean(env[name]?.trim());
  const hasAnthropicKey = isSet("ANTHROPIC_API_KEY") || isSet("ANTHROPIC_AUTH_TOKEN");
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
    `Cannot tell which provider serves the model ${model}. Add --provider with one of: ${providerName.options.join(", ")}.`,
  );
}
