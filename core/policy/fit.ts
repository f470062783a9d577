// A rule's pattern is matched against the commands, paths or hosts that a call names. A tool that names none of these,
// such as a custom or MCP tool, can fit no pattern, so a rule that looks like a guard would guard nothing.
import type { Policy } from "./context.ts";
import { formatRule, parseRule, type Rule, rulesFor } from "./rule.ts";

const LISTS = ["deny", "ask", "allow"] as const;

/** A tool, and whether its calls name commands, paths or hosts. */
export interface RuledTool {
  name: string;
  hasSubjects: boolean;
}

export interface ListedRule extends Rule {
  list: (typeof LISTS)[number];
  pattern: string;
}

/** Built-in tools that are known to take patterns, so that a client need not ask a worker about the usual rules. */
const USUAL_TOOLS: RuledTool[] =
  "shell web_fetch github_api sql read_file write_file edit_file grep glob stat list_directory mkdir move remove"
    .split(" ")
    .map((name) => ({ name, hasSubjects: true }));

/** Patterns that were plainly meant for a query or a request line, where the tool names files or hosts. */
const MISREADINGS: Record<string, RegExp> = {
  sql: /^\W*(select|insert|update|delete|drop|alter|create|replace|attach|pragma)(\s|\*+$|$)/i,
  web_fetch: /\s|^\*?\//,
  github_api: /\s|^\*?\//,
};

function rulesWithPatterns(policy: Policy): ListedRule[] {
  return LISTS.flatMap((list) =>
    policy[list].flatMap((text) => {
      const rule = parseRule(text);
      return rule?.pattern === undefined ? [] : [{ ...rule, pattern: rule.pattern, list }];
    }),
  );
}

function isAbout(rule: Rule, { name }: RuledTool): boolean {
  return rulesFor([rule], name).length > 0;
}

function canFit(rule: ListedRule, tools: RuledTool[]): boolean {
  return tools.some((tool) => tool.hasSubjects && isAbout(rule, tool) && !MISREADINGS[tool.name]?.test(rule.pattern));
}

/** The rules that are about some of `tools`, but can fit no call of theirs. */
export function unfitRules(policy: Policy, tools: RuledTool[]): ListedRule[] {
  return rulesWithPatterns(policy).filter((rule) => tools.some((tool) => isAbout(rule, tool)) && !canFit(rule, tools));
}

/** The rules that can be judged only by a worker, which knows the session's tools. */
export function doubtfulRules(policy: Policy): ListedRule[] {
  return rulesWithPatterns(policy).filter((rule) => !canFit(rule, USUAL_TOOLS));
}

/** Errs on the safe side: a deny or ask rule that can never fit holds for every call of its tool. */
export function widen(policy: Policy, unfit: ListedRule[]): Policy {
  const widened = (list: "deny" | "ask"): string[] => [
    ...policy[list],
    ...unfit.filter((rule) => rule.list === list).map(({ tool }) => formatRule(tool)),
  ];
  return { ...policy, deny: widened("deny"), ask: widened("ask") };
}

export function whyUnfit({ text, list, tool }: ListedRule): string {
  return `The rule ${text} in policy.${list} can never fit: a pattern is matched against a call's command, path or host, not against other arguments. Write ${tool} alone, or check the arguments in an extension's before_tool hook.`;
}

export function warningOf(rule: ListedRule): string {
  const effect = {
    deny: `denies every call of ${rule.tool}`,
    ask: `asks for every call of ${rule.tool}`,
    allow: "allows nothing",
  };
  return `${whyUnfit(rule)} In this session it ${effect[rule.list]}.`;
}
