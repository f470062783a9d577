import { distance } from "fastest-levenshtein";
import { decode, encodingOf, isBinary } from "../../../core/host/files/encoding.ts";
import { plural, shorten, wellFormed } from "../../../core/text.ts";
import { ToolError } from "../../engine/tool.ts";
import { encodeFor, offsetFinder } from "./keep-encoding.ts";
import { binaryError, linesOf, MAX_FILE_BYTES, numbered, SIZE_LIMIT } from "./text.ts";

type Edit = { path: string; old_string: string; new_string: string; replace_all?: boolean | undefined };

type Match = { start: number; end: number };

const MAX_MATCHES = 1_000_000;

const toLf = (text: string): string => text.replaceAll("\r\n", "\n");

/** Where `wanted` occurs, with LF and CRLF taken as the same. */
function findAll(text: string, wanted: string, overlapping: boolean): Match[] {
  // A CR at the end may be half of a CRLF, which only an exact search can find.
  const exact = wanted.endsWith("\r");
  const [haystack, needle] = exact ? [text, wanted] : [toLf(text), toLf(wanted)];
  const cursor = (): ((index: number) => number) => {
    let dropped = 0;
    let next = exact ? -1 : text.indexOf("\r\n");
    return (index) => {
      for (; next >= 0 && next - dropped < index; dropped++) next = text.indexOf("\r\n", next + 2);
      return index + dropped;
    };
  };
  const [startOf, endOf] = [cursor(), cursor()];
  const matches: Match[] = [];
  const step = overlapping && needle.length < 1000 ? 1 : needle.length;
  for (let at = haystack.indexOf(needle); at >= 0; at = haystack.indexOf(needle, at + step)) {
    if (matches.length === MAX_MATCHES)
      throw new ToolError("old_string occurs over a million times. Make it longer.", "MANY_MATCHES");
    matches.push({ start: startOf(at), end: endOf(at + needle.length) });
  }
  return matches;
}

/** The new text for each match. Its line ends are the matched text's, the last one repeating, or else its own line's. */
function replacementsFor(text: string, matches: Match[], replacement: string): string[] {
  const [first = "", ...rest] = replacement.split(/\r?\n/);
  const lastLineEnd = text.lastIndexOf("\n");
  let lineEnd = -1;
  return matches.map(({ start, end }) => {
    if (rest.length === 0) return first;
    if (lineEnd < end) lineEnd = end > lastLineEnd ? lastLineEnd : text.indexOf("\n", end);
    const ends = text.slice(start, end).match(/\r?\n/g) ?? [text[lineEnd - 1] === "\r" ? "\r\n" : "\n"];
    return first + rest.map((line, index) => ends[Math.min(index, ends.length - 1)] + line).join("");
  });
}

const MAX_COMPARED_LINES = 50_000;

/** The lines most like `wanted`, found by its longest line and then ranked as a whole. */
function nearest(text: string, wanted: string): string {
  const squeeze = (line: string): string => line.trim().slice(0, 120);
  const lines = linesOf(text);
  const wantedLines = linesOf(wanted).slice(0, 20).map(squeeze);
  const anchor = wantedLines.reduce((longest, line) => (line.length > longest.length ? line : longest), "");
  const gap = (line: string | undefined = "", other: string): number => {
    const own = squeeze(line);
    // `wanted` may be only part of a line, so a longer line is hardly penalised for its extra characters.
    return distance(own, other) - 0.9 * Math.max(0, own.length - other.length);
  };
  const [best] = lines
    .slice(0, MAX_COMPARED_LINES)
    .map((line, index) => ({ start: Math.max(0, index - wantedLines.indexOf(anchor)), gap: gap(line, anchor) }))
    .sort((a, b) => a.gap - b.gap)
    .slice(0, 50)
    .map(({ start }) => ({ start, gap: wantedLines.reduce((sum, line, at) => sum + gap(lines[start + at], line), 0) }))
    .sort((a, b) => a.gap - b.gap);
  if (!best) return "The file is empty.";
  const shown = lines.slice(best.start, best.start + wantedLines.length).map((line) => shorten(line, 300));
  return `The nearest text is:\n${numbered(shown, best.start + 1)}`;
}

/** Changes no byte outside the matches. */
export function applyEdit(bytes: Buffer, edit: Edit): { bytes: Buffer; replacements: number } {
  const name = JSON.stringify(edit.path);
  if (isBinary(bytes)) throw binaryError(edit.path);
  const encoding = encodingOf(bytes);
  const text = decode(bytes, encoding);

  const matches = findAll(text, wellFormed(edit.old_string), !edit.replace_all);
  if (matches.length === 0) {
    const hint = nearest(text, edit.old_string);
    throw new ToolError(`old_string is not in ${name}. Copy it exactly, spaces included. ${hint}`, "NO_MATCH");
  }
  if (matches.length > 1 && !edit.replace_all) {
    const lines = matches.slice(0, 5).map(({ start }) => text.slice(0, start).split("\n").length);
    throw new ToolError(
      `old_string occurs ${plural(matches.length, "time")} in ${name} (lines ${lines.join(", ")}${matches.length > 5 ? ", …" : ""}). ` +
        "Add text around it to make it unique, or pass replace_all: true.",
      "MANY_MATCHES",
    );
  }
  if (matches.length * edit.new_string.length > MAX_FILE_BYTES) {
    throw new ToolError(`The replacements in ${name} would pass ${SIZE_LIMIT}. Narrow old_string.`, "EFBIG");
  }
  const offsetOf = offsetFinder(bytes, text, encoding);
  const replacements = replacementsFor(text, matches, edit.new_string);
  const encoded = new Map([...new Set(replacements)].map((piece) => [piece, encodeFor(edit.path, piece, encoding)]));
  const parts: Buffer[] = [];
  let position = 0;
  for (const [index, { start, end }] of matches.entries()) {
    parts.push(bytes.subarray(position, offsetOf(start)), encoded.get(replacements[index] as string) as Buffer);
    position = offsetOf(end);
  }
  return { bytes: Buffer.concat([...parts, bytes.subarray(position)]), replacements: matches.length };
}
