import { stripVTControlCharacters } from "node:util";
import { visibleWidth } from "@earendil-works/pi-tui";
import { describe, expect, test } from "@jest/globals";
import fc from "fast-check";
import { highlight } from "../../../client/chat/highlight.ts";
import { requestRows as shownRows } from "../../../client/chat/requests.ts";
import { Transcript } from "../../../client/chat/transcript.ts";
import { NO_USAGE } from "../../../core/usage.ts";

const requestRows = (pending: any, view: any) => shownRows({ pending }, view);
const VIEW = { width: 80, expanded: false };
delete process.env.NO_COLOR;

function feed(events: object[], transcript = new Transcript()) {
  for (const event of events) transcript.apply({ seq: 0, at: 0, ...event } as any);
  return transcript;
}
const textOf = (rows: string[]) => stripVTControlCharacters(rows.join("\n"));
const shown = (events: object[], view = VIEW) => textOf(feed(events).rows(view));

const delta = (text: string, channel = "text") => ({ type: "delta", channel, text });
const script = (source: string, id = "s") => ({
  type: "tool_call",
  id,
  name: "execute_code",
  summary: source,
  script: { language: "typescript", source },
});
const start = (id: string, name: string, extra = {}) => ({
  type: "tool_call",
  id,
  parent: "s",
  name,
  summary: `${name}: ${id}`,
  ...extra,
});
const end = (id: string, name: string, extra = {}) => ({
  ...start(id, name),
  type: "tool_result",
  ok: true,
  preview: "",
  durationMs: 2,
  ...extra,
});
const stop = (state: string) => ({ type: "session", state, usage: NO_USAGE, reason: "Out of steps." });
const approval = (preview: string, tool = "edit_file") =>
  ({
    id: "r",
    kind: "approval",
    tool,
    preview,
    previewLanguage: tool === "shell" ? "bash" : "diff",
    rules: [`${tool}(./**)`],
  }) as any;

describe("the transcript", () => {
  test("shows a command's latest output until it ends, and an edit's diff from then on", () => {
    const output = (text: string) => ({ type: "output", id: "a", parent: "s", text });
    const running = [script("x"), start("a", "shell"), output("old"), output("one\n\u001b[2Jtwo")];
    expect(shown(running)).toContain("○ shell: a\n  │   one\n  │   ␛[2Jtwo\n");
    const diff = { text: "-a\n+b", added: 9, removed: 1, omitted: 8 };
    const over = shown([...running, end("a", "shell"), start("b", "edit_file"), end("b", "edit_file", { diff })]);
    expect(over).not.toContain("two");
    expect(over).toContain("+9 −1 · 2 ms\n  │   -a\n  │   +b\n  │   … 8 more lines");
  });

  test("marks a command by its exit code, whatever its output says", () => {
    const ending = (extra: object) => shown([script("x"), start("a", "shell"), end("a", "shell", extra)]);
    expect(ending({ exitCode: 2 })).toContain("✗ shell: a  exit 2");
    expect(ending({ exitCode: 0, preview: '"exit_code":7' })).toContain("✓ shell: a");
  });

  test("shows a streamed reply once, and drops one that is retracted", () => {
    const transcript = feed([delta("Void words")]);
    expect(textOf(transcript.rows(VIEW))).toContain("● Void words");
    feed([{ type: "retract" }, delta("**Real** "), delta("words")], transcript);
    expect(textOf(transcript.rows(VIEW)).trim()).toBe("● Real words");
    feed([{ type: "provider_metadata" }, { type: "assistant_message", text: "**Real** words" }], transcript);
    expect(textOf(transcript.rows(VIEW)).trim()).toBe("● Real words");
  });

  test("no row changes when a streamed reply becomes final", () => {
    const [thought, text] = ["Let me think. ".repeat(50), "A line.\n\n".repeat(400)];
    const transcript = feed([delta(thought, "reasoning")]);
    transcript.rows(VIEW);
    const streamed = feed([delta(text)], transcript).rows(VIEW);
    feed([{ type: "provider_metadata" }, { type: "reasoning", text: thought }], transcript);
    expect(feed([{ type: "assistant_message", text }], transcript).rows(VIEW)).toEqual(streamed);
  });

  test("highlights a script while it is being written, and shows its end", () => {
    const rows = feed([delta(`${"let a;\n".repeat(40)}const s = "unfin`, "code")]).rows(VIEW);
    expect(rows.at(-1)).toContain("\u001b[35mconst");
    expect(rows.at(-1)).toContain('\u001b[32m"unfin');
    expect(textOf(rows)).toContain("29 lines above");
  });

  test("highlighting changes no character", () => {
    const source = fc.string({ unit: fc.constantFrom(..."<>&\"'`${}/*\n a;#", "&amp;", "</span>", "const ") });
    const keeps = (text: string) => textOf(highlight(text, "typescript")) === text;
    fc.assert(fc.property(source, keeps), { seed: 1, numRuns: 200 });
  });

  test("folds 5,000 reads into a line, and still lists effects and failures", () => {
    const failure = { ok: false, error: { message: "No such file" } };
    const reads = Array.from({ length: 5000 }, (_, n) => [
      start(`f${n}`, "read_file"),
      end(`f${n}`, "read_file", { inline: true, ...(n === 4000 && failure) }),
    ]);
    const events = [script("work()"), ...reads.flat(), start("make", "shell")];
    expect(shown(events).trim().split("\n")).toEqual([
      "▸ Script",
      "  │ work()",
      "  ├ ✗ read_file × 5,000  1 failed",
      "  │ ├ ✗ read_file: f4000  No such file",
      "  ├ ○ shell: make",
      "  └ ○ running",
    ]);
    expect(shown(events, { ...VIEW, expanded: true })).toMatch(/read_file: f49 .*\n.*… and 4,950 more/);
    expect(shown([...events, stop("cancelled")])).toContain("– shell: make  abandoned");
  });

  test("hangs a subagent's calls below it", () => {
    const transcript = feed([script("work()"), start("task", "subagent", { subagent: "child" })]);
    expect(transcript.subagents).toEqual(["child"]);
    transcript.applyBelow("child", start("inner", "grep") as any);
    expect(textOf(transcript.rows(VIEW))).toContain("├ ○ subagent: task\n  │ ├ ○ grep: inner");
    expect(feed([end("task", "subagent")], transcript).subagents).toEqual([]);
  });

  test("a paused script goes on in its own place", () => {
    const events = [script("work()"), start("a", "shell"), stop("paused"), end("a", "shell")];
    expect(shown(events)).toMatch(/✓ shell: a[^]*Out of steps\.\n {2}\/resume/);
  });

  test("a long past costs a frame no more rows than a short one, and they stay in place", () => {
    const turn = (n: number) => [
      { type: "user_message", text: `Question ${n}`, media: [] },
      { type: "assistant_message", text: `Answer ${n}` },
    ];
    const transcript = feed(Array.from({ length: 5000 }, (_, n) => turn(n)).flat());
    const rows = transcript.rows(VIEW);
    expect(rows.length).toBeLessThan(2100);
    expect(textOf(rows)).toMatch(/^ {2}… "perdure show"[^]*Answer 4999$/);
    expect(feed(turn(5000), transcript).rows(VIEW).slice(0, rows.length)).toEqual(rows);
  });

  test("a long reply keeps its code blocks and its numbering", () => {
    const items = Array.from({ length: 200 }, (_, n) => `${n + 1}. An item of the list`).join("\n\n");
    const text = shown([delta(`\`\`\`\n${"# not a heading\n\n".repeat(300)}\`\`\`\n\n${items}`)]);
    expect(text.match(/# not a heading/g)).toHaveLength(300);
    expect(text).toContain("200. An item");
  });

  test("deep nesting and a huge line are shown as text", () => {
    for (const mark of ["> ", "- ", "*a "]) expect(shown([delta(mark.repeat(600))])).toContain(mark.repeat(20));
    expect(shown([delta(`${"é".repeat(20_000)}end`)]).replace(/\s/g, "")).toMatch(/^●é{20000}end$/);
  });

  test("an attached file shows as its mention", () => {
    const text = '<file path="a.md">\nLong\n</file>\n\nSum up @a.md';
    expect(shown([{ type: "user_message", text, media: ["b.png"] }]).trim()).toBe("❯ [b.png] Sum up @a.md");
  });
});

describe("any text, anywhere", () => {
  const everywhere = (text: string) => [
    { type: "user_message", text, media: [text] },
    { type: "reasoning", text },
    { type: "assistant_message", text: `${text}\n\n[${text}](http://a/${text})\n\n\`\`\`${text}\n${text}` },
    script(text),
    start("a", text),
    { type: "log", parent: "s", text },
    end("a", text, { ok: false, error: { message: text } }),
    { type: "retry", target: "model", cause: text, attempt: 1, nextAttemptAt: 0 },
    { type: "notice", level: "warning", text },
    ...["text", "code", "reasoning"].map((channel) => delta(text, channel)),
  ];
  const rowsFor = (text: string, view = VIEW) => [
    ...feed(everywhere(text)).rows(view),
    ...requestRows([approval(text, text)], view),
    ...requestRows([{ kind: "question", message: text, url: text, schema: { enum: [text] } } as any], view),
  ];
  const pieces = ["\u001b[2J", "\u001b]0;title\u0007", "\u009b", "\r", "\b", "\t", "\n", "\u202e", "&#27;"];
  const text = fc.string({ unit: fc.constantFrom(...pieces, "日本語", "👩‍💻", "a ", "|", "`", "*"), maxLength: 30 });

  test("fits the window, with no control character but colours", () => {
    const isSafe = (sample: string, width: number) =>
      rowsFor(sample, { width, expanded: false }).every(
        // oxlint-disable-next-line no-control-regex
        (row) => visibleWidth(row) <= width && !/[\p{Cc}\u202e]/u.test(row.replace(/\u001b\[[\d;]*m/g, "")),
      );
    fc.assert(fc.property(text, fc.integer({ min: 8, max: 60 }), isSafe), { seed: 1, numRuns: 60 });
  });
});

describe("a request", () => {
  test("shows its diff in colour, and the rule that always adds", () => {
    const rows = requestRows([approval("@@ -1 +1 @@\n-old\n+new"), approval("")], VIEW);
    expect(rows.join("\n")).toContain("\u001b[31m-old");
    expect(textOf(rows)).toMatch(/lists the 2 requests that wait[^]*always: adds edit_file\(\.\/\*\*\)/);
  });

  test("never hides a part of a command in silence", () => {
    const request = approval(`echo a${"\n".repeat(100)}rm b`, "shell");
    expect(textOf(requestRows([request], VIEW))).toContain("61 more lines (Ctrl-O)");
    expect(textOf(requestRows([request], { ...VIEW, expanded: true }))).toContain("rm b");
  });
});
