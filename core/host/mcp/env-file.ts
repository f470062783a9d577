import { parse } from "dotenv";
import { UsageError } from "../../errors.ts";
import { readUserText } from "../files/text-file.ts";

const WHAT = "environment file";
const COMMENT = /^\s*(#|;|\/\/|$)/;

/** Whether dotenv passed over the line, kept a stray quote or a backslash of its value, or cut that at a #. */
function isMisread(line: string, variables: Record<string, string>): boolean {
  const value = variables[Object.keys(parse(line))[0] ?? ""];
  const written = line.replace(/^[^=:]*[=:]/, "");
  const keptItsQuote = /^["'“‘]/.test(value ?? "") && written.trimStart()[0] === value?.[0];
  return value === undefined || keptItsQuote || /^\s*".*\\["\\r]|^(?!\s*["'`])([^#]*[^\s#])?#/.test(written);
}

/** Reads `NAME=value` lines. An error never quotes one, since it may hold a secret. */
export function readEnvFile(path: string): Record<string, string> {
  const text = readUserText(path, WHAT);
  const variables = parse(text);
  const values = Object.values(variables).filter((value) => value.includes("\n"));
  const continuesValue = (line: string): boolean =>
    values.some((value) => value.includes(`\n${line.replace(/["'`]\s*(#.*)?$/, "")}`));
  const bad = text
    .split("\n")
    .findIndex((line) => !COMMENT.test(line) && !continuesValue(line) && isMisread(line, variables));
  if (bad < 0) return variables;
  throw new UsageError(
    `Cannot read the ${WHAT} ${path}, line ${bad + 1}. Write it as NAME=value, or as NAME='value' if it holds #, " or \\.`,
  );
}
