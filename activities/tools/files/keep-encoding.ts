// Turns new text into bytes that fit the file it goes into, so that no byte changes that the caller did not touch.
import { statSync } from "node:fs";
import {
  decode,
  encode,
  encodingOf,
  isBinary,
  MARK,
  markedEncoding,
  type TextEncoding,
  upToLastAscii,
  withoutMark,
} from "../../../core/host/files/encoding.ts";
import { fileError } from "./errors.ts";
import { PIECE_BYTES, readBytes, readPart } from "./text.ts";

/** What the decoder gives for bytes that are not valid in the encoding that the file's mark names. */
const DAMAGE = "\ufffd";
const TO_CONVERT = 'To write UTF-8 all the same, use write_file with encoding: "utf-8"';

export function encodeFor(name: string, text: string, encoding: TextEncoding): Buffer {
  const bytes = encode(text, encoding);
  const kept = encoding === "windows-1252" ? decode(bytes, encoding) : text;
  if (kept === text) return bytes;
  const lost = [...text].find((character, index) => character !== kept[index]);
  throw fileError("EILSEQ", name, `it is not valid UTF-8, and Windows-1252 has no "${lost}". ${TO_CONVERT}`);
}

/** Gives the offset in `bytes` of each index into `text`, which they decode to. Ask in ascending order. */
export function offsetFinder(bytes: Buffer, text: string, encoding: TextEncoding): (index: number) => number {
  if (encoding !== "utf-8") return (index) => (encoding === "windows-1252" ? index : 2 * index);
  let [passed, offset] = [0, 0];
  const isOneDamage = (length: number): boolean => decode(bytes.subarray(offset, offset + length), encoding) === DAMAGE;
  return (index) => {
    for (const [count, sound] of text.slice(passed, index).split(DAMAGE).entries()) {
      if (count > 0) offset += [3, 2].find(isOneDamage) ?? 1;
      offset += Buffer.byteLength(sound);
    }
    passed = index;
    return offset;
  };
}

/** The whole file or, of one over the limit, its start and end. */
export function sampleOf(path: string, name: string): Buffer {
  const whole = readBytes(path, name);
  if (whole) return whole;
  const [start, end] = [readPart(path, 0, PIECE_BYTES), readPart(path, statSync(path).size - PIECE_BYTES, PIECE_BYTES)];
  return Buffer.concat([upToLastAscii(start), end.subarray(end.findIndex((byte) => byte < 0x80))]);
}

export function encodeAppended(name: string, text: string, old: Buffer): Buffer {
  return encodeFor(name, text, isBinary(old) ? "utf-8" : encodingOf(old));
}

/** The text in place of `old`: in its encoding, with its mark, and with its damaged bytes where the text shows them. */
export function encodeRewritten(name: string, text: string, old: Buffer): Buffer {
  const encoding = markedEncoding(old);
  if (!encoding) return encodeAppended(name, text, old);
  const [first = "", ...rest] = (MARK + withoutMark(text)).split(DAMAGE);
  const oldText = rest.length > 0 ? decode(old, encoding) : "";
  if (!oldText || encode(oldText, encoding).equals(old)) return encode(MARK + withoutMark(text), encoding);

  const offsetOf = offsetFinder(old, oldText, encoding);
  const damaged = [...oldText.matchAll(/\ufffd/g)].map(({ index }) =>
    old.subarray(offsetOf(index), offsetOf(index + 1)),
  );
  if (damaged.length !== rest.length) {
    throw fileError(
      "EILSEQ",
      name,
      `a rewrite would lose the bytes that read as ${DAMAGE}. Use edit_file. ${TO_CONVERT}`,
    );
  }
  return Buffer.concat([
    encode(first, encoding),
    ...damaged.flatMap((bytes, index) => [bytes, encode(rest[index] as string, encoding)]),
  ]);
}
