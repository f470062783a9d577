import type { Directive } from "../../../core/ledger.ts";
import type { Language } from "../../../core/settings/scripts.ts";
import { oneLine } from "../../../core/text.ts";

/** Blank lines, a code fence and line comments of either language. */
const OPENING = /^(?:\s*(?:\/\/|#|\/\*|```).*)*/;
const DIRECTIVE = /^\s*(?:\/\/+|#+|\/\*+)\s*@(amend|repeat)\b(.*)$/im;

/** Reads the first line. It may follow other comments, since people and models often put a title first. */
export function directiveOf(source: string): Directive | undefined {
  const [, word, rest = ""] = DIRECTIVE.exec(OPENING.exec(source)?.[0] ?? "") ?? [];
  if (word?.toLowerCase() !== "amend") return word ? "repeat" : undefined;
  return /^[\s-]*force\b/i.test(oneLine(rest)) ? "force" : "amend";
}

export function firstLineFor(language: Language, words: string): string {
  const isForced = language === "cpython" && words === "amend";
  return `${language === "typescript" ? "//" : "#"} @${isForced ? "amend force" : words}`;
}

/** For a script that is kept as a job's, whose runs each start with an empty ledger. */
export function withoutDirective(source: string): string {
  // The match ends with the directive's line. A block comment may go on from there, so its opening stays.
  const blank = (line: string): string => (/^\s*\/\*/.test(line) ? line.replace(/@(amend|repeat)/i, "") : "");
  return directiveOf(source) ? withoutDirective(source.replace(DIRECTIVE, blank).replace(/^\r?\n/, "")) : source;
}
