import { Agent } from "undici";
import type { Environment } from "../paths.ts";
import { connectorFor } from "./connector.ts";
import { proxySettings } from "./proxy.ts";

const pools = new Map<string, Agent>();

/** Connections that are shared with every caller that has the same proxy settings and options. */
export function poolFor(env: Environment, options: Agent.Options = {}): Agent {
  const settings = proxySettings(env);
  const key = JSON.stringify([settings, options]);
  if (!pools.has(key)) pools.set(key, new Agent({ ...options, connect: connectorFor(settings) }));
  return pools.get(key)!;
}
