import type { ShortDiff } from "./events.ts";
import { formatCount, plural } from "./text.ts";

export interface DiffOptions {
  /** Without it, all turns. The last one may still be running. */
  turn?: number | "last";
}

export interface ChangedFile {
  path: string;
  change: "added" | "deleted" | "changed";
  /** Lines. */
  added: number;
  removed: number;
  /** A unified diff, or a sentence where there can be none. */
  diff: string;
}

/** What a session's calls did to its workspace. A file that someone else changed in between has an entry for each stretch. */
export interface Changes {
  /** Null for all turns. */
  turn: number | null;
  files: ChangedFile[];
  /** What is not shown, and why. */
  notes: string[];
}

/** `+3 −1` */
export function formatLineCounts({ added, removed }: { added: number; removed: number }): string {
  return `+${formatCount(added)} −${formatCount(removed)}`;
}

/** Up to `limit` lines of an edit's diff, and one that says how many more it has. */
export function linesOfDiff({ text, omitted }: ShortDiff, limit: number = Infinity): string[] {
  const lines = text.split("\n");
  const shown = lines.length > limit + 1 ? lines.slice(0, limit) : lines;
  const rest = omitted + lines.length - shown.length;
  return rest > 0 ? [...shown, `… ${plural(rest, "more line")}`] : shown;
}

export function summarizeChanges({ turn, files, notes }: Changes): string {
  const who = turn === null ? "The session" : `Turn ${turn}`;
  const sum = (field: "added" | "removed"): number => files.reduce((total, file) => total + file[field], 0);
  const counts = formatLineCounts({ added: sum("added"), removed: sum("removed") });
  const count = new Set(files.map(({ path }) => path)).size;
  const none = notes.length > 0 ? `${who} has no change that can be shown.` : `${who} changed no file.`;
  return [count > 0 ? `${who} changed ${plural(count, "file")}: ${counts}` : none, ...notes].join("\n");
}

export function renderChanges(changes: Changes): string {
  return [...changes.files.map(({ diff }) => diff.replace(/\n$/, "")), summarizeChanges(changes)].join("\n\n");
}

/** The colour in which terminals show a line of a diff. */
export function colourOfDiffLine(line: string): "bold" | "cyan" | "green" | "red" | undefined {
  if (/^(---|\+\+\+) ([ab]\/|\/dev\/null|")/.test(line)) return "bold";
  return ({ "@": "cyan", "+": "green", "-": "red" } as const)[line.charAt(0)];
}
