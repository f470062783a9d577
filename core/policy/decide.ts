import type { Effect, Subject } from "../tools.ts";
import { mentions, missingPatterns, readingsOf } from "./commands.ts";
import type { PolicyContext } from "./context.ts";
import { isInside, namesOf } from "./globs.ts";
import { matchesHost } from "./hosts.ts";
import { grantsPath, missingForSensitive, pathDenial, restrictsPartOf, restrictsPath } from "./paths.ts";
import { formatRule, restrictionsFor, type Rule, rulesFor } from "./rule.ts";

export interface PolicyCall {
  name: string;
  effects: Effect[];
  subjects: Subject[];
  /** The tool's own word on this call. No rule waives a true, and a false yields only to ask and deny rules. */
  needsApproval?: boolean;
}

export type Decision =
  | { verdict: "allow" }
  | { verdict: "deny"; reason: string }
  /** `rules` is what answering "always" adds. `serverRule` would answer for the tool's whole MCP server or API. */
  | { verdict: "ask"; rules: string[]; serverRule?: string };

const TWINS = new Map([
  ["edit_file", "write_file"],
  ["write_file", "edit_file"],
]);
const NEVER_ASK = new Set(["store", "load", "stored", "sleep"]);

/** Judges one call. Nothing overrides a denial; an ask rule overrides an allow rule; "always" answers an ask. */
export function decide(call: PolicyCall, context: PolicyContext): Decision {
  const reason = denial(call, context);
  if (reason !== undefined) return { verdict: "deny", reason };
  if (call.needsApproval) return { verdict: "ask", rules: [] };
  const rules = NEVER_ASK.has(call.name)
    ? []
    : [...missingRules(call, context), ...rulesForSensitiveReads(call, context)];
  if (rules.length === 0) return { verdict: "allow" };
  const [, server] = /^((?:mcp|api)\.[^.]+)\../.exec(call.name) ?? [];
  const isOrdinary = restricting("ask", call, context).length === 0;
  const twins = isOrdinary ? rules.flatMap((rule) => twinRule(rule, call, context) ?? []) : [];
  return {
    verdict: "ask",
    rules: [...new Set([...rules, ...twins])],
    ...(server && isOrdinary && { serverRule: formatRule(server) }),
  };
}

/** Whoever lets a session edit files means writing them too, and the reverse, unless an ask rule keeps the two apart. */
function twinRule(rule: string, { name }: PolicyCall, context: PolicyContext): string | undefined {
  const twin = TWINS.get(name);
  if (!twin || !rule.endsWith("/**)") || rulesFor(context.ask, twin).length > 0) return undefined;
  return twin + rule.slice(name.length);
}

function denial(call: PolicyCall, context: PolicyContext): string | undefined {
  const { read_only, denied_commands } = context.policy;
  const changes = call.effects.includes("write") || call.effects.includes("execute");
  if (read_only && changes && !NEVER_ASK.has(call.name))
    return "The session is read-only, and this call could change something.";
  for (const subject of call.subjects) {
    if (subject.kind === "path") {
      const reason = pathDenial(subject.path, subject.access, context);
      if (reason !== undefined) return reason;
    } else if (subject.kind === "command" && denied_commands.length > 0) {
      const readings = readingsOf(subject.command);
      const denied = denied_commands.find((pattern) => mentions(pattern, readings));
      if (denied) return `The command is refused by ${JSON.stringify(denied)} in policy.denied_commands.`;
    }
  }
  const [rule] = restricting("deny", call, context);
  return rule && `The call is refused by the rule ${rule.text} in policy.deny.`;
}

/** Rules about a call that runs a command are about the command, not about the folder that it runs in. */
function ruledSubjects({ subjects }: PolicyCall): Subject[] {
  return subjects.some(({ kind }) => kind === "command") ? subjects.filter(({ kind }) => kind === "command") : subjects;
}

/** The deny or ask rules that fit any part of the call. */
function restricting(list: "deny" | "ask", call: PolicyCall, context: PolicyContext): Rule[] {
  const relevant = restrictionsFor(context[list], call.name);
  if (relevant.length === 0) return relevant;
  const tests = ruledSubjects(call).map((subject): ((pattern: string) => boolean) => {
    if (subject.kind === "host") return (pattern) => matchesHost(pattern, subject.host);
    // A search of a folder skips denied files as it meets them. It cannot stop to ask, so it asks up front if it might need to.
    if (subject.kind === "path" && subject.deep && list === "ask")
      return (pattern) => restrictsPartOf(pattern, subject.path, context);
    if (subject.kind === "path") return (pattern) => restrictsPath(pattern, subject.path, subject.access, context);
    const readings = readingsOf(subject.command);
    return (pattern) => mentions(pattern, readings);
  });
  return relevant.filter(({ pattern }) => pattern === undefined || tests.some((fits) => fits(pattern)));
}

function rulesForSensitiveReads(call: PolicyCall, context: PolicyContext): string[] {
  return ruledSubjects(call).flatMap((subject) => {
    const readsFile = subject.kind === "path" && subject.access === "read" && !subject.deep;
    const pattern = readsFile ? missingForSensitive(call.name, subject.path, context) : undefined;
    return pattern === undefined ? [] : [formatRule(call.name, pattern)];
  });
}

function missingRules(call: PolicyCall, context: PolicyContext): string[] {
  const asking = restricting("ask", call, context);
  const onlyReads = call.effects.every((effect) => effect === "read");
  if ((onlyReads || call.needsApproval === false) && asking.length === 0) return [];

  // Only the same pattern answers an ask rule, so that "always" for the workspace leaves `write_file(prod/**)` asking.
  // Nor does "always" for a whole server answer an ask rule about one of its tools.
  const own = formatRule(call.name).toLowerCase();
  const always = rulesFor(context.always, call.name)
    .filter(({ tool }) => asking.length === 0 || tool === own)
    .map(({ pattern }) => pattern);
  const unanswered = asking.flatMap(({ pattern }) =>
    pattern === undefined || always.includes(pattern) ? [] : [pattern],
  );
  const asksForAll = asking.some(({ pattern }) => pattern === undefined);
  const configured = asksForAll ? [] : rulesFor(context.allow, call.name).map(({ pattern }) => pattern);
  const granted = [...always, ...configured, ...unanswered];
  const rules = unanswered.map((pattern) => formatRule(call.name, pattern));
  if (granted.includes(undefined) || (onlyReads && !asksForAll)) return rules;

  const patterns = granted.filter((pattern) => pattern !== undefined);
  const subjects = ruledSubjects(call);
  const acting = subjects.filter((subject) => subject.kind !== "path" || subject.access === "write");
  if (subjects.length === 0) return [formatRule(call.name)];
  for (const subject of acting.length === 0 || asksForAll ? subjects : acting) {
    if (isContained(subject, context) && !asksForAll) continue;
    for (const pattern of patternsToGrant(subject, patterns, context)) rules.push(formatRule(call.name, pattern));
  }
  return rules;
}

/** Whether an effect on it stays within the session. */
function isContained(subject: Subject, { scratch }: PolicyContext): boolean {
  if (subject.kind === "path") return subject.access === "write" && !!scratch && isInside(subject.path, scratch);
  return subject.kind === "command" ? subject.sandboxed : subject.own === true;
}

function patternsToGrant(subject: Subject, granted: string[], context: PolicyContext): string[] {
  if (subject.kind === "command") return missingPatterns(subject.command, granted);
  if (subject.kind === "host")
    return granted.some((pattern) => matchesHost(pattern, subject.host)) ? [] : [subject.host];
  if (granted.some((pattern) => grantsPath(pattern, subject.path, context))) return [];
  const names = namesOf(subject.path);
  if (isInside(`/${names.join("/")}`, context.workspace)) return ["./**"];
  return [["", ...names.slice(0, -1), "**"].join("/")];
}
