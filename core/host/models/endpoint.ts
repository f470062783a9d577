import { UsageError } from "../../errors.ts";
import type { ProviderName } from "../../settings/model.ts";
import type { Environment } from "../paths.ts";

export type RemoteProvider = Exclude<ProviderName, "offline">;

/** Where a provider is served, and the secret that it takes. */
export interface Endpoint {
  url: string;
  key: string | undefined;
  /** The variable that holds the key, or should. */
  keyVariable: string;
  /** At Bedrock and Vertex. */
  region?: string;
  /** At Vertex. */
  project?: string;
}

interface Variables {
  keys: [string, ...string[]];
  url: string;
  /** The address when `url` is not set. */
  usualUrl(region: string, env: Environment): string;
  region?: string[];
}

const OPENAI: Variables = {
  keys: ["OPENAI_API_KEY"],
  url: "OPENAI_BASE_URL",
  usualUrl: () => "https://api.openai.com/v1",
};

const VARIABLES: Record<RemoteProvider, Variables> = {
  anthropic: {
    keys: ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    url: "ANTHROPIC_BASE_URL",
    usualUrl: () => "https://api.anthropic.com",
  },
  bedrock: {
    keys: ["AWS_BEARER_TOKEN_BEDROCK"],
    url: "ANTHROPIC_BEDROCK_BASE_URL",
    usualUrl: (region) => `https://bedrock-runtime.${region}.amazonaws.com`,
    region: ["AWS_REGION", "AWS_DEFAULT_REGION"],
  },
  vertex: {
    keys: ["CLOUDSDK_AUTH_ACCESS_TOKEN"],
    url: "ANTHROPIC_VERTEX_BASE_URL",
    usualUrl: (region) =>
      region === "us" || region === "eu"
        ? `https://aiplatform.${region}.rep.googleapis.com/v1`
        : `https://${region === "global" ? "" : `${region}-`}aiplatform.googleapis.com/v1`,
    region: ["CLOUD_ML_REGION"],
  },
  foundry: {
    keys: ["ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"],
    url: "ANTHROPIC_FOUNDRY_BASE_URL",
    usualUrl: (_region, env) =>
      `https://${requireName("foundry", ["ANTHROPIC_FOUNDRY_RESOURCE"], env)}.services.ai.azure.com/anthropic/`,
  },
  openai: OPENAI,
  "openai-chat": OPENAI,
  ollama: { keys: ["OLLAMA_API_KEY"], url: "OLLAMA_HOST", usualUrl: () => "http://127.0.0.1:11434" },
};

/** Refuses an environment that cannot reach the provider. */
export function endpointOf(provider: RemoteProvider, env: Environment): Endpoint {
  const variables = VARIABLES[provider];
  const keyVariable = variables.keys.find((name) => env[name]?.trim()) ?? variables.keys[0];
  const key = env[keyVariable]?.trim() || undefined;
  const givenUrl = env[variables.url]?.trim();
  // Servers that people run themselves often take no key, and two of the clouds have other ways to sign in.
  const needsKey = provider === "anthropic" || provider === "foundry" || (variables === OPENAI && !givenUrl);
  if (needsKey && !key) {
    throw new UsageError(`The provider ${provider} needs a key. Set ${keyVariable}, or choose another --provider.`);
  }
  if (key && /[^\x20-\x7e]/.test(key)) {
    throw new UsageError(`${keyVariable} holds a line break or another character that no key has. Copy the key again.`);
  }
  // The region decides where prompts are processed, so none is assumed.
  const region = variables.region && requireName(provider, variables.region, env);
  const project =
    provider === "vertex"
      ? requireName(provider, ["ANTHROPIC_VERTEX_PROJECT_ID", "GOOGLE_CLOUD_PROJECT"], env)
      : undefined;
  const url =
    provider === "ollama" && givenUrl
      ? withOllamaDefaults(givenUrl)
      : givenUrl || variables.usualUrl(region ?? "", env);
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol) || parsed.username || parsed.password) {
    throw new UsageError(
      `${variables.url} must be an address that starts with http:// or https://, with no user or password.`,
    );
  }
  return { url, key, keyVariable, region, project };
}

/** The value of the first variable that is set. It becomes part of an address. */
function requireName(provider: RemoteProvider, variables: string[], env: Environment): string {
  const variable = variables.find((name) => env[name]?.trim());
  if (!variable)
    throw new UsageError(`The provider ${provider} needs ${variables[0]}. Set it, or choose another --provider.`);
  const name = env[variable]!.trim();
  if (/^[\w.:-]+$/.test(name)) return name;
  throw new UsageError(`${variable} must be a plain name, with no spaces, quotes or slashes.`);
}

/** Ollama's own tools take `host`, `host:port` and `:port`. */
function withOllamaDefaults(host: string): string {
  if (host.includes("://")) return host;
  return `http://${host.startsWith(":") ? "127.0.0.1" : ""}${host}${/:\d+(\/|$)/.test(host) ? "" : ":11434"}`;
}
