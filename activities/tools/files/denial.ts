import { pathDenial, type PolicyContext } from "../../../core/policy/index.ts";
import { restrictsPath } from "../../../core/policy/paths.ts";
import { rulesFor } from "../../../core/policy/rule.ts";

/** Why a path is off limits, or undefined. */
export type Denial = (path: string) => string | undefined;

/** Judges the paths that a call meets below the one it named. The deny rules of `tools` count, as in `grep(private/**)`. */
export function denialFor(tools: string[], access: "read" | "write", policy: PolicyContext): Denial {
  const rules = tools.flatMap((tool) => rulesFor(policy.deny, tool));
  return (path) => {
    const rule = rules.find(({ pattern }) => pattern !== undefined && restrictsPath(pattern, path, access, policy));
    return rule ? `the rule ${rule.text} in policy.deny covers part of it.` : pathDenial(path, access, policy);
  };
}
