import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { formatDuration } from "../../../../core/format.ts";
import type { Span } from "../../../../core/spans.ts";
import { oneLine } from "../../../../core/text.ts";
import { marksOf, type Range, rangeOf, type Row, ticksOf } from "./layout.ts";

const ROW_HEIGHT = 26;
/** Rows drawn beyond each edge, so that a fast scroll shows no gap. */
const OVERSCAN = 12;
/** Rows left in view above the span that a link names. */
const ROWS_ABOVE = 4;
const MAX_INDENT = 12;
const MAX_RESTART_LINES = 50;

interface Props {
  rows: Row[];
  range: Range;
  now: number;
  /** Keeps the newest row in view, unless the person has scrolled up. */
  follows: boolean;
  selected: Row | undefined;
  folded: ReadonlySet<string>;
  /** A new filter shows its matches from the first. */
  filter: string;
  /** Where the list was scrolled to. It is written here, and read when the waterfall is next shown. */
  place: { top?: number };
  onSelect(spanId: string): void;
  onFold(spanId: string): void;
  onZoom(spanId: string): void;
}

/** Only the rows in view exist in the document. Focus stays on the tree, so it outlives any one of them. */
export function Waterfall(props: Props): VNode {
  const { rows, range, now, follows, selected, folded, filter, place, onSelect, onFold, onZoom } = props;
  const tree = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(place.top === undefined);
  const shownFilter = useRef(filter);
  const [view, setView] = useState({ top: 0, height: 0, width: 0 });
  const measure = (): void => {
    const { scrollTop, clientHeight, clientWidth } = tree.current!;
    place.top = scrollTop;
    setView({ top: scrollTop, height: clientHeight, width: clientWidth });
  };
  useLayoutEffect(() => {
    tree.current!.scrollTop = place.top ?? (selected ? rows.indexOf(selected) - ROWS_ABOVE : 0) * ROW_HEIGHT;
    measure();
    const observer = new ResizeObserver(measure);
    observer.observe(tree.current!);
    return () => observer.disconnect();
  }, []);
  useLayoutEffect(() => {
    if (follows && isAtEnd.current) tree.current!.scrollTop = rows.length * ROW_HEIGHT;
  }, [rows.length, follows]);
  useLayoutEffect(() => {
    if (shownFilter.current !== filter) tree.current!.scrollTop = 0;
    shownFilter.current = filter;
    measure();
  }, [filter]);

  const moveTo = (index: number): void => {
    const at = Math.max(0, Math.min(rows.length - 1, index));
    const element = tree.current!;
    const least = (at + 1) * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(at * ROW_HEIGHT, Math.max(least, element.scrollTop));
    measure();
    onSelect(rows[at]!.span.spanId);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (!selected || event.altKey || event.ctrlKey || event.metaKey) return;
    const { span, children, parent } = selected;
    const index = rows.indexOf(selected);
    const page = Math.floor(view.height / ROW_HEIGHT);
    const isFolded = folded.has(span.spanId);
    const actions: Record<string, () => void> = {
      ArrowDown: () => moveTo(index + 1),
      ArrowUp: () => moveTo(index - 1),
      PageDown: () => moveTo(index + page),
      PageUp: () => moveTo(index - page),
      Home: () => moveTo(0),
      End: () => moveTo(Infinity),
      ArrowLeft: () => (children > 0 && !isFolded ? onFold(span.spanId) : moveTo(rows.indexOf(parent ?? selected))),
      ArrowRight: () => (isFolded ? onFold(span.spanId) : moveTo(index + Math.sign(children))),
      Enter: () => onZoom(span.spanId),
    };
    if (actions[event.key]) event.preventDefault();
    actions[event.key]?.();
  };

  const length = Math.max(1, range.to - range.from);
  const share = (time: number): number => Math.max(0, Math.min(1, (time - range.from) / length));
  const percent = (part: number): string => `${(100 * part).toFixed(3)}%`;
  const ticks = ticksOf(length, Math.max(1, Math.floor(view.width / 150))).filter(({ at }) => at < 0.9 * length);
  const replays = useMemo(() => rows.filter(({ span }) => span.kind === "replay").slice(0, MAX_RESTART_LINES), [rows]);
  const restarts = replays.map((row) => rangeOf(row, now).from).filter((at) => at >= range.from && at <= range.to);
  // When the list has just become shorter, the last measured place can lie past its end.
  const top = Math.min(view.top, Math.max(0, rows.length * ROW_HEIGHT - view.height));
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - OVERSCAN);
  const drawn = rows.slice(first, Math.ceil((top + view.height) / ROW_HEIGHT) + OVERSCAN);

  return (
    <div class="waterfall">
      <div class="axis" hidden={rows.length === 0} aria-hidden="true" style={{ width: `${view.width}px` }}>
        <span class="keys">↑ ↓ select · ← → fold · Enter zoom · / filter</span>
        <div class="track">
          {ticks.map(({ at, label }) => (
            <span class="tick" style={{ left: percent(at / length) }}>
              {label}
            </span>
          ))}
          {restarts.map((at) => (
            <span class="restart-line" style={{ left: percent(share(at)) }} />
          ))}
        </div>
      </div>
      {rows.length === 0 && filter && (
        <p class="nothing" role="status">
          No span matches “{oneLine(filter)}”.
        </p>
      )}
      <div
        ref={tree}
        role="tree"
        aria-label="Spans"
        aria-activedescendant={selected && drawn.includes(selected) ? "selected-span" : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
          if (scrollTop < view.top) isAtEnd.current = false;
          isAtEnd.current ||= scrollTop + clientHeight >= scrollHeight - ROW_HEIGHT;
          measure();
        }}
      >
        <div role="none" style={{ height: `${rows.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}>
          {drawn.map((row) => {
            const { span, depth, children } = row;
            const { from, to } = rangeOf(row, now);
            return (
              <div
                key={span.spanId}
                id={row === selected ? "selected-span" : undefined}
                class={`row ${span.kind} ${span.status}`}
                style={{ height: `${ROW_HEIGHT}px` }}
                role="treeitem"
                aria-level={depth + 1}
                aria-selected={row === selected}
                aria-expanded={children > 0 ? !folded.has(span.spanId) : undefined}
                onClick={() => onSelect(span.spanId)}
                onDblClick={() => onZoom(span.spanId)}
              >
                <div class="name">
                  <span class="indent" style={{ "--depth": Math.min(depth, MAX_INDENT) }} />
                  <span
                    class="twisty"
                    onClick={(event) => {
                      if (children === 0) return;
                      event.stopPropagation();
                      onFold(span.spanId);
                    }}
                    onDblClick={(event) => event.stopPropagation()}
                  />
                  <Label span={span} />
                </div>
                <span class="duration">{formatDuration(to - from)}</span>
                <div class="track">
                  {to >= range.from && from <= range.to && (
                    <span class="bar" style={{ left: percent(share(from)), width: percent(share(to) - share(from)) }} />
                  )}
                </div>
              </div>
            );
          })}
        </div>
      </div>
    </div>
  );
}

export function Label({ span }: { span: Span }): VNode {
  const label = oneLine(span.label, 200);
  const [name = "", ...rest] = label.split(": ");
  const { "perdure.error.message": cause, "perdure.thought": thought, "perdure.reply": reply } = span.attributes;
  // Models and attempts have no subject of their own.
  const subject = rest.join(": ") || oneLine(cause ?? (span.kind === "model" ? (thought ?? reply) : "") ?? "");
  return (
    <>
      <span class="dot" />
      <span class="label" title={label}>
        <b>{name}</b> {subject}
      </span>
      {marksOf(span).map((mark) => (
        <span class={`badge ${mark}`}>{mark}</span>
      ))}
    </>
  );
}
