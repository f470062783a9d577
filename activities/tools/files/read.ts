import { setImmediate as breathe } from "node:timers/promises";
import { z } from "zod";
import { isBinary, withoutMark } from "../../../core/host/files/encoding.ts";
import { builtIn, type Tool, ToolError } from "../../engine/tool.ts";
import { explaining, fileError } from "./errors.ts";
import { readThrough } from "./overlay.ts";
import { absolute, conductOn, locate, reads } from "./paths.ts";
import {
  binaryError,
  linesOf,
  MAX_FILE_BYTES,
  numbered,
  PIECE_BYTES,
  piecesOf,
  readPart,
  SIZE_LIMIT,
  textOf,
} from "./text.ts";

const input = z.strictObject({
  path: z.string(),
  start_line: z.int().min(1).optional(),
  end_line: z.int().min(1).optional(),
  encoding: z.literal("base64").optional(),
});

/** Cuts lines `first` to `last`, with their ends, from a text that arrives in pieces. */
class LineRange {
  text = "";
  private line = 1;
  private readonly first: number;
  private readonly last: number;

  constructor(first: number, last: number) {
    this.first = first;
    this.last = last;
  }

  /** Returns whether more is wanted. */
  add(piece: string): boolean {
    let position = 0;
    const skipTo = (line: number): number => {
      while (this.line < line && position < piece.length) {
        const end = piece.indexOf("\n", position);
        position = end < 0 ? piece.length : end + 1;
        if (end >= 0) this.line++;
      }
      return position;
    };
    this.text += piece.slice(skipTo(this.first), skipTo(this.last + 1));
    return this.line <= this.last;
  }
}

async function readRangeOfLargeFile(
  path: string,
  name: string,
  range: LineRange,
  signal: AbortSignal,
): Promise<string> {
  if (isBinary(readPart(path, 0, PIECE_BYTES))) throw binaryError(name);
  for (const piece of piecesOf(path, name)) {
    const wantsMore = range.add(piece);
    if (range.text.length > MAX_FILE_BYTES)
      throw fileError("EFBIG", name, `these lines pass ${SIZE_LIMIT}. Read fewer`);
    if (!wantsMore) break;
    await breathe(undefined, { signal });
  }
  return withoutMark(range.text);
}

export const readFile: Tool = builtIn({
  name: "read_file",
  description: "Read a file's exact text, or a range of lines (from 1, inclusive). Use base64 for bytes.",
  brief: { omit: ["encoding"] },
  input,
  output: z.string(),
  effects: ["read"],
  recovery: "repeat",
  inline: true,
  inspect: ({ path }, session) => ({ subjects: [reads(locate(path, session))] }),
  conduct: ({ path }, session) => conductOn(session, [path], "local-read"),
  summarize: ({ path }) => path,
  display(value, { start_line = 1, encoding }) {
    if (value === "") return start_line > 1 ? `(the file ends before line ${start_line})` : "(empty file)";
    return encoding ? String(value) : numbered(linesOf(String(value)), start_line);
  },
  run({ path, start_line, end_line, encoding }, call) {
    const ranged = start_line !== undefined || end_line !== undefined;
    if (ranged && encoding) throw new ToolError("Bytes have no lines. Leave out encoding or the range.", "EINVAL");
    const [first, last] = [start_line ?? 1, end_line ?? Infinity];
    if (last < first) throw new ToolError(`end_line ${last} is before start_line ${first}. Swap them.`, "EINVAL");

    const file = call.overlay ? locate(path, call) : absolute(path, call);
    const bytes = explaining(path, () => readThrough(call.overlay, file, path));
    if (!bytes) {
      if (ranged) return readRangeOfLargeFile(file, path, new LineRange(first, last), call.signal);
      throw fileError("EFBIG", path, `it is larger than ${SIZE_LIMIT}. Read it in parts, with start_line and end_line`);
    }
    if (encoding) return bytes.toString("base64");
    const text = textOf(bytes);
    if (text === undefined) throw binaryError(path);
    if (!ranged) return text;
    const range = new LineRange(first, last);
    range.add(text);
    return range.text;
  },
});
