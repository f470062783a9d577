import { isInside } from "../../../core/policy/globs.ts";
import { decide, missingForSensitive, pathDenial, type PolicyContext } from "../../../core/policy/index.ts";
import { restrictsPath } from "../../../core/policy/paths.ts";
import { restrictionsFor } from "../../../core/policy/rule.ts";
import { reads } from "./paths.ts";

/** Why a path is off limits, or undefined. */
export type Denial = (path: string) => string | undefined;

/** Judges the paths that a call meets below the one it named. The deny rules of `tool` count, as in `grep(private/**)`. */
export function denialFor(tool: string, access: "read" | "write", policy: PolicyContext): Denial {
  const rules = restrictionsFor(policy.deny, tool);
  return (path) => {
    const rule = rules.find(({ pattern }) => pattern !== undefined && restrictsPath(pattern, path, access, policy));
    return rule ? `the rule ${rule.text} in policy.deny covers part of it.` : pathDenial(path, access, policy);
  };
}

/** For a search of `root`. Its approval covers no sensitive file, and none that a link leads out to. */
export function searchDenial(tool: string, root: string, policy: PolicyContext): Denial {
  const denial = denialFor(tool, "read", policy);
  const asks = (path: string): boolean =>
    decide({ name: tool, effects: ["read"], subjects: [reads(path)] }, policy).verdict === "ask";
  return (path) =>
    denial(path) ??
    (missingForSensitive(tool, path, policy) || (!isInside(path, root) && asks(path))
      ? "it needs an approval of its own."
      : undefined);
}
