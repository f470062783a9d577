import { colourOfDiffLine, linesOfDiff } from "../../core/changes.ts";
import type { ShortDiff } from "../../core/events.ts";
import { bold, clean, cyan, dim, green, red } from "./style.ts";

const DIFF_ROWS = 8;
const PAINTS = { bold, cyan, green, red, none: dim };

export function paintDiffLine(line: string): string {
  return PAINTS[colourOfDiffLine(line) ?? "none"](line);
}

/** What goes below a call: the end of its output while it runs, and afterwards its change to a file. */
export function detailRows({ diff, output }: { diff?: ShortDiff; output?: string }, expanded: boolean): string[] {
  if (diff) return linesOfDiff(diff, expanded ? Infinity : DIFF_ROWS).map((line) => paintDiffLine(clean(line)));
  return output ? clean(output).split("\n").map(dim) : [];
}
