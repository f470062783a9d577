import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { tighten } from "../../core/policy/index.ts";
import { type Settings, type SettingsInput, settingsSchema } from "../../core/settings/index.ts";
import { isGroup, type Layer, parseLayer } from "./layer.ts";
import { bare, fieldsOf } from "./schema-fields.ts";

type Fields = Record<string, unknown>;

const GROWING_LISTS = new Set(["disabled_tools", "manifests", "extensions"]);

/** Limits that an untrusted project may lower. For each, 0 can mean that there is none. */
const LIMITS = [
  "max_steps",
  "max_tokens",
  "max_cost",
  "max_seconds",
  "max_subagent_depth",
  "script_cpu_seconds",
  "script_memory_mb",
] as const;
const UNLIMITED_AT_ZERO = new Set(["max_steps", "max_tokens", "max_cost", "max_seconds"]);

export function applyLayer(base: Settings, layer: Layer): Settings {
  const merged: Fields = { ...base };
  for (const [key, value] of Object.entries(layer)) merged[key] = combine(key, merged[key], value);
  return merged as Settings;
}

function combine(key: string, earlier: unknown, later: unknown): unknown {
  if (GROWING_LISTS.has(key)) return union(earlier, later);
  if (key === "policy") {
    const policy = { ...(earlier as Fields) };
    for (const [field, value] of Object.entries(later as Fields)) {
      policy[field] = Array.isArray(value) ? union(policy[field], value) : value;
    }
    return policy;
  }
  const isRecord = bare(fieldsOf(settingsSchema)?.[key] ?? z.never()) instanceof z.ZodRecord;
  return isRecord || isGroup(key) ? { ...(earlier as Fields), ...(later as Fields) } : later;
}

function union(earlier: unknown, later: unknown): unknown[] {
  return [...new Set([...(earlier as unknown[]), ...(later as unknown[])])];
}

/**
 * Applies what someone who is not trusted asks for, as far as it lowers limits and tightens policy. `ignored` names
 * the rest. `source` says in an error who asked.
 */
export function restrictSettings(
  base: Settings,
  asked: SettingsInput,
  source = "the request",
): { settings: Settings; ignored: string[] } {
  return applyUntrustedLayer(base, parseLayer(asked, source));
}

/** Applies only what restricts. `ignored` names the settings that trust would change. */
export function applyUntrustedLayer(base: Settings, layer: Layer): { settings: Settings; ignored: string[] } {
  const trusting = applyLayer(base, layer);
  const settings = {
    ...base,
    policy: tighten(base.policy, layer.policy ?? {}),
    disabled_tools: trusting.disabled_tools,
  };
  for (const key of LIMITS) {
    const size = (limit: number): number => (limit === 0 && UNLIMITED_AT_ZERO.has(key) ? Infinity : limit);
    if (size(trusting[key]) < size(base[key])) settings[key] = trusting[key];
  }
  const ignored = differing(settings, trusting).flatMap((key): string[] =>
    key === "policy" ? differing(settings.policy, trusting.policy).map((field) => `policy.${field}`) : [key],
  );
  return { settings, ignored };
}

function differing(applied: Fields, wanted: Fields): string[] {
  return Object.keys(wanted).filter((key) => !isDeepStrictEqual(applied[key], wanted[key]));
}
