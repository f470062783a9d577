import type { ComponentChildren, VNode } from "preact";
import { useMemo, useRef, useState } from "preact/hooks";
import { formatCost, formatDuration } from "../../../../core/format.ts";
import type { Span } from "../../../../core/spans.ts";
import { formatCount, plural } from "../../../../core/text.ts";
import { useClock, useKept } from "../hooks.ts";
import { Inspector } from "./inspector.tsx";
import { layOut, marksOf, rangeOf, visibleRows } from "./layout.ts";
import { Waterfall } from "./waterfall.tsx";

interface Props {
  spans: Span[];
  /** Open spans grow with the clock. */
  live: boolean;
  /** Names the trace. Its filter, folds, zoom and place are kept under this name. */
  name: string;
  /** The span to start at. */
  spanId?: string;
  /** More for the toolbar. */
  children?: ComponentChildren;
}

interface ViewState {
  filter: string;
  folded: ReadonlySet<string>;
  /** A filter has folds of its own, so that it starts with every match in sight. */
  foldedInFilter: ReadonlySet<string>;
  selectedId?: string;
  zoomedId?: string;
  place: { top?: number };
}

export function TraceView({ spans, live, name, spanId, children }: Props): VNode {
  const fresh: ViewState = { filter: "", folded: new Set(), foldedInFilter: new Set(), selectedId: spanId, place: {} };
  const [state, change] = useKept(`trace/${name}/${spanId}`, fresh);
  const { filter, selectedId, zoomedId } = state;
  const folds = filter.trim() ? "foldedInFilter" : "folded";
  const folded = state[folds];
  const [isRaised, raise] = useState(spanId !== undefined);
  const setFilter = (text: string): void => change({ filter: text, foldedInFilter: new Set() });
  const zoom = (id: string | undefined): void => change({ zoomedId: id });
  const search = useRef<HTMLInputElement>(null);

  const { rows, length, latest } = useMemo(() => layOut(spans), [spans]);
  const totals = useMemo(() => totalsOf(spans), [spans]);
  const visible = useMemo(() => visibleRows(rows, folded, filter), [rows, folded, filter]);
  const zoomed = useMemo(() => rows.find(({ span }) => span.spanId === zoomedId), [rows, zoomedId]);
  // Until a person chooses, the inspector keeps to the newest script, which says most about a run.
  const selected = useMemo(
    () =>
      visible.find(({ span }) => span.spanId === selectedId) ??
      visible.findLast(({ span, depth }) => span.kind === "script" && depth <= 2) ??
      visible[0],
    [visible, selectedId],
  );
  const now = Math.max(useClock(live && totals.open), latest);
  const elapsed = length + now - latest;

  const fold = (id: string): void => {
    const next = new Set(folded);
    if (!next.delete(id)) next.add(id);
    change({ [folds]: next });
  };

  return (
    <div
      class="trace"
      onKeyDown={(event) => {
        if (event.key === "Escape") {
          zoom(undefined);
          raise(false);
        }
        if (event.key !== "/" || event.target === search.current) return;
        event.preventDefault();
        search.current?.focus();
      }}
    >
      <div class="spans">
        <div class="controls toolbar">
          <input
            ref={search}
            type="search"
            aria-label="Filter spans"
            placeholder="Filter spans"
            value={filter}
            onInput={(event) => setFilter(event.currentTarget.value)}
          />
          {[...totals.marks].map(([mark, count]) => (
            <button
              class={`badge ${mark}`}
              aria-pressed={filter === mark}
              onClick={() => setFilter(filter === mark ? "" : mark)}
            >
              {formatCount(count)} {mark}
            </button>
          ))}
          {zoomed && (
            <button class="badge" onClick={() => zoom(undefined)}>
              Zoom out
            </button>
          )}
          <span class="totals wide-only">
            {[plural(spans.length, "span"), formatDuration(elapsed), ...totals.usage].join(" · ")}
          </span>
          {children}
        </div>
        <Waterfall
          rows={visible}
          range={zoomed ? rangeOf(zoomed, now) : { from: 0, to: elapsed }}
          now={now}
          follows={live && selectedId === undefined}
          selected={selected}
          folded={folded}
          filter={filter}
          place={state.place}
          onSelect={(id) => {
            change({ selectedId: id });
            raise(true);
          }}
          onFold={fold}
          onZoom={(id) => zoom(id === zoomedId ? undefined : id)}
        />
      </div>
      {selected && <Inspector row={selected} now={now} isRaised={isRaised} onClose={() => raise(false)} />}
    </div>
  );
}

function totalsOf(spans: Span[]): { marks: Map<string, number>; usage: string[]; open: boolean } {
  const marks = new Map<string, number>();
  let tokens = 0;
  let cost: number | null = 0;
  for (const span of spans) {
    for (const mark of marksOf(span)) marks.set(mark, (marks.get(mark) ?? 0) + 1);
    const { "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output = 0 } = span.attributes;
    if (input === undefined) continue;
    tokens += input + output;
    const price = span.attributes["perdure.cost"];
    cost = cost === null || price === undefined ? null : cost + price;
  }
  const usage = tokens > 0 ? [plural(tokens, "token"), ...(cost === null ? [] : [formatCost(cost)])] : [];
  return { marks, usage, open: spans.some(({ end }) => end === undefined) };
}
