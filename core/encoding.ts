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

/** Unless the bytes are `whole`, a character that is cut in two at their end is left out. */
export function decodeAs(label: string | undefined, bytes: Uint8Array, whole = true): string {
  const decoder = new TextDecoder(label);
  // Except in a stream, Node takes Windows-1252 for Latin-1, and so turns € and curly quotes into control characters.
  return decoder.decode(bytes, { stream: true }) + (whole ? decoder.decode() : "");
}

/** For bytes that are not valid UTF-8: whether they are UTF-8 with a few strays, rather than a one-byte encoding. */
export function isMostlyUtf8(bytes: Uint8Array): boolean {
  const sample = decodeAs("utf-8", bytes.subarray(0, 1024 * 1024), false);
  const beyondAscii = sample.replace(/\p{ASCII}+/gu, "");
  const valid = beyondAscii.replaceAll("\ufffd", "").length;
  const hasMark = bytes[0] === 0xef && bytes[1] === 0xbb && bytes[2] === 0xbf;
  return hasMark || (valid > 0 && 2 * valid >= beyondAscii.length);
}

/** Text as people save it (UTF-8, UTF-16 or Windows-1252; any line ends), with no byte order mark and LF line ends. */
export function decodeUserText(bytes: Uint8Array): string {
  const decode = (): string => {
    const utf16 = detectUtf16(bytes);
    if (utf16) return decodeAs(utf16, bytes);
    try {
      return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
    } catch {
      return decodeAs(isMostlyUtf8(bytes) ? "utf-8" : "windows-1252", bytes);
    }
  };
  return decode().replace(/\r\n?/g, "\n");
}
