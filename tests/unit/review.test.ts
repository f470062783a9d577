import { describe, expect, test } from "@jest/globals";
import { fitAnswer } from "../../client/sessions/fit-answer.ts";
import { planLines } from "../../client/terminal/listing.ts";
import { readCallNumbers } from "../../client/terminal/replies.ts";
import { listingOf, Review } from "../../client/terminal/review.ts";
import { describeAnswer } from "../../core/choices.ts";

const command = (text: string, extra = {}): any => ({
  kind: "approval",
  id: text,
  callId: "script.1",
  tool: "shell",
  arguments: { command: text },
  summary: `shell: ${text}`,
  preview: text,
  previewLanguage: "bash",
  rules: [],
  firm: true,
  verdict: "ask",
  ...extra,
});
const touches = Array.from({ length: 150 }, (_, n) => command(n === 77 ? "touch x; rm -r data" : `touch f${n}`));
const textOf = (lines: { text: string }[] = []) => lines.map(({ text }) => text).join("\n");

/** A review whose decisions are noted, and whose script has whichever plan was named last. */
function open() {
  const approved: object[] = [];
  const state = { planId: "" };
  const perdure = {
    approve: async (_: string, options: object) => approved.push(options),
    plan: async () => ({ id: state.planId, complete: true, calls: touches }),
    request: async () => command(`echo ${"long ".repeat(10_000)}END`),
  };
  const review = new Review(perdure as any, "session");
  const arrives = (id: string) => review.update([command("touch f0", { plan: { id: (state.planId = id) } })]);
  const type = (line: string, seen = review.shown!) => review.read(line, seen)!();
  return { review, approved, arrives, type };
}

describe("a reply", () => {
  test("never approves a plan that came after it was begun", async () => {
    const { review, approved, arrives, type } = open();
    await review.update([command("touch f0")]);
    const alone = review.shown;
    await arrives("first");
    const first = review.shown;
    await arrives("second");
    await type("plan", alone);
    await type("y", alone);
    await type("plan except 1, 3-4", first);
    expect(approved).toEqual([{ request: "touch f0" }, { plan: "first", strike: [0, 2, 3] }]);
  });

  test("all lists the odd one out first, and covers nothing that came later", async () => {
    const { review, approved, type } = open();
    await review.update(touches);
    await type("all");
    await review.update([...touches, command("rm later")]);
    expect(textOf(listingOf(review.shown!))).toMatch(/^- shell: touch x; rm -r data\n[^]*shortened: 14 of 150/);
    expect(approved).toEqual([]);
    await type("y");
    expect(approved).toEqual([{ request: touches.map(({ id }) => id) }]);
  });

  test("view pages through all of a call that was shortened", async () => {
    const { review, type } = open();
    await review.update([command("echo long …", { shortened: "hash" })]);
    const pages = [];
    for (await type("view"); review.shown!.reading; await type("")) pages.push(listingOf(review.shown!)!.slice(0, -1));
    expect(pages.length).toBeGreaterThan(1);
    expect(textOf(pages.flat()).replaceAll("\n", "")).toBe(`echo ${"long ".repeat(10_000)}END`);
  });

  test.each(["", "0", "3-2", "two", "1-99999999999", "1-100000,1-100000"])("cannot strike out %j", (text) => {
    expect(() => readCallNumbers(text)).toThrow("by their numbers");
  });
});

test("a brief plan keeps the odd call, its number, and the calls that it does not cover", () => {
  const calls = [...touches, command("echo ‹unknown›", { firm: false }), command("sudo x", { verdict: "deny" })];
  expect(textOf(planLines({ id: "p", complete: true, calls }, { room: 10 }))).toMatch(
    /^Plan p: 150 commands; 1 not known in full; 1 denied[^]* 78\. shell: touch x; rm[^]*not cover these:\n151\.[^]*Denied by policy:\n152\.[^]*shortened/,
  );
});

test.each<[object, string, string, unknown]>([
  [{ enum: ["red", "green"] }, "1. red\n2. green", "2", "green"],
  [{ enum: ["red", "green"] }, "1. red\n2. green", "red", "red"],
  [{ enum: [2, 1] }, "- 2\n- 1", "2", 2],
  [{ oneOf: [{ const: "r", title: "Red" }] }, "1. Red", "1", "r"],
  [{ type: "object", properties: { size: { enum: ["S", "L"] } } }, "1. S\n2. L", "2", { size: "L" }],
  [{ type: "array", items: { enum: ["a", "b", "c"] } }, "1. a\n2. b\n3. c", "1, 3", ["a", "c"]],
])("the choice %j is listed, and answered from the list", (schema, list, typed, value) => {
  expect(describeAnswer(schema as any).join("\n")).toContain(list);
  expect(fitAnswer(typed, schema as any)).toEqual(value);
});
