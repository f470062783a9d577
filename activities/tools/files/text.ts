import { closeSync, constants, fstatSync, openSync, readFileSync, readSync, type Stats } from "node:fs";
import {
  decode,
  encode,
  encodingOf,
  isBinary,
  markedEncoding,
  withoutMark,
} from "../../../core/host/files/encoding.ts";
import { fileError } from "./errors.ts";

export const MAX_FILE_BYTES: number = 32 * 1024 * 1024;
export const SIZE_LIMIT = "the limit of 32 MB";
export const PIECE_BYTES: number = 1024 * 1024;

export function requireRegular(stats: Pick<Stats, "isFile" | "isDirectory">, name: string): void {
  if (stats.isDirectory()) throw fileError("EISDIR", name);
  if (!stats.isFile()) throw fileError("EINVAL", name, "it is a FIFO, socket or device. Name a regular file");
}

/** Opening never waits, even for a FIFO. */
function openToRead(path: string): number {
  return openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
}

/** The whole of a regular file, or undefined if it is over the limit. */
export function readBytes(path: string, name: string): Buffer | undefined {
  const file = openToRead(path);
  try {
    const stats = fstatSync(file);
    requireRegular(stats, name);
    if (stats.size > MAX_FILE_BYTES) return undefined;
    const bytes = Buffer.allocUnsafe(stats.size + 1);
    // One read is enough when the size was right; the spare byte shows when it was not.
    return readSync(file, bytes, 0, bytes.length, 0) === stats.size ? bytes.subarray(0, -1) : readFileSync(file);
  } finally {
    closeSync(file);
  }
}

export function readPart(path: string, position: number, length: number): Buffer {
  const file = openToRead(path);
  try {
    const bytes = Buffer.allocUnsafe(length);
    return bytes.subarray(0, readSync(file, bytes, 0, length, position));
  } finally {
    closeSync(file);
  }
}

/** The text of a file that is too large to read whole, in pieces that end where a line does. */
export function* piecesOf(path: string, name: string): Generator<string> {
  const marked = markedEncoding(readPart(path, 0, 3));
  const lineEnd = encode("\n", marked ?? "utf-8");
  for (let position = 0, length = PIECE_BYTES; ;) {
    const bytes = readPart(path, position, length);
    const isLast = bytes.length < length;
    let at = bytes.lastIndexOf(lineEnd);
    // In UTF-16, the halves of two neighbouring characters can look like a line end.
    while (at > 0 && at % lineEnd.length !== 0) at = bytes.lastIndexOf(lineEnd, at - 1);
    if (at < 0 && !isLast) {
      if (length > MAX_FILE_BYTES) throw fileError("EFBIG", name, `a line passes ${SIZE_LIMIT}. Use a command`);
      length *= 2;
      continue;
    }
    const piece = isLast ? bytes : bytes.subarray(0, at + lineEnd.length);
    yield decode(piece, marked);
    if (isLast) return;
    position += piece.length;
  }
}

/** A file's text, or undefined if it is binary. Only UTF-8 shows its mark, as it does in Node and Python. */
export function textOf(bytes: Buffer): string | undefined {
  if (isBinary(bytes)) return undefined;
  const encoding = encodingOf(bytes);
  return encoding === "utf-8" ? bytes.toString() : withoutMark(decode(bytes, encoding));
}

/** Lines without their ends. */
export function linesOf(text: string): string[] {
  const lines = withoutMark(text).split(/\r?\n/);
  if (lines.at(-1) === "") lines.pop();
  return lines;
}

export function numbered(lines: string[], first: number): string {
  return lines.map((line, index) => `${first + index}\t${line}`).join("\n");
}

export function binaryError(name: string): Error {
  return fileError("EILSEQ", name, 'it is binary, not text. Read and write it with encoding: "base64"');
}
