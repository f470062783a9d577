// The one place where bytes become text. Node's own TextDecoder is no use here: some releases read Windows-1252 as
// Latin-1, which turns € and curly quotes into control characters.
import { isUtf8 } from "node:buffer";
import iconv from "iconv-lite";

export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be" | "windows-1252";

/** The byte order mark, as a character. */
export const MARK = "\ufeff";

const SNIFFED_BYTES = 8192;

/** The encoding that a byte order mark at the start names. */
export function markedEncoding([first, second, third]: Uint8Array): TextEncoding | undefined {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  if (first === 0xfe && second === 0xff) return "utf-16be";
  return first === 0xef && second === 0xbb && third === 0xbf ? "utf-8" : undefined;
}

/** Windows-1252 has a character for every byte, so text that is read and written in it loses none. */
export function encodingOf(bytes: Uint8Array): TextEncoding {
  return markedEncoding(bytes) ?? (isUtf8(bytes) ? "utf-8" : "windows-1252");
}

/** A text's first bytes, less any character that the cut has split. Half of one would make UTF-8 look invalid. */
export function upToLastAscii(start: Buffer): Buffer {
  return start.subarray(0, start.findLastIndex((byte) => byte < 0x80) + 1);
}

/** Of all text, only UTF-16 has zero bytes. */
export function isBinary(bytes: Uint8Array): boolean {
  return bytes.subarray(0, SNIFFED_BYTES).includes(0) && !markedEncoding(bytes)?.startsWith("utf-16");
}

/** Every character, the mark included. `encoding` may be any label that the web knows. */
export function decode(bytes: Uint8Array, encoding: string = encodingOf(bytes)): string {
  return iconv.decode(bytes, encoding, { stripBOM: false });
}

export function encode(text: string, encoding: TextEncoding): Buffer {
  return iconv.encode(text, encoding);
}

export function withoutMark(text: string): string {
  return text.startsWith(MARK) ? text.slice(1) : text;
}

/** Text as people save it, with no mark and with LF line ends. */
export function decodeUserText(bytes: Uint8Array): string {
  return withoutMark(decode(bytes)).replace(/\r\n?/g, "\n");
}
