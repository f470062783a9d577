import { expect, test } from "@jest/globals";
import { Timeline } from "../../../client/web/page/session/timeline.ts";
import { rewindNotice } from "../../../core/host/history/rewind-plan.ts";
import { fileBlock, savedFileBlock, splitPrompt, textOf } from "../../../core/transcript.ts";
import { begins, call, logOf, replies, result, retry, script, stops } from "../traces-support.ts";

function timelineOf(...bodies: object[]) {
  const timeline = new Timeline();
  for (const event of logOf(...bodies)) timeline.add(event);
  return timeline;
}
const kinds = (timeline: Timeline) => timeline.turns.map(({ entries }) => entries.map(({ kind }) => kind).join(" "));
const asks = { type: "user_message", text: "Go", media: [] };
const writes = (text: string) => ({ type: "delta", channel: "text", text });
const fails = (id: string, name = "Error") => result(id, { ok: false, error: { name, message: "" } });

test("a reply that is taken back leaves nothing, and one that a cancel cuts off is kept", () => {
  const retried = [begins(1), asks, writes("Lost"), { type: "retract" }, retry("m", { target: "model" })];
  expect(timelineOf(...retried).draft).toMatchObject({ text: "", retry: expect.stringContaining("attempt 2") });
  expect(timelineOf(...retried, writes("Ke"), writes("pt")).draft).toMatchObject({ text: "Kept", retry: "" });
  expect(timelineOf(...retried, writes("Kept"), replies()).draft.text).toBe("");
  expect(timelineOf(...retried, writes("Kept"), stops(1, "cancelled")).turns[0]!.entries[1]).toEqual({
    kind: "reply",
    text: "Kept",
  });
});

test("a resumed turn goes on in its place, and a turn that takes a rewound one's number does not", () => {
  const paused = [begins(1), asks, script("a"), call("a.0", { parent: "a" }), stops(1, "paused")];
  expect(kinds(timelineOf(...paused))).toEqual(["prompt work stop"]);
  const resumed = timelineOf(...paused, begins(1, "again"), result("a.0"), result("a"), stops(1), begins(1), asks);
  expect(kinds(resumed)).toEqual(["prompt work stop", "prompt"]);
  expect(resumed.turns[0]!.entries[1]).toMatchObject({ status: "ok", calls: [{ status: "ok" }] });
});

test("a command's tail shows only while it runs, and a cancel marks all that was open", () => {
  const running = [begins(1), script("a"), call("a.0", { parent: "a" }), { type: "output", id: "a.0", text: "50%" }];
  expect(timelineOf(...running).turns[0]!.entries[0]).toMatchObject({ calls: [{ status: "open", progress: "50%" }] });
  expect(timelineOf(...running, fails("a", "Cancelled")).turns[0]!.entries[0]).toMatchObject({
    status: "cancelled",
    calls: [{ status: "cancelled", progress: undefined }],
  });
});

test("a failed script is offered for an amend until one completes, or the model gets past it", () => {
  const account = { done: ["write_file × 2"], failed: [], uncertain: [], uncertainCount: 0 };
  const failed = [begins(1), script("a"), fails("a"), stops(1, "failed", { account })];
  const looked = [...failed, begins(2), script("b"), result("b"), stops(2)];
  expect(timelineOf(...looked).unfinished?.start.id).toBe("a");
  const amended = timelineOf(...looked, begins(3), script("c"), result("c"), stops(3, "completed", { reused: 2 }));
  expect([amended.unfinished, amended.account]).toEqual([undefined, undefined]);
  expect(timelineOf(begins(1), script("a"), fails("a"), script("b"), result("b"), stops(1)).unfinished).toBeUndefined();
});

test("a prompt's attachments are told from its words", () => {
  const files = [fileBlock('a "b".csv', "1\n\n2"), savedFileBlock("uploads/1/c (1).zip", 12_000)];
  const words = 'Compare them\n\n<file path="typed">\nx\n</file>';
  const names = ['a "b".csv', "uploads/1/c (1).zip"];
  expect(splitPrompt(textOf([...files, { type: "text", text: words }]))).toEqual({ files: names, words });
  expect(splitPrompt(textOf(files))).toEqual({ files: names, words: "" });
});

test("a rewind takes its turns and their amend away, and an undo brings them back", () => {
  const notice = (toTurn: number, isUndo: boolean) => ({
    type: "notice",
    level: "info",
    text: rewindNotice({ sessionId: "s", number: 1, toTurn } as any, isUndo),
  });
  const rewound = [begins(1), asks, stops(1), begins(2), script("a"), fails("a"), stops(2, "failed"), notice(1, false)];
  const shown = (...more: object[]) => {
    const { turns, unfinished } = timelineOf(...rewound, ...more);
    return [turns.map(({ number }) => number), unfinished?.start.id];
  };
  expect(shown()).toEqual([[1], undefined]);
  expect(shown(notice(2, true))).toEqual([[1, 2], "a"]);
  expect(shown(begins(2), script("b"), stops(2), notice(2, true))).toEqual([[1, 2], undefined]);
});
