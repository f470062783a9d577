import { truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { plural, printable } from "../../core/text.ts";

export type Paint = (text: string) => string;

function paint(on: number, off: number): Paint {
  return (text) => (process.env.NO_COLOR || !text ? text : `\u001b[${on}m${text}\u001b[${off}m`);
}

// Only the terminal's own palette is used, so that light and dark themes both work.
export const bold: Paint = paint(1, 22);
export const dim: Paint = paint(2, 22);
export const italic: Paint = paint(3, 23);
export const underline: Paint = paint(4, 24);
export const struck: Paint = paint(9, 29);
export const red: Paint = paint(31, 39);
export const green: Paint = paint(32, 39);
export const yellow: Paint = paint(33, 39);
export const blue: Paint = paint(34, 39);
export const magenta: Paint = paint(35, 39);
export const cyan: Paint = paint(36, 39);
export const plain: Paint = (text) => text;

/** How the screen is being drawn. */
export interface View {
  width: number;
  /** Whether long scripts, results and previews are shown whole. */
  expanded: boolean;
}

/** Measuring and wrapping slow down on very long lines, so those are first broken, at a space if there is one. */
const LONG_LINE = /^[^\n]{2001,}/gm;
const PIECE = /[^\n]{1,2000}$|[^\n]{1000,1999} |[^\n]{2000}/gu;

/** All text from outside passes through here before it is painted. */
export function clean(text: string): string {
  return printable(text)
    .replaceAll("\t", "   ")
    .replace(LONG_LINE, (line) => line.match(PIECE)?.join("\n") ?? line);
}

export function fit(line: string, width: number): string {
  return visibleWidth(line) > width ? truncateToWidth(line, width, "…") : line;
}

/** Wraps painted lines behind a margin. The first row may have a margin of its own, of the same width. */
export function hang(lines: string[], width: number, first: string, rest = " ".repeat(visibleWidth(first))): string[] {
  const room = Math.max(2, width - visibleWidth(first));
  return lines
    .flatMap((line) => wrapTextWithAnsi(line, room))
    .map((row, index) => `${index === 0 ? first : rest}${row}`);
}

/** Text from outside, as painted and wrapped rows. */
export function paragraph(text: string, width: number, colour: Paint = plain, margin = "  "): string[] {
  return hang(clean(text).split("\n").map(colour), width, margin);
}

/** The first `limit` rows, and a row that says how many more there are. */
export function folded(rows: string[], limit: number, { expanded }: View, margin: string): string[] {
  if (expanded || rows.length <= limit + 1) return rows;
  return [...rows.slice(0, limit), margin + dim(`… ${plural(rows.length - limit, "more line")} (Ctrl-O)`)];
}
