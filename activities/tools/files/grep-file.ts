import { messageOf } from "../../../core/errors.ts";
import { decode, isBinary } from "../../../core/host/files/encoding.ts";
import { headOf, tailOf } from "../../../core/text.ts";
import { type Overlay, ToolError } from "../../engine/tool.ts";
import { readThrough } from "./overlay.ts";
import { linesOf, PIECE_BYTES, piecesOf, readPart } from "./text.ts";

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
  const rest = tailOf(line, line.length - Math.max(0, matchStart - 200));
  const shown = headOf(rest, MAX_LINE_CHARACTERS);
  return `${rest.length < line.length ? "…" : ""}${shown}${shown.length < rest.length ? "…" : ""}`;
}

function* linesOfLargeFile(path: string, name: string): Generator<string> {
  for (const piece of piecesOf(path, name)) yield* linesOf(piece);
}

/** A binary file has none, unless the caller named it: a log can hold zero bytes after a crash or a rotation. */
export function linesOfFile(path: string, name: string, isNamed: boolean, overlay?: Overlay): Iterable<string> {
  const bytes = readThrough(overlay, path, name);
  if (!isNamed && isBinary(bytes ?? readPart(path, 0, PIECE_BYTES))) return [];
  return bytes ? linesOf(decode(bytes)) : linesOfLargeFile(path, name);
}
