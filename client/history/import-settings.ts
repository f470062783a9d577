import { isDeepStrictEqual } from "node:util";
import { tighten } from "../../core/policy/index.ts";
import type { Settings } from "../../core/settings/index.ts";

/** The settings that come from the file. They shape the conversation, but cannot run or allow anything. */
const CARRIED = ["provider", "model", "effort", "tool_format", "language", "system_prompt"] as const;

/** This machine's settings, with the file's choice of model and its restrictions. `ignored` names the rest. */
export function importedSettings(local: Settings, file: Settings): { settings: Settings; ignored: string[] } {
  const settings: Settings = {
    ...local,
    ...Object.fromEntries(CARRIED.map((name) => [name, file[name] ?? local[name]])),
    ...(file.provider && { model: file.model }),
    policy: tighten(local.policy, file.policy),
    disabled_tools: [...new Set([...local.disabled_tools, ...file.disabled_tools])],
  };
  const differs = (theirs: unknown, ours: unknown): boolean =>
    Array.isArray(theirs) && Array.isArray(ours)
      ? theirs.some((entry) => !ours.includes(entry))
      : theirs !== undefined && JSON.stringify(theirs) !== "{}" && !isDeepStrictEqual(theirs, ours);
  const names = (Object.keys(file) as (keyof Settings)[]).filter((name) => name !== "policy");
  const grants = (["allow", "allowed_paths"] as const).filter((name) => differs(file.policy[name], local.policy[name]));
  const ignored = names.filter((name) => differs(file[name], settings[name]));
  return { settings, ignored: [...ignored, ...grants.map((name) => `policy.${name}`)] };
}
