import { matchesWildcard } from "../text.ts";

/** `tool` or `tool(pattern)`. Each call's subjects decide whether the pattern is about commands, paths or hosts. */
export interface Rule {
  text: string;
  /** In lower case. */
  tool: string;
  /** Without it, the rule is about every call of the tool. */
  pattern: string | undefined;
}

const RULE = /^([\p{L}\p{N}_.*@/-]+)\s*(?:\((.+)\))?$/su;

/** Undefined if the text is malformed. */
export function parseRule(text: string): Rule | undefined {
  const [, tool, inside] = RULE.exec(text.trim()) ?? [];
  const pattern = inside?.startsWith("=") ? inside : inside?.trim();
  if (tool === undefined || pattern === "") return undefined;
  return { text, tool: tool.toLowerCase(), pattern: pattern === "*" ? undefined : pattern };
}

export function formatRule(tool: string, pattern?: string): string {
  const name = tool.replace(/[^\p{L}\p{N}_.@/-]/gu, "*");
  return pattern === undefined ? name : `${name}(${pattern})`;
}

/** The rules about a tool or about a group that holds it: `mcp.github` is about `mcp.github.create_issue`. */
export function rulesFor(rules: readonly Rule[], name: string): Rule[] {
  const lower = name.toLowerCase();
  return rules.filter(({ tool }) => matchesWildcard(tool, lower) || lower.startsWith(`${tool}.`));
}

/**
 * Like `rulesFor`, for deny and ask rules. Paths kept from `read_file` are kept from all that shows what files hold. A rule
 * about every command holds for a CPython script too, which can run any.
 */
export function restrictionsFor(rules: readonly Rule[], name: string): Rule[] {
  const own = rulesFor(rules, name);
  if (name === "cpython")
    return [...new Set([...own, ...rulesFor(rules, "shell").filter(({ pattern }) => pattern === undefined)])];
  if (name !== "grep" && name !== "view_image") return own;
  return [...new Set([...own, ...rulesFor(rules, "read_file").filter(({ pattern }) => pattern !== undefined)])];
}

export function malformedRule(text: unknown): string {
  return `${JSON.stringify(text)} is not a rule. Write tool or tool(pattern), such as shell(npm test*)`;
}
