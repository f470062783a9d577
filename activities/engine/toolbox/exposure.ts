import { hashOf } from "../../../core/host/store/records.ts";
import type { Settings } from "../../../core/settings/index.ts";
import { matchesWildcard } from "../../../core/text.ts";
import { type ToolDeclaration, toolName } from "../../../core/tools.ts";
import { START } from "../../../sandbox/cpython/protocol.ts";
import type { SessionContext, Tool } from "../tool.ts";

export interface Placement {
  /** Why the tool is sent to the model, if it is. */
  direct: string | undefined;
  nested: boolean;
}

/** A pattern for a namespace, such as `process` or `mcp.github`, covers the functions in it. */
export function findPattern(patterns: readonly string[], name: string): string | undefined {
  return patterns.find((pattern) => matchesWildcard(pattern, name) || matchesWildcard(`${pattern}.*`, name));
}

export function isEnabled(tool: Omit<Tool, "run">, settings: Settings): boolean {
  const name = toolName(tool);
  if (tool.intrinsic) return true;
  if (findPattern(settings.disabled_tools, name)) return false;
  if (tool.source !== "built-in") return true;
  if (settings.tools) return findPattern(settings.tools, name) !== undefined;
  // A CPython script can run any command.
  if (name === START && findPattern(settings.disabled_tools, "shell")) return false;
  return !tool.optional || (tool.optional === "for-planner" && (settings.provider ?? "offline") === "offline");
}

/**
 * A session with a `user` gets a built-in tool only if the setting `tools` names it. Script functions and the planner's
 * tools are the exceptions, since they work on nothing but the session.
 */
export function isWithheld(tool: Omit<Tool, "run">, { user, settings }: SessionContext): boolean {
  const reachesHost = tool.source === "built-in" && "run" in tool && tool.optional !== "for-planner";
  return user !== undefined && reachesHost && !findPattern(settings.tools ?? [], toolName(tool));
}

export function placeTool(tool: Omit<Tool, "run">, settings: Settings): Placement {
  const name = toolName(tool);
  if (tool.internal) return { direct: undefined, nested: false };
  if (tool.intrinsic || tool.unlisted) return { direct: undefined, nested: true };
  // The user's own scripts still run when the model's are off.
  if (!settings.scripts) return { direct: "scripts are off", nested: tool.exposure !== "direct" };
  const pattern = findPattern(settings.direct_tools, name);
  if (pattern) return { direct: `matches "${pattern}" in direct_tools`, nested: tool.exposure !== "direct" };
  if (findPattern(settings.nested_tools, name)) return { direct: undefined, nested: true };
  return {
    direct: tool.exposure === "nested" ? undefined : "the tool declares it",
    nested: tool.exposure !== "direct",
  };
}

/** The name by which the model calls a tool. Every provider accepts it, and adding another tool never changes it. */
export function directName(tool: Pick<ToolDeclaration, "path">): string {
  const joined = tool.path.join("__");
  const isPlain = /^[\w-]{1,64}$/.test(joined) && tool.path.every((part) => !part.includes("__"));
  return isPlain
    ? joined
    : `${joined.replace(/[^\w-]/g, "_").slice(0, 55)}_${hashOf(JSON.stringify(tool.path)).slice(0, 8)}`;
}
