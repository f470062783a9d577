import { formatLineCounts } from "../../core/changes.ts";
import { callMark, type ToolCall, type ToolResult } from "../../core/events.ts";
import { formatDuration } from "../../core/format.ts";
import { formatCount, oneLine, plural } from "../../core/text.ts";
import { detailRows } from "./call-details.ts";
import { cyan, dim, green, red, yellow } from "./style.ts";

/** More calls of one function than this fold into a line. Reads fold sooner than calls with effects. */
const FOLD_ABOVE = { inline: 3, other: 8 };
const KEPT_CALLS = 50;
const LISTED_FAILURES = 3;
const LISTED_EDITS = 3;

interface Call {
  order: number;
  summary: string;
  result?: ToolResult;
  remark?: string;
  output?: string;
  /** What a subagent does. */
  below?: CallTree;
}

/** The calls of one function. Only the first few are kept, so 5,000 cost no more than 50. */
interface Group {
  name: string;
  calls: Call[];
  failures: Call[];
  open: Map<string, Call>;
  total: number;
  failed: number;
  /** Of all its edits. */
  lines?: { added: number; removed: number };
  inline: boolean;
}

/** The calls that a script has made. */
export class CallTree {
  readonly #groups = new Map<string, Group>();
  #count = 0;

  get hasEdits(): boolean {
    return [...this.#groups.values()].some(({ lines, calls }) => lines ?? calls.some(({ below }) => below?.hasEdits));
  }

  /** Gives the tree for a subagent's own calls. */
  start(started: ToolCall, remark?: string): CallTree | undefined {
    const { id, summary, subagent } = started;
    const name = groupNameOf(started);
    const blank: Group = { name, calls: [], failures: [], open: new Map(), total: 0, failed: 0, inline: false };
    const group = this.#groups.get(name) ?? blank;
    this.#groups.set(name, group);
    if (group.open.has(id)) return undefined;
    const call = { order: this.#count++, summary, remark, below: subagent ? new CallTree() : undefined };
    group.open.set(id, call);
    if (group.total++ < KEPT_CALLS) group.calls.push(call);
    return call.below;
  }

  finish(result: ToolResult): void {
    const group = this.#groups.get(groupNameOf(result));
    const call = group?.open.get(result.id);
    if (!group || !call) return;
    group.open.delete(result.id);
    call.result = result;
    call.output = undefined;
    if (result.diff) {
      group.lines ??= { added: 0, removed: 0 };
      group.lines.added += result.diff.added;
      group.lines.removed += result.diff.removed;
    }
    group.inline ||= result.inline ?? false;
    if (!result.ok && group.failed++ < LISTED_FAILURES) group.failures.push(call);
  }

  /** Says more of a call that still runs. */
  update(id: string, news: Pick<Call, "remark" | "output">): void {
    for (const { open } of this.#groups.values()) {
      const call = open.get(id);
      if (call) Object.assign(call, news);
    }
  }

  /** Once the script `isOver`, a call with no result was abandoned. */
  rows(expanded: boolean, isOver: boolean): string[] {
    const rowsOf = (call: Call): string[] => [
      `├ ${describeCall(call, isOver)}`,
      ...detailRows({ diff: call.result?.diff, output: isOver ? undefined : call.output }, expanded).map(
        (row) => `│   ${row}`,
      ),
      ...(call.below?.rows(expanded, isOver || call.result !== undefined).map((row) => `│ ${row}`) ?? []),
    ];
    const entries = [...this.#groups.values()].flatMap((group) => {
      if (group.total <= (group.inline ? FOLD_ABOVE.inline : FOLD_ABOVE.other))
        return group.calls.map((call) => ({ order: call.order, rows: rowsOf(call) }));
      const edits = group.calls.filter(({ result }) => result?.diff).slice(0, LISTED_EDITS);
      const printing = isOver ? [] : [...group.open.values()].filter(({ output }) => output).slice(0, 1);
      const listed = expanded ? group.calls : [...edits, ...group.failures, ...printing];
      const rest =
        (expanded || edits.length > 0) && group.total > listed.length
          ? [dim(`… and ${plural(group.total - listed.length, "more call")}${expanded ? "" : " (Ctrl-O)"}`)]
          : [];
      const below = [...listed.flatMap(rowsOf), ...rest].map((row) => `│ ${row}`);
      return { order: group.calls[0]?.order ?? 0, rows: [`├ ${describeGroup(group, isOver)}`, ...below] };
    });
    return entries.sort((a, b) => a.order - b.order).flatMap((entry) => entry.rows);
  }
}

/** Reused calls and a walk's reads are counted apart from the calls that the script really made. */
function groupNameOf(call: ToolCall | ToolResult): string {
  const mark = callMark(call);
  return mark ? `${call.name} (${mark})` : call.name;
}

export function markOf(result: Pick<ToolResult, "ok"> | undefined, isOver: boolean): string {
  if (result) return result.ok ? green("✓") : red("✗");
  return isOver ? yellow("–") : cyan("○");
}

function describeCall({ summary, result, remark }: Call, isOver: boolean): string {
  const exit = result?.exitCode || undefined;
  const facts = [
    result?.diff && formatLineCounts(result.diff),
    result && (callMark(result) ?? formatDuration(result.durationMs)),
    !result && isOver && "abandoned",
    remark,
  ];
  const problem = result?.error ? oneLine(result.error.message, 300) : exit && `exit ${exit}`;
  const mark = result && callMark(result);
  const note = problem
    ? red(problem) + dim(mark ? ` · ${mark}` : "")
    : dim(oneLine(facts.filter(Boolean).join(" · "), 200));
  return `${markOf(exit ? { ok: false } : result, isOver)} ${oneLine(summary)}  ${note}`.trimEnd();
}

function describeGroup({ name, total, failed, open, lines }: Group, isOver: boolean): string {
  const [running] = open.values();
  const facts = [
    lines && dim(formatLineCounts(lines)),
    failed > 0 && red(`${formatCount(failed)} failed`),
    running && isOver && dim(`${plural(open.size, "call")} abandoned`),
    running && !isOver && dim(`${formatCount(open.size)} running · ${oneLine(running.summary)}`),
  ];
  const mark = markOf(running ? undefined : { ok: failed === 0 }, isOver);
  return `${mark} ${oneLine(name)} × ${formatCount(total)}  ${facts.filter(Boolean).join("  ")}`.trimEnd();
}
