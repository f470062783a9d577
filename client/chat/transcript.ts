import {
  describeResolution,
  type EventBody,
  type SessionEvent,
  type ToolCall,
  type ToolResult,
  type TurnStopped,
} from "../../core/events.ts";
import { formatRetry, formatUsage } from "../../core/format.ts";
import type { Language } from "../../core/settings/scripts.ts";
import { splitPrompt } from "../../core/transcript.ts";
import { Block } from "./block.ts";
import { paintDiffLine } from "./call-details.ts";
import type { CallTree } from "./call-tree.ts";
import { GrowingMarkdown } from "./markdown.ts";
import {
  bold,
  clean,
  cyan,
  dim,
  folded,
  hang,
  italic,
  type Paint,
  paragraph,
  red,
  type View,
  yellow,
} from "./style.ts";
import { draftRows, Work } from "./work.ts";

/** Each row slows every frame. Past the larger number of rows, the oldest are dropped down to the smaller. */
const MAX_ROWS = 4000;
const KEPT_ROWS = 2000;
const PROMPT_ROWS = 12;
const DIFF_ROWS = 300;
const REASONING_ROWS = 2;

type Channel = Extract<EventBody, { type: "delta" }>["channel"];

/** A subagent that is at work, whose own log fills its branch of the tree. */
interface Branch {
  callId: string;
  tree: CallTree;
  work: Work;
}

/** A session's log as rows of the screen. */
export class Transcript {
  /** Of the scripts that the model writes. */
  language: Language = "typescript";
  readonly #blocks: Block[] = [];
  /** What the model is writing now. None of it is final. */
  readonly #drafts = new Map<Channel, { text: string; block: Block }>();
  readonly #working = new Map<string, Work>();
  readonly #branches = new Map<string, Branch>();
  /** Requests by id, and then their calls by id, until each call starts. */
  readonly #asked = new Map<string, string>();
  readonly #decided = new Map<string, string>();
  #retry: Block | undefined;
  #first = 0;

  /** What the session is busy with. */
  get activity(): string {
    if (this.#working.size > 0) return "Running";
    return this.#drafts.has("text") || this.#drafts.has("code") ? "Writing" : "Thinking";
  }

  get subagents(): string[] {
    return [...this.#branches.keys()];
  }

  apply(event: SessionEvent): void {
    switch (event.type) {
      case "user_message":
        return this.prompt(describePrompt(event));
      case "delta":
        return this.#stream(event.channel, event.text);
      case "retract":
        return this.#drafts.clear();
      case "provider_metadata":
        // The final words follow at once, but a script only when it starts.
        this.#drafts.delete("reasoning");
        this.#drafts.delete("text");
        return;
      case "reasoning":
        return this.#add(new Block((view) => reasoningRows(event.text, view, false)));
      case "assistant_message":
        return this.#add(replyBlock(event));
      case "tool_call":
        return this.#start(event);
      case "tool_result":
        return this.#finish(event);
      case "output":
        return this.#working.get(event.parent ?? event.id)?.showOutput(event.id, event.text);
      case "log":
        return this.#working.get(event.parent)?.log(event.text);
      case "retry":
        return this.#noteRetry(event);
      case "approval":
        if (event.request.kind === "approval") this.#asked.set(event.request.id, event.request.callId);
        return;
      case "decision": {
        const callId = this.#asked.get(event.requestId);
        if (callId && event.approved) this.#decided.set(callId, `allowed by ${event.by}`);
        this.#asked.delete(event.requestId);
        return;
      }
      case "resolution":
        return this.say(describeResolution(event), dim);
      case "notice":
        return event.level === "warning" ? this.say(`Warning: ${event.text}`, yellow) : this.say(event.text, dim);
      case "session":
        return event.state === "running" ? undefined : this.#stop(event);
      default:
    }
  }

  /** An event of a subagent's own log. Its scripts' calls hang directly below it. */
  applyBelow(subagent: string, event: SessionEvent): void {
    const branch = this.#branches.get(subagent);
    if (!branch) return;
    if (event.type === "tool_call" && !event.script) this.#startIn(branch.tree, branch.work, event);
    if (event.type === "tool_result") this.#finishIn(branch.tree, branch.work, event);
    if (event.type !== "output") return;
    branch.tree.update(event.id, { output: event.text });
    branch.work.block.changed();
  }

  prompt(text: string): void {
    const rowsOf = (view: View): string[] => paragraph(text, view.width, bold, `${cyan("❯")} `);
    this.#add(new Block((view) => folded(rowsOf(view), PROMPT_ROWS, view, "  ")));
  }

  /** Something for this screen alone, such as a command's output. */
  say(text: string, colour?: Paint): void {
    this.#add(new Block(({ width }) => paragraph(text, width, colour)));
  }

  /** The same for a diff, of which a long one is folded. */
  diff(text: string): void {
    const lines = clean(text).split("\n");
    const summary = lines.splice(lines.lastIndexOf("") + 1);
    const rowsOf = (view: View): string[] => hang(lines.slice(0, KEPT_ROWS).map(paintDiffLine), view.width, "  ");
    if (lines.length > KEPT_ROWS) summary.push('That is too long for the chat. "perdure diff" prints it whole.');
    this.#add(
      new Block((view) => [...folded(rowsOf(view), DIFF_ROWS, view, "  "), ...hang(summary, view.width, "  ")]),
    );
  }

  /** Takes all that is finished off the screen. */
  clear(): void {
    this.#blocks.splice(0, Infinity, ...[...this.#working.values()].map((work) => work.block));
    this.#first = 0;
  }

  rows(view: View): string[] {
    const blocks = [...this.#blocks.slice(this.#first), ...[...this.#drafts.values()].map((draft) => draft.block)];
    let total = 0;
    let kept = 0;
    // From the end, so that opening a long session lays out only what will be shown.
    for (let index = blocks.length - 1; index >= 0 && total <= MAX_ROWS; index--) {
      if (total <= KEPT_ROWS) kept = index;
      total += blocks[index]!.rows(view).length + 1;
    }
    const dropped = total > MAX_ROWS ? Math.min(kept, this.#blocks.length - this.#first) : 0;
    this.#first += dropped;
    const note = this.#first > 0 ? paragraph('… "perdure show" prints what came before.', view.width, dim) : [];
    return note.concat(blocks.slice(dropped).flatMap((block) => ["", ...block.rows(view)]));
  }

  #add(block: Block): void {
    this.#blocks.push(block);
  }

  #stream(channel: Channel, text: string): void {
    const draft = this.#drafts.get(channel) ?? this.#newDraft(channel);
    this.#drafts.set(channel, draft);
    draft.text += text;
    draft.block.grew();
  }

  #newDraft(channel: Channel): { text: string; block: Block } {
    // Reasoning takes its final form now, while it is still in the window and can change cheaply.
    this.#drafts.get("reasoning")?.block.changed();
    const words = { text: "" };
    const draw = (view: View): string[] =>
      channel === "code"
        ? draftRows({ language: this.language, source: words.text }, view)
        : reasoningRows(words.text, view, this.#drafts.size === 1);
    return Object.assign(words, { block: channel === "text" ? replyBlock(words) : new Block(draw) });
  }

  #start(call: ToolCall): void {
    const parent = this.#working.get(call.parent ?? call.id);
    if (call.parent !== undefined) return parent && this.#startIn(parent.calls, parent, call);
    if (parent) return;
    this.#drafts.clear();
    const work = new Work(call);
    this.#working.set(call.id, work);
    this.#add(work.block);
  }

  #startIn(tree: CallTree, work: Work, call: ToolCall): void {
    const below = tree.start(call, this.#decided.get(call.id));
    this.#decided.delete(call.id);
    if (below && call.subagent) this.#branches.set(call.subagent, { callId: call.id, tree: below, work });
    work.block.changed();
  }

  #finish(result: ToolResult): void {
    const work = this.#working.get(result.parent ?? result.id);
    if (!work) return;
    if (result.parent !== undefined) return this.#finishIn(work.calls, work, result);
    work.end(result);
    this.#working.delete(result.id);
    for (const [id, branch] of this.#branches) if (branch.work === work) this.#branches.delete(id);
  }

  #finishIn(tree: CallTree, work: Work, result: ToolResult): void {
    tree.finish(result);
    work.block.changed();
    if (result.name !== "subagent") return;
    for (const [id, branch] of this.#branches) if (branch.callId === result.id) this.#branches.delete(id);
  }

  #noteRetry(retry: Extract<SessionEvent, { type: "retry" }>): void {
    const { id, target } = retry;
    const text = formatRetry(retry);
    if (target === "tool") {
      for (const work of this.#working.values()) {
        work.calls.update(id, { remark: text });
        work.block.changed();
      }
      return;
    }
    if (this.#retry && this.#blocks.at(-1) === this.#retry) this.#blocks.pop();
    this.say(text, yellow);
    this.#retry = this.#blocks.at(-1);
  }

  #stop({ state, error, reason, usage }: TurnStopped): void {
    const cutShort = this.#drafts.get("text");
    if (cutShort && state === "cancelled") this.#add(replyBlock(cutShort));
    this.#drafts.clear();
    if (state === "paused")
      return this.say(`${reason}\n/resume goes on, and /resume LIMIT VALUE raises a limit.`, yellow);
    for (const work of this.#working.values()) work.end();
    for (const open of [this.#working, this.#branches, this.#asked, this.#decided]) open.clear();
    if (state === "failed") this.say(`Failed. ${error?.name}: ${error?.message}\n/resume tries again.`, red);
    if (state === "cancelled") this.say("Cancelled.", yellow);
    if (state === "completed" && usage.steps > 0) this.say(formatUsage(usage), dim);
  }
}

function replyBlock(words: { text: string }): Block {
  const markdown = new GrowingMarkdown();
  return new Block((view) =>
    markdown
      .rows(words.text, { ...view, width: Math.max(2, view.width - 2) })
      .map((row, index) => (index === 0 ? `● ${row}` : row && `  ${row}`)),
  );
}

function reasoningRows(text: string, view: View, isDraft: boolean): string[] {
  const rows = paragraph(text.trim(), view.width, (line) => dim(italic(line)), `${dim("∴")} `);
  if (view.expanded || !isDraft) return folded(rows, REASONING_ROWS, view, "  ");
  return [...rows.slice(0, 1), ...rows.slice(1).slice(-REASONING_ROWS)];
}

/** An attached file is shown by its name, as it was typed. */
function describePrompt({ text, media }: Extract<EventBody, { type: "user_message" }>): string {
  const { files, words: typed } = splitPrompt(text);
  return [...[...media, ...files].filter((name) => !typed.includes(name)).map((name) => `[${name}]`), typed].join(" ");
}
