import { readFileSync, statSync } from "node:fs";
import { codeOf, messageOf, UsageError } from "../errors.ts";

const MEGABYTE = 1024 * 1024;

export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be" | "latin1";

/** Tells the encoding by its byte order mark, or by the zero bytes that UTF-16 puts beside ASCII. */
export function detectUtf16(bytes: Uint8Array): "utf-16le" | "utf-16be" | undefined {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  if (bytes[0] === 0xfe && bytes[1] === 0xff) return "utf-16be";
  if (bytes.length < 4 || bytes.length % 2 !== 0) return undefined;
  const isAsciiText = (byte: number | undefined = 0): boolean =>
    (byte >= 0x20 && byte < 0x7f) || (byte >= 9 && byte <= 13);
  const pairs = Math.min(bytes.length / 2, 256);
  let little = 0;
  let big = 0;
  for (let index = 0; index < pairs * 2; index += 2) {
    if (bytes[index] === 0 && bytes[index + 1] === 0) return undefined;
    if (bytes[index + 1] === 0 && isAsciiText(bytes[index])) little++;
    if (bytes[index] === 0 && isAsciiText(bytes[index + 1])) big++;
  }
  if (little > pairs * 0.6) return "utf-16le";
  return big > pairs * 0.6 ? "utf-16be" : undefined;
}

/** Text as people save it (UTF-8, UTF-16 or Windows-1252; any line ends), with no byte order mark and LF line ends. */
export function decodeUserText(bytes: Uint8Array): string {
  const decode = (): string => {
    const utf16 = detectUtf16(bytes);
    if (utf16) return new TextDecoder(utf16).decode(bytes);
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      return new TextDecoder("windows-1252").decode(bytes);
    }
  };
  return decode().replace(/\r\n?/g, "\n");
}

/** Reads a file that a user names. `what` says what it is for, in errors: "script", "configuration file". */
export function readUserText(path: string, what: string, maxMegabytes = 16): string {
  const refuse = (reason: string): UsageError => new UsageError(`Cannot read the ${what} ${path}: ${reason}.`);
  let bytes: Buffer;
  try {
    const stats = statSync(path);
    if (stats.isDirectory()) throw refuse("it is a folder. Name a file");
    if (stats.size > maxMegabytes * MEGABYTE) throw refuse(`it is larger than the limit of ${maxMegabytes} MB`);
    bytes = readFileSync(path);
  } catch (error) {
    if (error instanceof UsageError) throw error;
    throw refuse(codeOf(error) === "ENOENT" ? "there is no such file. Check the path" : messageOf(error));
  }
  return decodeUserText(bytes);
}
