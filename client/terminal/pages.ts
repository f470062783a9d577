import { askLine, isInteractive, print } from "./io.ts";
import type { Line } from "./listing.ts";

/** Rows and columns of the window that a prompt and its margins take. */
const RESERVED = { rows: 14, columns: 6 };
const LEAST = { rows: 10, columns: 20 };

/** Splits lines into screenfuls. A long line is broken first, so that it too can take several pages. */
export function pagesOf(lines: Line[]): Line[][] {
  const { rows = 100, columns = 200 } = process.stderr.isTTY ? process.stderr : process.stdout;
  const height = Math.max(LEAST.rows, rows - RESERVED.rows);
  const piece = new RegExp(`.{1,${Math.max(LEAST.columns, columns - RESERVED.columns)}}`, "gsu");
  const broken = lines.flatMap(({ text, style }) => (text.match(piece) ?? [""]).map((part) => ({ text: part, style })));
  return Array.from({ length: Math.ceil(broken.length / height) }, (_, page) =>
    broken.slice(page * height, (page + 1) * height),
  );
}

/** A terminal gets a screenful at a time, and a pipe or a file everything. */
export async function printPaged(lines: Line[]): Promise<void> {
  const pages = isInteractive() && process.stdout.isTTY ? pagesOf(lines) : [lines];
  for (const [index, page] of pages.entries()) {
    for (const { text, style } of page) print(text, style);
    if (index === pages.length - 1) return;
    const answer = await askLine(`Page ${index + 1} of ${pages.length}. Enter goes on, and q stops: `);
    if (answer === undefined || answer.trim()) return;
  }
}
