import { matchesWildcard } from "../text.ts";
import { withoutCommitMessage } from "./commit-message.ts";
import { parseCommand, type SimpleCommand } from "./shell.ts";

const names = (list: string): Set<string> => new Set(list.split(" "));

/** Programs and keywords that run the words after them. */
const WRAPPERS = names(
  "sudo doas env command builtin exec nohup nice time timeout stdbuf xargs watch npx if then elif else while until do ! {",
);
const SHELLS = names("sh bash dash zsh ksh");
/** Programs whose first argument says what they do. */
const WITH_SUBCOMMANDS = names("git npm pnpm yarn bun npx cargo go docker kubectl gh make pip uv poetry dotnet mvn");
/** Programs that one approval may cover whatever their arguments. */
const ROUTINE = names("ls cat head tail wc echo pwd cd grep diff mkdir touch sleep true date pytest jest tsc");
const PLAIN_WORD = /^\w[\w:.-]*$/;
const MAX_WRAPPER_WORDS = 12;
const MAX_SHELL_DEPTH = 3;

/** A trailing ` *` also stands for no arguments, and a leading `=` makes the rest literal. */
function fits(pattern: string, text: string): boolean {
  if (pattern.startsWith("=")) return text === pattern.slice(1);
  return matchesWildcard(pattern, text) || (pattern.endsWith(" *") && matchesWildcard(pattern.slice(0, -2), text));
}

function spell({ words }: SimpleCommand): string {
  return words.map((word) => (/^\S+$/.test(word) ? word : JSON.stringify(word))).join(" ");
}

/** The patterns that, added to `allowed`, would cover every part of the command. */
export function missingPatterns(command: string, allowed: readonly string[]): string[] {
  if (allowed.includes(`=${command}`)) return [];
  const { parts, opaque } = parseCommand(withoutCommitMessage(command));
  if (opaque || parts.length === 0) {
    return allowed.includes(command.trim()) && !command.includes("*") ? [] : [`=${command}`];
  }
  const isCovered = (part: SimpleCommand): boolean =>
    allowed.some((pattern) => fits(pattern, part.source) || fits(pattern, spell(part)));
  return parts.filter((part) => !isCovered(part)).map(patternLike);
}

function patternLike({ words, source }: SimpleCommand): string {
  const [program = "", subcommand] = words;
  if (ROUTINE.has(program)) return `${program} *`;
  const commit = program === "git" ? words.indexOf("commit") : -1;
  const isPlain = (word: string): boolean => /^[^*\s]+$/.test(word);
  // Options can come before the subcommand, as in `git -C app commit`.
  if (commit > 1 && /^-[cC]$/.test(words[commit - 2] ?? "") && words.slice(0, commit).every(isPlain))
    return `${words.slice(0, commit + 1).join(" ")} *`;
  const prefix = words.slice(0, subcommand === "run" || subcommand === "exec" ? 3 : 2);
  const saysWhatItDoes =
    WITH_SUBCOMMANDS.has(program) &&
    !["run", "exec", program].includes(prefix.at(-1) ?? program) &&
    prefix.every((word) => PLAIN_WORD.test(word));
  return saysWhatItDoes ? `${prefix.join(" ")} *` : `=${source}`;
}

/** Every reading of the command that a deny or ask rule should see, in lower case: `sudo /bin/rm x` also as `rm x`. */
export function readingsOf(command: string, depth = 0): string[] {
  const readings = [command.trim()];
  for (const { words, source } of parseCommand(command).parts) {
    readings.push(source, words.join(" "));
    let wrapped = false;
    for (const [index, word] of words.slice(0, MAX_WRAPPER_WORDS).entries()) {
      if (/^\w+=/.test(word)) continue;
      const program = word.slice(word.lastIndexOf("/") + 1);
      const rest = words.slice(index + 1);
      readings.push([program, ...rest].join(" "));
      const script = depth < MAX_SHELL_DEPTH ? scriptOf(program, rest) : undefined;
      if (script !== undefined) {
        for (const reading of readingsOf(script, depth + 1)) readings.push(reading);
        break;
      }
      wrapped ||= WRAPPERS.has(program);
      if (!wrapped) break;
    }
  }
  return readings.map((reading) => reading.toLowerCase());
}

function scriptOf(program: string, args: string[]): string | undefined {
  if (program === "eval") return args.join(" ");
  const flag = SHELLS.has(program) ? args.findIndex((arg) => /^-[a-z]+$/.test(arg) && arg.includes("c")) : -1;
  return flag < 0 ? undefined : args[flag + 1];
}

/** Whether some reading starts with the pattern, in whole words: `git push` is in `git push --force`. */
export function mentions(pattern: string, readings: readonly string[]): boolean {
  const lower = pattern.toLowerCase();
  const prefix = lower.startsWith("=") ? lower : `${lower.replace(/\s+/g, " ")} *`;
  return readings.some((reading) => fits(prefix, reading) || fits(lower, reading));
}
