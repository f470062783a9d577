import { messageOf } from "../../core/errors.ts";
import { chooseModel, type ModelChoice } from "../../core/host/models/choice.ts";
import { endpointOf, type RemoteProvider } from "../../core/host/models/endpoint.ts";
import type { Environment } from "../../core/host/paths.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { Adapter, AdapterOptions } from "./adapter.ts";
import { type Provider, ProviderError } from "../engine/provider.ts";
import { remoteProvider } from "./remote.ts";

const ADAPTERS: Record<RemoteProvider, () => Promise<{ createAdapter(options: AdapterOptions): Adapter }>> = {
  anthropic: () => import("./anthropic.ts"),
  bedrock: () => import("./anthropic.ts"),
  vertex: () => import("./anthropic.ts"),
  foundry: () => import("./anthropic.ts"),
  openai: () => import("./openai-responses.ts"),
  "openai-chat": () => import("./openai-chat.ts"),
  ollama: () => import("./ollama.ts"),
};

/** Cheap enough to call for every step. Keys and addresses come from `env` alone. `beforeSend` can stop a request by throwing. */
export async function createProvider(settings: Settings, env: Environment, beforeSend?: () => void): Promise<Provider> {
  const { provider, model } = chooseOrRefuse(settings, env);
  if (provider === "offline") return (await import("../planner/index.ts")).offlinePlanner;
  const [{ createAdapter }, { pooledFetch }] = await Promise.all([ADAPTERS[provider](), import("./http.ts")]);
  const options = {
    provider,
    model,
    settings,
    env,
    endpoint: endpointOf(provider, env),
    fetch: pooledFetch(env, beforeSend),
  };
  return remoteProvider(createAdapter(options), options);
}

/** A turn can be resumed from a shell that lacks the key. Like a bad key, that is for a person to put right. */
function chooseOrRefuse(settings: Settings, env: Environment): ModelChoice {
  try {
    return chooseModel(settings, env);
  } catch (error) {
    throw new ProviderError("account", messageOf(error));
  }
}
