import type { Span } from "../../../../core/spans.ts";

export interface Row {
  span: Span;
  parent: Row | undefined;
  depth: number;
  children: number;
  /** The moment that is zero on the time axis for this row. It differs by turn, as the time between turns is cut out. */
  origin: number;
}

/** A stretch of the time axis, in milliseconds. */
export interface Range {
  from: number;
  to: number;
}

interface Layout {
  /** Each parent, then all that is under it. */
  rows: Row[];
  /** The length of the axis, and the last moment of which the spans tell. */
  length: number;
  latest: number;
}

/** Every span gets exactly one row, even if its parent is missing or is its own descendant. Any depth will do. */
export function layOut(spans: Span[]): Layout {
  const ordered = spans.toSorted((a, b) => a.start - b.start);
  const unplaced = new Set(spans.map(({ spanId }) => spanId));
  const childrenOf = Map.groupBy(ordered, ({ parentId }) => parentId);
  const roots = ordered.filter(({ parentId }) => parentId === undefined || !unplaced.has(parentId));
  const rows: Row[] = [];
  let length = 0;
  let latest = 0;
  let origin = 0;
  for (const root of [...roots, ...ordered]) {
    if (!unplaced.delete(root.spanId)) continue;
    if (root.start > latest) origin = root.start - length;
    const stack: Row[] = [{ span: root, parent: undefined, depth: 0, children: 0, origin }];
    for (let row = stack.pop(); row; row = stack.pop()) {
      rows.push(row);
      latest = Math.max(latest, row.span.end ?? row.span.start);
      for (const span of childrenOf.get(row.span.spanId)?.toReversed() ?? []) {
        if (!unplaced.delete(span.spanId)) continue;
        row.children++;
        stack.push({ span, parent: row, depth: row.depth + 1, children: 0, origin });
      }
    }
    length = latest - origin;
  }
  return { rows, length, latest };
}

export function rangeOf({ span, origin }: Row, now: number): Range {
  return { from: span.start - origin, to: (span.end ?? Math.max(now, span.start)) - origin };
}

/** What a row's badges say. The filter finds these words too. */
export function marksOf({ kind, status, attributes }: Span): string[] {
  return [
    ...(attributes["perdure.restarts"] ? ["restarted"] : []),
    ...(attributes["perdure.recovered"] ? ["recovered"] : []),
    ...(status === "ok" || status === "open" || kind === "attempt" ? [] : [status]),
  ];
}

/** The rows that match `filter`, with their ancestors, less those under a folded row. */
export function visibleRows(rows: Row[], folded: ReadonlySet<string>, filter: string): Row[] {
  const wanted = filter.trim().toLowerCase();
  const kept = new Set<Row>();
  for (const row of wanted ? rows : []) {
    if (!`${row.span.label} ${marksOf(row.span).join(" ")}`.toLowerCase().includes(wanted)) continue;
    for (let next: Row | undefined = row; next && !kept.has(next); next = next.parent) kept.add(next);
  }
  let foldedAt = Infinity;
  return rows.filter((row) => {
    if (row.depth > foldedAt) return false;
    foldedAt = folded.has(row.span.spanId) ? row.depth : Infinity;
    return !wanted || kept.has(row);
  });
}

const UNITS: [name: string, ms: number][] = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1000],
];

/** At most `count` steps between round times, measured from the start of the range. */
export function ticksOf(length: number, count: number): { at: number; label: string }[] {
  const [name, unit] = UNITS.find(([, ms]) => length >= 2 * ms) ?? ["ms", 1];
  const least = length / unit / count;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((multiple) => multiple * power >= least) ?? 10);
  return Array.from({ length: Math.ceil(length / unit / step) }, (_, index) => ({
    at: index * step * unit,
    label: index === 0 ? "0" : `${Number((index * step).toPrecision(6))} ${name}`,
  }));
}
