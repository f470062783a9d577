import { extname } from "node:path";
import type { ParseError } from "jsonc-parser";
import { messageOf, UsageError } from "../errors.ts";
import { readUserText } from "./text-file.ts";

/** Reads JSON (comments and trailing commas allowed) or, by its extension, YAML. An empty file gives undefined. */
export async function readDataFile(path: string, what: string): Promise<unknown> {
  const text = readUserText(path, what);
  try {
    return /^\.ya?ml$/i.test(extname(path)) ? (await import("yaml")).parse(text) : await parseLenientJson(text);
  } catch (error) {
    const reason = error instanceof RangeError ? "it is nested too deeply" : messageOf(error).split("\n")[0];
    throw new UsageError(`Cannot read the ${what} ${path}: ${reason?.replace(/:$/, "")}. Correct it and try again.`);
  }
}

export async function parseLenientJson(source: string): Promise<unknown> {
  const { parse, printParseErrorCode } = await import("jsonc-parser");
  // No JSON string spans lines, so a line that starts with # can only be a comment.
  const text = source.replace(/^([ \t]*)#/gm, "$1//");
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true, allowEmptyContent: true });
  if (!errors[0]) return value;
  const before = text.slice(0, errors[0].offset).split("\n");
  const problem = printParseErrorCode(errors[0].error).replace(/\B[A-Z]/g, " $&");
  throw new SyntaxError(
    `${problem.toLowerCase()} at line ${before.length}, column ${(before.at(-1)?.length ?? 0) + 1}`,
  );
}
