import { printable } from "../../../../core/text.ts";

export interface DiffLine {
  /** A `marker` is "\ No newline at end of file", and `text` whatever else lies outside the hunks. */
  kind: "file" | "hunk" | "added" | "removed" | "same" | "marker" | "text";
  text: string;
  /** Its number in the old file, and in the new. */
  before?: number;
  after?: number;
  /** The part that differs from the line which it replaces, or is replaced by. */
  changed?: [from: number, to: number];
}

const HUNK = /^@@ (?:-(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? )?/;
const KINDS: Record<string, DiffLine["kind"]> = { "+": "added", "-": "removed", " ": "same" };

/** A hunk's length says where it ends, so a changed line that looks like a header is never taken for one. */
export function readDiff(diff: string, isBare = false): DiffLine[] {
  const texts = printable(diff).replace(/\n$/, "").split("\n");
  const lines: DiffLine[] = [];
  // A bare diff has no file's header, and for a file that is new or wholly replaced no hunk's either.
  let hunk = { before: NaN, after: NaN, left: isBare ? Infinity : 0 };
  for (let index = 0; index < texts.length; index++) {
    const text = texts[index]!;
    const kind = hunk.left > 0 ? KINDS[text[0] ?? ""] : undefined;
    const header = HUNK.exec(text);
    if (kind) {
      const before = kind === "added" ? undefined : hunk.before++;
      const after = kind === "removed" ? undefined : hunk.after++;
      lines.push({ kind, text: text.slice(1), before: before || undefined, after: after || undefined });
      hunk.left -= kind === "same" ? 2 : 1;
    } else if (header) {
      // An append's hunk has no numbers, and runs to the end.
      const [, before, removed = 1, after, added = 1] = header;
      hunk = { before: Number(before), after: Number(after), left: before ? +removed + +added : Infinity };
      lines.push({ kind: "hunk", text });
    } else if (text.startsWith("--- ") && texts[index + 1]?.startsWith("+++ ")) {
      lines.push({ kind: "file", text: nameOf(text.slice(4), texts[++index]!.slice(4)) });
    } else lines.push({ kind: text.startsWith("\\ ") ? "marker" : "text", text });
  }
  markChanges(lines);
  return lines;
}

function nameOf(before: string, after: string): string {
  if (before === "/dev/null") return `${after} (new)`;
  if (after === "/dev/null") return `${before} (deleted)`;
  return before === after ? after : `${before} → ${after}`;
}

/** Where some lines are replaced by as many, each pair is likely one line, edited. */
function markChanges(lines: DiffLine[]): void {
  const endOf = (kind: DiffLine["kind"], from: number): number => {
    while (lines[from]?.kind === kind) from++;
    return from;
  };
  for (let start = 0; start < lines.length;) {
    const middle = endOf("removed", start);
    const end = endOf("added", middle);
    if (middle - start === end - middle)
      for (let pair = 0; pair < end - middle; pair++) markPair(lines[start + pair]!, lines[middle + pair]!);
    start = Math.max(end, start + 1);
  }
}

function markPair(old: DiffLine, now: DiffLine): void {
  const [before = [], after = []] = [old, now].map(({ text }) => text.match(/[\p{L}\p{M}\p{N}_]+|[^]/gu) ?? []);
  const most = Math.min(before.length, after.length);
  let [head, tail] = [0, 0];
  while (head < most && before[head] === after[head]) head++;
  while (head + tail < most && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  const from = before.slice(0, head).join("").length;
  const rest = before.slice(before.length - tail).join("").length;
  if (from + rest > 0) for (const line of [old, now]) line.changed = [from, line.text.length - rest];
}
