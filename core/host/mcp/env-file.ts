import { UsageError } from "../../errors.ts";
import { readUserText } from "../files/text-file.ts";

const WHAT = "environment file";

/** A comment, an assignment (whose quoted value may span lines), or any other line. */
const ENTRY =
  /(?:#|;|\/\/).*|(?:export[^\S\n]+)?(?<name>[\w.-]+)[^\S\n]*(?:=|:(?=\s))(?:[^\S\n]*(?:"(?<double>(?:\\[^]|[^"\\])*)"|'(?<single>[^']*)')[^\S\n]*(?:#.*)?$|(?<bare>.*))|(?<other>\S.*)/gm;

/** Reads `NAME=value` lines. An error never quotes one, since it may hold a secret. */
export function readEnvFile(path: string): Record<string, string> {
  const text = readUserText(path, WHAT);
  const variables = new Map<string, string>();
  for (const { index, groups = {} } of text.matchAll(ENTRY)) {
    const { name, double, single, bare = "", other } = groups;
    if (other !== undefined || /^\s*["'“‘]/.test(bare)) {
      const line = text.slice(0, index).split("\n").length;
      throw new UsageError(
        `Cannot read the ${WHAT} ${path}, line ${line}. Write it as NAME=value, NAME="value" or NAME='value'.`,
      );
    }
    const unescaped = double?.replace(/\\([n"\\])/g, (_, mark: string) => (mark === "n" ? "\n" : mark));
    if (name) variables.set(name, unescaped ?? single ?? bare.replace(/\s#.*/, "").trim());
  }
  return Object.fromEntries(variables);
}
