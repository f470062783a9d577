import type { Policy } from "./context.ts";

/** `base` with the restrictions of `extra`. What `extra` grants (`allow`, `allowed_paths`) is left out. */
export function tighten(base: Policy, extra: Partial<Policy>): Policy {
  const both = (key: "denied_paths" | "denied_commands" | "ask" | "deny"): string[] => [
    ...new Set([...base[key], ...(extra[key] ?? [])]),
  ];
  const timeout = Math.min(base.approval_timeout_seconds ?? Infinity, extra.approval_timeout_seconds ?? Infinity);
  return {
    ...base,
    read_only: base.read_only || extra.read_only === true,
    denied_paths: both("denied_paths"),
    denied_commands: both("denied_commands"),
    ask: both("ask"),
    deny: both("deny"),
    ...(timeout === Infinity ? {} : { approval_timeout_seconds: timeout }),
  };
}
