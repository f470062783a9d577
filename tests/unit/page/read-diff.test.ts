import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { previewOfAppend, previewOfChange } from "../../../activities/tools/files/preview.ts";
import { readDiff } from "../../../client/web/page/text/read-diff.ts";

test("each line of a diff is shown under its own number, even one that looks like a header", async () => {
  const lines = fc.array(fc.constantFrom("a", "b", "", "-- a", "++ b", "@@ -1 +1 @@", " c", "\\ d"), { maxLength: 20 });
  const text = (list: string[]) => Buffer.from(list.map((line) => `${line}\n`).join(""));
  const holds = fc.asyncProperty(lines, lines, async (before, after) => {
    const read = readDiff(await previewOfChange("f", text(before), () => text(after)));
    const of = (...kinds: string[]) => read.filter(({ kind }) => kinds.includes(kind));
    expect([of("file").length, of("text")]).toEqual([1, []]);
    for (const line of of("removed", "same")) expect(line.text).toBe(before[line.before! - 1]);
    for (const line of of("added", "same")) expect(line.text).toBe(after[line.after! - 1]);
    expect(of("added").length - of("removed").length).toBe(after.length - before.length);
  });
  await fc.assert(holds, { seed: 1, numRuns: 60 });
});

test("an append has no numbers, and text around a diff is not taken for changes", () => {
  expect(readDiff(previewOfAppend("log", Buffer.from("x\n"))).slice(2)).toEqual([{ kind: "added", text: "x" }]);
  const kinds = readDiff("- why\n--- a\n+++ a\n@@ -1 +1 @@\n-x\n+y\n- a run\n").map(({ kind }) => kind);
  expect(kinds).toEqual(["text", "file", "hunk", "removed", "added", "text"]);
});
