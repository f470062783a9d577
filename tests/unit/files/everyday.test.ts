import { createHash, createHmac } from "node:crypto";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "@jest/globals";
import { modelTools } from "../../../activities/engine/toolbox/model-tools.ts";
import { clip, headOf, shorten, tailOf } from "../../../core/text.ts";
import { createDriver } from "../../support/driver.ts";
import { toolNamed, workspaceWith } from "./harness.ts";

let driver: Awaited<ReturnType<typeof createDriver>>;
beforeAll(async () => void (driver = await createDriver()));

test("grep gives the lines around each match, also of the last one before the limit", async () => {
  const { call } = workspaceWith({ "a.txt": "1\nx2\nx3\n4\n5\n6\nx7\n" });
  const rows = await call("grep", { pattern: "x", context: 1 });
  expect(rows.map(({ before, after }) => [before, after])).toEqual([
    [["1"], ["x3"]],
    [["x2"], ["4"]],
    [["6"], []],
  ]);
  expect(toolNamed("grep").display!(rows, {}).replaceAll("a.txt", "")).toBe("-1-1\n:2:x2\n:3:x3\n-4-4\n-6-6\n:7:x7");
  expect(await call("grep", { pattern: "x", context: 2, limit: 1 })).toEqual([
    { path: "a.txt", line: 2, text: "x2", before: ["1"], after: ["x3", "4"], truncated: true },
  ]);
});

test.each([
  ["Shot 9.41\u202fAM.png", "Shot 9.41 AM.png", '"Shot 9.41\\u202fAM.png"'],
  ["cafe\u0301/it’s.txt", "caf\u00e9/it's.txt", '"cafe\\u0301/it\\u2019s.txt"'],
  ["d\u0430ta.csv", "data.csv", '"d\\u0430ta.csv"'],
  ["a-b.md", "a–b.md", '"a-b.md"'],
])("a miss by a look-alike names %s", async (real, asked, spelt) => {
  const { call } = workspaceWith({ [real]: "a" });
  await expect(call("read_file", { path: asked })).rejects.toThrow(spelt);
  await expect(call("edit_file", { path: asked, old_string: "a", new_string: "b" })).rejects.toThrow(spelt);
});

test("a look-alike that policy hides is not named", async () => {
  const { call } = workspaceWith({ "a–b.txt": "" }, { policy: { denied_paths: ["a–b.txt"] } });
  await expect(call("stat", { path: "a-b.txt" })).rejects.toThrow(/\(ENOENT\)\.$/);
});

test.each(["😀", "e\u0301", "🇸🇪", "👨‍👩‍👧"])("no cut splits %s", (character) => {
  const text = character.repeat(60);
  for (let length = 1; length < text.length; length += 3) {
    const whole = character.repeat(Math.floor(length / character.length));
    expect([headOf(text, length), tailOf(text, length)]).toEqual([whole, whole]);
    expect((shorten(text, length) + clip(text, length)).replaceAll(character, "")).toMatch(/^…\n… \d+ [a-z ]+ …\n$/);
  }
});

test("each change to a text file has a short diff in its result's event", async () => {
  const session = await driver.session({ "a.txt": "1\r\n2\r\n3\r\n", ".npmrc": "token=1" });
  await session.run(`
    await edit_file({ path: "a.txt", old_string: "2", new_string: "two" });
    await write_file({ path: "a.txt", content: "4\\n", append: true });
    await write_file({ path: "b.txt", content: "b\\n".repeat(30) });
    await write_file({ path: "c.txt", content: "c".repeat(500) + "old" });
    await write_file({ path: "c.txt", content: "c".repeat(500) + "new" });
    await write_file({ path: ".npmrc", content: "token=2" });`);
  const diffs = (await session.events("tool_result")).map(({ diff }) => diff);
  expect(diffs[0]).toEqual({ text: "@@ -1,3 +1,3 @@\n 1\n-2\n+two\n 3", added: 1, removed: 1, omitted: 0 });
  expect(diffs.slice(1, 3)).toMatchObject([{ text: "+4" }, { added: 30, omitted: 6 }]);
  expect(diffs[4].text).toMatch(/\n-…c+old\n\+…c+new$/);
  expect(diffs[5]).toBeUndefined();
});

test("the scratch folder needs no approval, commands see it, and it opens nothing else of the home", async () => {
  const session = await driver.session({}, { policy: { allow: ["shell"] } });
  const source = `
    await write_file({ path: "$PERDURE_SCRATCH/a.txt", content: "a" });
    await shell({ command: 'cp "$PERDURE_SCRATCH/a.txt" b.txt', cwd: "$PERDURE_SCRATCH", check: true });
    const refused = await settle([list_directory({ path: "$PERDURE_SCRATCH/.." }), remove({ path: "$PERDURE_SCRATCH", recursive: true })]);
    return [(await glob({ pattern: "$PERDURE_SCRATCH/*.txt" })).length, ...refused.map(({ error }) => error?.code ?? error?.name)];`;
  expect((await session.run(source, { yes: false })).value).toEqual([2, "Denied", "EBUSY"]);
  expect(readdirSync(session.workspace)).toEqual([]);
});

test("scripts hash as Node does, and chmod asks first", async () => {
  const session = await driver.session({ "a.sh": "é" });
  const source = `
    import { createHash, createHmac } from "node:crypto";
    import fs from "node:fs/promises";
    await fs.chmod("a.sh", "750");
    return [
      createHash("sha256").update(await fs.readFile("a.sh")).update("😀").digest("hex"),
      createHmac("sha1", "key").update("ff", "hex").digest("base64url"),
      (await settle(chmod({ path: "a.sh", mode: 644 }))).error?.name,
    ];`;
  expect((await session.run(source, { yes: false })).pending).toMatchObject([{ preview: 'chmod 750 "a.sh"' }]);
  await session.approve();
  expect((await session.drive()).value).toEqual([
    createHash("sha256").update("é😀").digest("hex"),
    createHmac("sha1", "key").update("ff", "hex").digest("base64url"),
    "InvalidArguments",
  ]);
  expect(statSync(join(session.workspace, "a.sh")).mode & 0o777).toBe(0o750);
});

test("view_image shows the model a drawing, and the prompt has no attach_media", async () => {
  const svg = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><rect width="4" height="4"/></svg>';
  const session = await driver.session({ "a.svg": svg, "b.png": "text" });
  const { value } = await session.run(`await view_image({ path: "a.svg" });
    return (await settle(view_image({ path: "b.png" }))).error?.message`);
  expect(value).toContain("not a readable image");
  const stored = (await driver.store.sessions.get(session.sessionId))!;
  const message: any = await driver.store.records.get(stored.checkpoint.transcript!);
  expect(message.content.at(-1)).toMatchObject({ type: "image", mediaType: "image/png" });
  const [{ description }] = modelTools(await driver.services.toolboxes.of(stored));
  expect(description).toContain("view_image");
  expect(description).not.toContain("attach_media");
});

test("the diff of a turn or a session has what commands changed, and not what a person did", async () => {
  const files = { "a.txt": "1\n", "gone.txt": "x\n", "run.sh": "", "private.txt": "" };
  const session = await driver.session(files, { snapshots: true, policy: { denied_paths: ["private.txt"] } });
  const command = "echo 2 >> a.txt; echo é > é.txt; rm gone.txt; chmod +x run.sh; echo x | tee .env private.txt";
  await session.run(`await shell({ command: ${JSON.stringify(command)} })`);
  writeFileSync(join(session.workspace, "theirs.txt"), "by hand\n");
  await session.run('await edit_file({ path: "a.txt", old_string: "2", new_string: "3" })');
  const diff = "--- a/a.txt\n+++ b/a.txt\n@@ -1,2 +1,2 @@\n 1\n-2\n+3\n";
  expect(await session.diff({ turn: "last" })).toEqual({
    turn: 2,
    files: [{ path: "a.txt", change: "changed", added: 1, removed: 1, diff }],
    notes: [],
  });
  expect(await session.diff()).toMatchObject({
    files: [
      { path: "a.txt", added: 1, removed: 0 },
      { path: "gone.txt", change: "deleted", removed: 1 },
      { diff: "run.sh: changed, now executable\n" },
      { path: "é.txt", change: "added", diff: expect.stringContaining("+é\n") },
    ],
    notes: ["Policy hides 1 changed file."],
  });
  await expect(session.diff({ turn: 3 })).rejects.toThrow("has 2 turns");
});

test("a user who may write files but not read them is shown no diff", async () => {
  const settings = { snapshots: true, tools: ["write_file"] };
  const session = await driver.session({ "a.txt": "hidden" }, settings, undefined, { user: "ada" });
  await session.run('await write_file({ path: "a.txt", content: "new" })');
  expect(JSON.stringify(await session.events())).not.toContain("hidden");
  expect(await session.diff()).toMatchObject({ files: [], notes: ["Policy hides 1 changed file."] });
});
