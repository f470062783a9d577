import { UsageError } from "../errors.ts";
import type { Settings } from "../settings/index.ts";
import { compileGlob, fold, type Glob, type Places, throughLinks } from "./globs.ts";
import { malformedRule, parseRule, type Rule } from "./rule.ts";

export type Policy = Settings["policy"];

interface PolicyInput extends Places {
  /** PERDURE_HOME. */
  home: string;
  /** The session's scratch folder, which tools may use as they do the workspace, and change without asking. */
  scratch?: string;
  /** Other folders that tools may read. */
  readable?: readonly string[];
  policy: Policy;
  /** Rules that a person added by answering "always". */
  rules?: readonly string[];
  /** Files that the worker runs, such as manifests and extensions. Tools may read them but not change them. */
  codeFiles?: readonly string[];
}

/** A policy and its session, parsed once. */
export interface PolicyContext extends PolicyInput {
  allow: Rule[];
  ask: Rule[];
  deny: Rule[];
  always: Rule[];
  /** A pattern's globs: as written and through links. `folded` ones are for paths that went through `fold`. */
  globs(pattern: string): { exact: Glob[]; folded: Glob[] };
}

export function createPolicyContext(input: PolicyInput): PolicyContext {
  const compiled = new Map<string, ReturnType<PolicyContext["globs"]>>();
  const compile = (pattern: string): ReturnType<PolicyContext["globs"]> => {
    const written = compileGlob(pattern, input);
    const real = throughLinks(written, input);
    const both = real.join("/") === written.join("/") ? [written] : [written, real];
    // A link that a script could make in the workspace must not widen what a pattern allows.
    const fromWorkspace = !/^=?(\/|~|\.\.)/.test(pattern);
    const globs = { exact: fromWorkspace ? [written] : both, folded: both.map((glob) => glob.map(fold)) };
    compiled.set(pattern, globs);
    return globs;
  };
  return {
    ...input,
    allow: parseRules(input.policy.allow),
    ask: parseRules(input.policy.ask),
    deny: parseRules(input.policy.deny),
    always: parseRules(input.rules ?? []),
    globs: (pattern) => compiled.get(pattern) ?? compile(pattern),
  };
}

function parseRules(texts: readonly string[]): Rule[] {
  return texts.map((text): Rule => {
    const rule = parseRule(text);
    if (!rule) throw new UsageError(malformedRule(text));
    return rule;
  });
}
