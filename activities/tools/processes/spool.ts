import { closeSync, constants, openSync, readdirSync, readSync, rmSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { unlessMissing } from "../../../core/host/files/unless-missing.ts";

export type Stream = "stdout" | "stderr";

/** A stream is kept as numbered files of this size: the first, and the latest two. A read gives at most two's worth. */
export const SEGMENT_BYTES: number = 2 * 1024 * 1024;

const segmentOf = (offset: number): number => Math.floor(offset / SEGMENT_BYTES);

const segmentFile = (folder: string, stream: Stream, segment: number): string => join(folder, `${stream}.${segment}`);

export class SpoolWriter {
  written = 0;
  readonly #kept = new Set([0]);
  readonly #folder: string;
  readonly #stream: Stream;

  constructor(folder: string, stream: Stream) {
    this.#folder = folder;
    this.#stream = stream;
  }

  /** Writes a start of `bytes` and returns its length. If it throws, nothing has changed. */
  write(bytes: Uint8Array): number {
    const segment = segmentOf(this.written);
    const position = this.written % SEGMENT_BYTES;
    if (position === 0 && segment > 2 && !this.#kept.has(segment - 2)) {
      rmSync(segmentFile(this.#folder, this.#stream, segment - 2), { force: true });
    }
    const file = openSync(segmentFile(this.#folder, this.#stream, segment), constants.O_WRONLY | constants.O_CREAT);
    try {
      const count = writeSync(file, bytes, 0, Math.min(bytes.length, SEGMENT_BYTES - position), position);
      this.written += count;
      return count;
    } finally {
      closeSync(file);
    }
  }

  /** Never deletes the latest two files, so that a command's result can be read again while its children write on. */
  keepTail(): number {
    const last = segmentOf(this.written - 1);
    this.#kept.add(last).add(last - 1);
    return this.written;
  }
}

export function spooledBytes(folder: string, stream: Stream): number {
  const names = readdirSync(folder).filter((name) => name.startsWith(`${stream}.`));
  const last = Math.max(0, ...names.map((name) => Number(name.slice(stream.length + 1))));
  return last * SEGMENT_BYTES + (statSync(segmentFile(folder, stream, last), { throwIfNoEntry: false })?.size ?? 0);
}

export type Excerpt = { text: string; truncated: boolean; next: number };

/**
 * The text from `from` to `to`, or its head and tail. While `more` may come, a character that is cut short at the end
 * is left for the read that begins at `next`.
 */
export function readSpool(folder: string, stream: Stream, from: number, to: number, more: boolean): Excerpt {
  const headEnd = Math.min(to, from + SEGMENT_BYTES);
  const tailStart = Math.max(headEnd, to - SEGMENT_BYTES);
  const runs: { start: number; end: number; parts: Buffer[] }[] = [];
  for (const [start, end] of [
    [from, headEnd],
    [tailStart, to],
  ] as const) {
    for (let at = start; at < end; at = (segmentOf(at) + 1) * SEGMENT_BYTES) {
      const bytes = unlessMissing(() => readSegment(folder, stream, at, end));
      if (!bytes?.length) continue;
      let run = runs.at(-1);
      if (run?.end !== at) runs.push((run = { start: at, end: at, parts: [] }));
      run.parts.push(bytes);
      run.end += bytes.length;
    }
  }

  const excerpt = { text: "", truncated: false, next: from };
  const skipTo = (offset: number): void => {
    if (offset <= excerpt.next) return;
    excerpt.text += `\n… ${offset - excerpt.next} bytes left out …\n`;
    excerpt.truncated = true;
    excerpt.next = offset;
  };
  for (const { start, end, parts } of runs) {
    const bytes = Buffer.concat(parts);
    const first = start === from ? 0 : firstCharacterStart(bytes);
    const last = end === to && !more ? bytes.length : lastCharacterEnd(bytes);
    skipTo(start + first);
    excerpt.text += bytes.toString("utf8", first, last);
    excerpt.next = start + last;
  }
  if (runs.at(-1)?.end !== to) skipTo(to);
  return excerpt;
}

function readSegment(folder: string, stream: Stream, from: number, to: number): Buffer {
  const position = from % SEGMENT_BYTES;
  const bytes = Buffer.allocUnsafe(Math.min(to - from, SEGMENT_BYTES - position));
  const file = openSync(segmentFile(folder, stream, segmentOf(from)), "r");
  try {
    return bytes.subarray(0, readSync(file, bytes, 0, bytes.length, position));
  } finally {
    closeSync(file);
  }
}

const continuesCharacter = (byte: number | undefined = 0): boolean => (byte & 0xc0) === 0x80;

function firstCharacterStart(bytes: Buffer): number {
  let index = 0;
  while (index < 3 && continuesCharacter(bytes[index])) index++;
  return index;
}

function lastCharacterEnd(bytes: Buffer): number {
  let index = bytes.length - 1;
  while (index > bytes.length - 4 && continuesCharacter(bytes[index])) index--;
  // In UTF-8, a first byte begins with as many one bits as its character has bytes.
  const length = Math.clz32(~((bytes[index] ?? 0) << 24));
  return length <= 4 && index + length > bytes.length ? index : bytes.length;
}
