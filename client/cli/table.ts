import { print } from "../terminal/io.ts";

/** The first row is the heading. The last column is not padded, so it may be long. */
export function printTable(rows: string[][]): void {
  const widths = rows[0]!.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]!.length), 0));
  for (const [index, row] of rows.entries()) {
    const line = row.map((cell, column) => cell.padEnd(column === row.length - 1 ? 0 : widths[column]!)).join("  ");
    print(line, index === 0 ? "bold" : undefined);
  }
}
