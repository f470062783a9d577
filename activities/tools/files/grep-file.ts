import { closeSync, constants, openSync, readSync } from "node:fs";
import { messageOf } from "../../../core/errors.ts";
import { wellFormed } from "../../../core/text.ts";
import { ToolError } from "../../engine/tool.ts";
import { fileError } from "./errors.ts";
import { encodingOf, linesOf, MAX_FILE_BYTES, readBytes, SIZE_LIMIT, textOf } from "./text.ts";

export type Pattern = { pattern: string; ignore_case?: boolean | undefined; literal?: boolean | undefined };

/** Where a line's first match starts, or -1. */
type Finder = (line: string) => number;

const MAX_LINE_CHARACTERS = 1000;

/** The `linear` engine never backtracks, but is slower and lacks lookarounds and backreferences. */
export async function compileFinder({ pattern, ignore_case, literal }: Pattern, linear: boolean): Promise<Finder> {
  const source = literal ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&") : pattern.replace(/^\(\?i\)/, "");
  const anyCase = ignore_case || (!literal && source !== pattern);
  if (linear) {
    const { RE2JS } = await import("re2js");
    const compiled = RE2JS.compile(RE2JS.translateRegExp(source), anyCase ? RE2JS.CASE_INSENSITIVE : 0);
    return (line) => {
      const matcher = compiled.matcher(line);
      return matcher.find() ? matcher.start() : -1;
    };
  }
  let problem: unknown;
  // Unicode mode knows \p{…}, but refuses needless escapes such as \" that people often write.
  for (const flags of ["u", ""]) {
    try {
      const regex = new RegExp(source, anyCase ? `${flags}i` : flags);
      return (line) => line.search(regex);
    } catch (error) {
      problem = error;
    }
  }
  throw new ToolError(`${messageOf(problem)}. Fix the pattern, or pass literal: true.`, "EINVAL");
}

export function excerpt(line: string, matchStart: number): string {
  if (line.length <= MAX_LINE_CHARACTERS) return line;
  const start = Math.max(0, matchStart - 200);
  const end = start + MAX_LINE_CHARACTERS;
  return wellFormed(`${start > 0 ? "…" : ""}${line.slice(start, end)}${end < line.length ? "…" : ""}`);
}

function* linesOfLargeFile(path: string, name: string): Generator<string> {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const chunk = Buffer.allocUnsafe(1024 * 1024);
    let size = readSync(file, chunk);
    const encoding = encodingOf(chunk.subarray(0, size));
    if (!encoding) return;
    const decoder = new TextDecoder(encoding);
    let partial = "";
    for (; size > 0; size = readSync(file, chunk)) {
      const lines = decoder.decode(chunk.subarray(0, size), { stream: true }).split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      if (partial.length > MAX_FILE_BYTES)
        throw fileError("EFBIG", name, `a line passes ${SIZE_LIMIT}. Leave it out with glob`);
      for (const line of lines) yield line.endsWith("\r") ? line.slice(0, -1) : line;
    }
    if (partial) yield partial;
  } finally {
    closeSync(file);
  }
}

/** A binary file has none. */
export function linesOfFile(path: string, name: string): Iterable<string> {
  const bytes = readBytes(path, name);
  return bytes ? linesOf(textOf(bytes) ?? "") : linesOfLargeFile(path, name);
}
