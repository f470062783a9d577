import { colourOfDiffLine, linesOfDiff } from "../../core/changes.ts";
import {
  type Decision,
  describeResolution,
  markedSummary,
  type SessionEvent,
  type ToolCall,
  type ToolResult,
} from "../../core/events.ts";
import { formatDuration, formatRetry } from "../../core/format.ts";
import { clip, oneLine, plural } from "../../core/text.ts";
import { showBriefly, type Style, write } from "./io.ts";

const SCRIPT_LINES = 30;
const DIFF_LINES = 12;
/** A script's calls past this many are counted instead of listed. Failures are always listed. */
const LISTED_CALLS = 200;
/** The same for the calls that an amend reuses, so that they do not bury the new ones. */
const LISTED_REUSED = 5;

/** Prints a session's events as plain lines: the model's words on standard output, and what it does on `work`. */
export class EventPrinter {
  readonly #work: NodeJS.WriteStream;
  readonly #echoPrompts: boolean;
  #midLine = false;
  #streamed = false;
  #calls = 0;
  #reused = { listed: 0, unlisted: 0 };
  #plan: string | undefined;
  #diffs = 0;
  #lastLine = "";
  /** The end of a running command's output, which stays below all else. */
  #tail: { id: string; erase(): void } | undefined;
  /** Requests that may have a prompt on the screen, which a tail must not draw over. */
  readonly #asking = new Set<string>();

  constructor(options: { work: NodeJS.WriteStream; echoPrompts: boolean }) {
    this.#work = options.work;
    this.#echoPrompts = options.echoPrompts;
  }

  print(event: SessionEvent): void {
    switch (event.type) {
      case "user_message":
        if (this.#echoPrompts)
          this.#line(`> ${[...event.media.map((name) => `[${name}]`), clip(event.text, 2000)].join(" ")}`, "bold");
        return;
      case "delta":
        // A retry takes a reply's pieces back, which a pipe or a file cannot do. Those get each reply once it is whole.
        if (event.channel !== "text" || !process.stdout.isTTY) return;
        this.#streamed = true;
        return this.#say(event.text);
      case "retract":
        if (this.#streamed) this.#line("(That reply broke off, and is void.)", "yellow");
        this.#streamed = false;
        return;
      case "assistant_message":
        if (!this.#streamed) this.#say(event.text);
        this.#streamed = false;
        return this.endLine();
      case "reasoning":
        return this.#line(oneLine(event.text, 200), "dim");
      case "tool_call":
        return this.#call(event);
      case "tool_result":
        return this.#result(event);
      case "output":
        if (this.#asking.size > 0) return;
        this.endLine();
        this.#tail = {
          id: event.id,
          erase: showBriefly(
            this.#work,
            event.text.split("\n").map((line) => `    ${line}`),
          ),
        };
        return;
      case "log":
        return this.#line(event.text.replace(/^/gm, "  │ "));
      case "retry":
        return this.#line(`  ${formatRetry(event)}`, "yellow");
      case "approval":
        this.#asking.add(event.request.id);
        this.#countReused();
        return this.endLine();
      case "decision":
        this.#asking.delete(event.requestId);
        return this.#decision(event);
      case "resolution":
        return this.#line(describeResolution(event), "dim");
      case "notice":
        return this.#line(
          event.level === "warning" ? `Warning: ${event.text}` : event.text,
          event.level === "warning" ? "yellow" : "dim",
        );
      default:
    }
  }

  endLine(): void {
    this.#eraseTail();
    if (this.#midLine) write(process.stdout, "\n");
    this.#midLine = false;
  }

  #eraseTail(): void {
    this.#tail?.erase();
    this.#tail = undefined;
  }

  /** A plan takes one line, however many calls it covers, and `--yes` none. */
  #decision({ tool, approved, by, plan, yes }: Decision): void {
    if (yes || (plan !== undefined && plan === this.#plan)) return;
    this.#plan = plan ?? this.#plan;
    this.#line(
      plan ? `  plan ${plan}: accepted by ${by}` : `  ${tool}: ${approved ? "accepted" : "denied"} by ${by}`,
      "dim",
    );
  }

  #call(call: ToolCall): void {
    const { parent, summary, script, name, reused, walk } = call;
    if (reused && this.#reused.listed === LISTED_REUSED) return void this.#reused.unlisted++;
    if (reused) this.#reused.listed++;
    if (parent && (reused || ++this.#calls <= LISTED_CALLS))
      this.#line(`  → ${markedSummary(call)}`, reused || walk ? "dim" : "cyan");
    if (parent) return;
    this.#calls = this.#diffs = this.#reused.listed = 0;
    this.#asking.clear();
    this.#plan = undefined;
    // A script from `run-script` is not printed back to its author, and none is printed at each lap.
    if (!script || name === "script" || call.lap) return this.#line(`● ${summary}`, "cyan");
    const lines = script.source.trim().split("\n");
    const rest = lines.length > SCRIPT_LINES ? [`… ${plural(lines.length - SCRIPT_LINES, "more line")}`] : [];
    this.#line(`● ${name}`, "cyan");
    this.#line([...lines.slice(0, SCRIPT_LINES), ...rest].map((line) => `    ${clip(line, 400)}`).join("\n"), "dim");
  }

  #result({ id, parent, name, summary, error, diff, durationMs, walk }: ToolResult): void {
    if (walk) return;
    if (this.#tail?.id === id) this.#eraseTail();
    if (diff && ++this.#diffs <= LISTED_CALLS) {
      // Calls may run side by side, so a diff that does not follow its call names it.
      if (!this.#lastLine.endsWith(summary)) this.#line(`    ${summary}`, "dim");
      for (const line of linesOfDiff(diff, DIFF_LINES)) this.#line(`    ${line}`, colourOfDiffLine(line) ?? "dim");
    }
    if (!parent) this.#countReused();
    if (!parent && this.#calls > LISTED_CALLS)
      this.#line(`  … and ${plural(this.#calls - LISTED_CALLS, "more call")}`, "cyan");
    if (error && (parent ?? name !== "script")) this.#line(`  ✗ ${oneLine(error.message, 300)}`, "red");
    else if (!error && !parent) this.#line(`  ✓ ${formatDuration(durationMs)}`, "green");
  }

  #say(text: string): void {
    this.#eraseTail();
    write(process.stdout, text);
    if (text) this.#midLine = !text.endsWith("\n");
  }

  #countReused(): void {
    const { unlisted } = this.#reused;
    this.#reused.unlisted = 0;
    if (unlisted > 0) this.#line(`  … and ${plural(unlisted, "more reused call")}`, "dim");
  }

  #line(text: string, style?: Style): void {
    this.#countReused();
    this.endLine();
    this.#lastLine = text;
    write(this.#work, `${text}\n`, style);
  }
}
