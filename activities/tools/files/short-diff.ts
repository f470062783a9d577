// What a person sees of a file change once it is made.
import type { ShortDiff } from "../../../core/events.ts";
import { isSensitive } from "../../../core/policy/secrets.ts";
import { shorten, tailOf } from "../../../core/text.ts";
import { linesOf, textOf } from "./text.ts";

/** A larger file gets no diff, so that showing a change never costs much more than making it. */
export const MAX_DIFFED_BYTES: number = 1024 * 1024;
const MAX_EDITS = 400;
const SHOWN_LINES = 24;
const LINE_LENGTH = 200;
const LEAD_LENGTH = 40;

/** `old` is undefined for a new file and for an append. Undefined if there is nothing to show. */
export async function shortDiff(path: string, old: Buffer | undefined, bytes: Buffer): Promise<ShortDiff | undefined> {
  if (isSensitive(path) || Math.max(old?.length ?? 0, bytes.length) > MAX_DIFFED_BYTES) return undefined;
  const [before, after] = [old ? textOf(old) : "", textOf(bytes)];
  if (before === undefined || after === undefined || before === after) return undefined;
  const lines = (before && (await hunksOf(before, after))) || [...marked("-", before), ...marked("+", after)];
  const count = (mark: string): number => lines.filter((line) => line.startsWith(mark)).length;
  const shown = lines.slice(0, SHOWN_LINES);
  return {
    text: shown.map((line) => fitted(line, shown)).join("\n"),
    added: count("+"),
    removed: count("-"),
    omitted: lines.length - shown.length,
  };
}

const marked = (mark: string, text: string): string[] => linesOf(text).map((line) => mark + line);

/** Undefined if the two differ so much that one simply replaces the other. */
async function hunksOf(before: string, after: string): Promise<string[] | undefined> {
  const { structuredPatch } = await import("diff");
  const patch = structuredPatch("", "", before, after, "", "", { context: 2, maxEditLength: MAX_EDITS });
  return patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${oldStart},${oldLines} +${newStart},${newLines} @@`,
    ...lines
      .filter((line) => !line.startsWith("\\"))
      .map((line) => line.replace(/\r$/, "").replace(/^(.)\ufeff/, "$1")),
  ]);
}

/** A long line that was changed is shown from just before its change. */
function fitted(line: string, all: string[]): string {
  if (line.length <= LINE_LENGTH) return line;
  const opposite = { "+": "-", "-": "+" }[line.charAt(0)];
  const shared = all.map((other) => (other.charAt(0) === opposite ? firstDifference(line, other) : 0));
  const skipped = Math.max(...shared) - LEAD_LENGTH;
  if (skipped < LINE_LENGTH / 2) return shorten(line, LINE_LENGTH);
  return shorten(`${line.charAt(0)}…${tailOf(line, line.length - skipped)}`, LINE_LENGTH);
}

function firstDifference(line: string, other: string): number {
  let index = 1;
  while (index < line.length && line[index] === other[index]) index++;
  return index;
}
