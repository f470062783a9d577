import type { ToolCall, ToolResult } from "../../core/events.ts";
import { formatDuration } from "../../core/format.ts";
import { oneLine, plural, tailOf } from "../../core/text.ts";
import { Block } from "./block.ts";
import { detailRows } from "./call-details.ts";
import { CallTree, markOf } from "./call-tree.ts";
import { highlight } from "./highlight.ts";
import { bold, cyan, dim, folded, hang, paragraph, red, type View } from "./style.ts";

// What changes must fit a small window: a change above its top makes the terminal draw everything again.
const SOURCE_ROWS = 12;
const CALL_ROWS = 12;
/** Once a script is over nothing in it changes, so there is room for its edits. */
const EDIT_ROWS = 100;
const OUTPUT_ROWS = 4;
const KEPT_LOG_LENGTH = 4000;

const HEADING = `${cyan("▸")} ${bold("Script")}`;
const GUTTER = `  ${dim("│")} `;

/** A script, or one of the model's direct calls, with all that it does. */
export class Work {
  readonly block = new Block((view) => this.#draw(view));
  readonly calls = new CallTree();
  readonly #call: ToolCall;
  readonly #source = new Block((view) => folded(sourceRows(this.#call.script, view), SOURCE_ROWS, view, GUTTER));
  #logs = "";
  #output: string | undefined;
  #result: ToolResult | undefined;
  #isOver = false;

  constructor(call: ToolCall) {
    this.#call = call;
  }

  log(text: string): void {
    this.#logs = tailOf(`${this.#logs}${text}\n`, KEPT_LOG_LENGTH);
    this.block.changed();
  }

  /** The latest output of this call, or of one of its script's. */
  showOutput(id: string, output: string): void {
    if (id === this.#call.id) this.#output = output;
    else this.calls.update(id, { output });
    this.block.changed();
  }

  /** Without a result, it was abandoned. */
  end(result?: ToolResult): void {
    this.#result = result;
    this.#isOver = true;
    this.block.changed();
  }

  #draw(view: View): string[] {
    const { script, summary, name } = this.#call;
    const heading = script && name !== "script" ? HEADING : `${cyan("▸")} ${bold(oneLine(summary))}`;
    const calls = this.calls.rows(view.expanded, this.#isOver);
    const room = this.#isOver && this.calls.hasEdits ? EDIT_ROWS : CALL_ROWS;
    const hidden = view.expanded || calls.length <= room ? 0 : calls.length - room + 1;
    const listed = [...(hidden ? [`├ ${dim(`… ${hidden} earlier (Ctrl-O)`)}`] : []), ...calls.slice(hidden)];
    const branches = listed.map((row) => `  ${row.replace(/^[├│ ]+/, dim)}`);
    const own = detailRows(
      { diff: this.#result?.diff, output: this.#isOver ? undefined : this.#output },
      view.expanded,
    );
    return [
      heading,
      ...this.#source.rows(view),
      ...own.map((row) => GUTTER + row),
      ...branches,
      ...this.#outcome(view),
    ];
  }

  #outcome(view: View): string[] {
    const result = this.#result;
    const state = result ? formatDuration(result.durationMs) : this.#isOver ? "abandoned" : "running";
    const output = (result?.preview ?? this.#logs).trimEnd();
    const rows = output ? paragraph(output, view.width, result?.ok === false ? red : dim, "    ") : [];
    return [
      `  ${dim("└")} ${markOf(result, this.#isOver)} ${dim(state)}`,
      ...(result ? folded(rows, OUTPUT_ROWS, view, "    ") : rows.slice(-OUTPUT_ROWS)),
    ];
  }
}

/** A script that the model is still writing. It shows its end, where the writing is. */
export function draftRows(script: NonNullable<ToolCall["script"]>, view: View): string[] {
  const lines = highlight(script.source.trim(), script.language);
  const shown = view.expanded ? lines : lines.slice(-SOURCE_ROWS);
  const above = lines.length - shown.length;
  const note = above > 0 ? [dim(`… ${plural(above, "line")} above`)] : [];
  return [HEADING, ...hang([...note, ...shown], view.width, GUTTER, GUTTER)];
}

function sourceRows(script: ToolCall["script"], { width }: View): string[] {
  return script ? hang(highlight(script.source.trim(), script.language), width, GUTTER, GUTTER) : [];
}
