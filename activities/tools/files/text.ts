import { isUtf8 } from "node:buffer";
import { closeSync, constants, fstatSync, openSync, readFileSync, readSync, type Stats } from "node:fs";
import { detectUtf16, isMostlyUtf8, type TextEncoding } from "../../../core/encoding.ts";
import { fileError } from "./errors.ts";

export const MAX_FILE_BYTES: number = 32 * 1024 * 1024;
export const SIZE_LIMIT = "the limit of 32 MB";
export const SNIFF_BYTES = 8192;

export function requireRegular(stats: Pick<Stats, "isFile" | "isDirectory">, name: string): void {
  if (stats.isDirectory()) throw fileError("EISDIR", name);
  if (!stats.isFile()) throw fileError("EINVAL", name, "it is a FIFO, socket or device. Name a regular file");
}

/** The whole of a regular file, or undefined if it is over the limit. Opening never waits, even for a FIFO. */
export function readBytes(path: string, name: string): Buffer | undefined {
  const file = openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);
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

/** Undefined for binary data. UTF-8 with a few stray bytes is still UTF-8. */
export function encodingOf(bytes: Buffer): TextEncoding | undefined {
  const hasZero = bytes.subarray(0, SNIFF_BYTES).includes(0);
  if (!hasZero && isUtf8(bytes)) return "utf-8";
  const utf16 = detectUtf16(bytes);
  if (utf16 || hasZero) return utf16;
  return isMostlyUtf8(bytes) ? "utf-8" : "latin1";
}

/** Every character, a byte order mark included. */
export function decode(bytes: Buffer, encoding: TextEncoding): string {
  if (encoding !== "utf-16be") return bytes.toString(encoding);
  return Buffer.from(bytes.subarray(0, bytes.length & ~1))
    .swap16()
    .toString("utf-16le");
}

export function encode(text: string, encoding: TextEncoding): Buffer {
  return encoding === "utf-16be" ? Buffer.from(text, "utf-16le").swap16() : Buffer.from(text, encoding);
}

export function withoutMark(text: string): string {
  return text.startsWith("\ufeff") ? text.slice(1) : text;
}

/** A file's text, or undefined if it is binary. UTF-8 keeps its mark, so that writing the text back changes nothing. */
export function textOf(bytes: Buffer): string | undefined {
  const encoding = encodingOf(bytes);
  if (!encoding) return undefined;
  const text = decode(bytes, encoding);
  return encoding === "utf-8" ? text : withoutMark(text);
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

export function requireEncodable(text: string, encoding: TextEncoding, name: string): void {
  const alien = encoding === "latin1" ? /[\u0100-\u{10ffff}]/u.exec(text)?.[0] : undefined;
  if (alien) {
    throw fileError(
      "EILSEQ",
      name,
      `it is Latin-1, which has no "${alien}". Leave that out, or rewrite the whole file`,
    );
  }
}
