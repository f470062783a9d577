/** Columns from `rightFrom` on are aligned to the right. */
export function table(rows: string[][], rightFrom: number = Infinity): string {
  const widths =
    rows[0]?.map((_, column) => rows.reduce((widest, row) => Math.max(widest, row[column]?.length ?? 0), 0)) ?? [];
  const pad = (cell: string, column: number): string =>
    column < rightFrom ? cell.padEnd(widths[column] ?? 0) : cell.padStart(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
