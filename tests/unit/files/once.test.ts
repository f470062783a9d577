import { once } from "node:events";
import { appendFileSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Worker } from "node:worker_threads";
import { afterAll, describe, expect, test } from "@jest/globals";
import { createSqlSource } from "../../../activities/tools/sql/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { claimIn } from "./fixtures/claim.js";
import { toolNamed, workspaceWith } from "./harness.ts";

const thaw = new Int32Array(new SharedArrayBuffer(4));
const thread = new Worker(new URL("fixtures/attempt.js", import.meta.url), { workerData: thaw, execArgv: [] });
const report = async () => JSON.parse(JSON.stringify((await once(thread, "message"))[0]));
const source = createSqlSource();
afterAll(async () => {
  Atomics.store(thaw, 0, 1);
  Atomics.notify(thaw, 0);
  thread.postMessage({ close: true });
  await Promise.all([once(thread, "exit"), source.close!()]);
});

const LOST = { error: "The claim was lost" };
const visible = (tree: Record<string, string>) =>
  Object.fromEntries(Object.entries(tree).filter(([name]) => !name.includes(".perdure-tmp-")));

/** Yields a first attempt frozen at each of its points in turn. Until it thaws, it is as good as dead. */
async function* frozenAttempts(files: Record<string, string>, name: string, args: any) {
  const tool = name === "sql" ? (await source.offer(undefined as any)).tools[0]! : toolNamed(name);
  for (let freezeAt = 0; ; freezeAt++) {
    const place = workspaceWith(files);
    const claimFile = join(tempFolder(), "claim");
    const { log: _, env: __, ...session } = place.session;
    Atomics.store(thaw, 0, 0);
    thread.postMessage({ name, args, context: { ...session, env: {}, callId: "call" }, claimFile, freezeAt });
    if (!(await report()).frozen) return expect(freezeAt).toBeGreaterThan(2);
    const next = () => callContext(place.session, { callId: "call", recovering: true, claim: claimIn(claimFile) });
    yield {
      ...place,
      run: async (other: any) => tool.run(other, callContext(place.session)),
      retry: async () => tool.run(args, next()),
      interrupt: () => tool.interrupt!(args, next()),
      thaw() {
        Atomics.store(thaw, 0, 1);
        Atomics.notify(thaw, 0);
        return report();
      },
      /** Puts the workspace back as it began, so that a repeat would succeed and show. */
      reset() {
        for (const entry of readdirSync(place.at("."))) rmSync(place.at(entry), { recursive: true });
        for (const [path, content] of Object.entries(files)) {
          mkdirSync(dirname(place.at(path)), { recursive: true });
          writeFileSync(place.at(path), content);
        }
        return place.tree();
      },
    };
  }
}

describe.each([
  ["write_file", { path: "a", content: "new" }, { a: "old" }, { a: "new" }, { bytes: 3 }],
  ["write_file", { path: "d/a", content: "x", overwrite: false }, {}, { "d/": "", "d/a": "x" }, { bytes: 1 }],
  ["edit_file", { path: "a", old_string: "x", new_string: "xy" }, { a: "x" }, { a: "xy" }, { replacements: 1 }],
  ["edit_file", { path: "a", old_string: "x", new_string: "z" }, { a: "x" }, { a: "z" }, { replacements: 1 }],
  ["mkdir", { path: "d/e" }, {}, { "d/": "", "d/e/": "" }, null],
  ["move", { from: "a", to: "b" }, { a: "1", b: "2" }, { b: "1" }, null],
  ["remove", { path: "a" }, { a: "1" }, {}, null],
  ["remove", { path: "d", recursive: true }, { "d/e/a": "1" }, {}, null],
])("%s %j", (name, args, files: Record<string, string>, after, value) => {
  test("happens once wherever its first attempt stops, and not again when that thaws", async () => {
    for await (const first of frozenAttempts(files, name, args)) {
      expect(await first.retry()).toEqual(value);
      expect(await first.retry()).toEqual(value);
      expect(first.tree()).toEqual(after);
      const before = first.reset();
      expect([LOST, { value }]).toContainEqual(await first.thaw());
      expect(first.tree()).toEqual(before);
    }
  });

  test("a cancel tells truly whether it happened, and then nothing more does", async () => {
    const seen = new Set();
    for await (const first of frozenAttempts(files, name, args)) {
      const result = await first.interrupt();
      expect(await first.interrupt()).toEqual(result);
      expect(result ? [LOST, { value }] : [LOST]).toContainEqual(await first.thaw());
      if (result) expect([result.value, first.tree()]).toEqual([value, after]);
      // A parent folder made on the way may stay, empty.
      else expect({ ...first.tree(), "d/": "" }).toEqual({ ...workspaceWith(files).tree(), "d/": "" });
      seen.add(result !== undefined);
    }
    expect(seen.size).toBe(2);
  });
});

test.each([
  ["thaws", false],
  ["is retried", true],
])("an edit loses no other worker's edit when it %s", async (_, retried) => {
  const edit = { path: "a", old_string: "1", new_string: "1one" };
  for await (const first of frozenAttempts({ a: "1 2" }, "edit_file", edit)) {
    await first.run({ path: "a", old_string: "2", new_string: "2two" });
    if (retried) await first.retry();
    const outcome = await first.thaw();
    if (!retried) expect(outcome).toEqual({ value: { replacements: 1 } });
    expect(first.tree()).toEqual({ a: "1one 2two" });
  }
});

describe("an append", () => {
  const append = { path: "a", content: "+", append: true };
  const endOf = (attempt: Promise<unknown>) =>
    attempt.then(
      (result) => (result ? "done" : "stopped"),
      (error) => error.name,
    );

  test.each([
    ["retry", ["done", "OutcomeUnknown"]],
    ["interrupt", ["stopped", "OutcomeUnknown", "done"]],
  ] as const)("never happens twice, and a %s tells what it can know", async (next, endings) => {
    const seen = new Set();
    for await (const first of frozenAttempts({ a: "x" }, "write_file", append)) {
      // Another program adds the same text, which must not pass for this call's.
      appendFileSync(first.at("a"), "+");
      const ending = await endOf(first[next]());
      expect(await endOf(first[next]())).toBe(ending);
      await first.thaw();
      expect(first.tree()).toEqual({ a: ending === "stopped" ? "x+" : "x++" });
      seen.add(ending);
    }
    expect([...seen]).toEqual(endings);
  });

  test("is not undone by another worker's edit", async () => {
    for await (const first of frozenAttempts({ a: "x" }, "edit_file", {
      path: "a",
      old_string: "x",
      new_string: "y",
    })) {
      await first.call("write_file", append);
      await first.thaw();
      expect(first.tree()).toEqual({ a: "y+" });
    }
  });
});

test("a new file whose staged content something else deleted does not pass for written", async () => {
  for await (const first of frozenAttempts({}, "write_file", { path: "a", content: "x" })) {
    for (const entry of readdirSync(first.at("."))) if (entry !== "a") rmSync(first.at(entry), { recursive: true });
    const ending = await first.retry().catch((error) => error.name);
    await first.thaw();
    expect(visible(first.tree())).toEqual(ending === "OutcomeUnknown" ? {} : { a: "x" });
  }
});

test("a staged file that something else deleted does not pass for a finished write", async () => {
  for await (const first of frozenAttempts({ a: "x" }, "edit_file", { path: "a", old_string: "x", new_string: "x+" })) {
    for (const entry of readdirSync(first.at("."))) if (entry !== "a") rmSync(first.at(entry), { recursive: true });
    await first.retry();
    await first.thaw();
    expect(visible(first.tree())).toEqual({ a: "x+" });
  }
});

test("an interrupted move whose two ends have both changed is reported, not repeated", async () => {
  const names = new Set();
  for await (const first of frozenAttempts({ a: "1" }, "move", { from: "a", to: "b" })) {
    if (first.tree().b) {
      await first.call("write_file", { path: "a", content: "new" });
      await first.call("write_file", { path: "b", content: "newer" });
      await first.retry().catch((error) => names.add(error.name));
      expect(first.tree()).toEqual({ a: "new", b: "newer" });
    }
    await first.thaw();
  }
  expect([...names]).toEqual(["OutcomeUnknown"]);
});

describe("sql on a workspace file", () => {
  const write = { db_path: "a.db", query: "CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t VALUES (7) RETURNING n" };

  test("happens once wherever its first attempt stops", async () => {
    for await (const first of frozenAttempts({}, "sql", write)) {
      expect(await first.retry()).toEqual([{ n: 7 }]);
      await first.thaw();
      expect(await first.run({ db_path: "a.db", query: "SELECT n FROM t" })).toEqual([{ n: 7 }]);
      expect(
        JSON.stringify(await first.run({ db_path: "a.db", query: "SELECT outcome FROM _perdure_calls" })),
      ).not.toContain("7");
    }
  });

  test("a thawed attempt leaves alone a new database of the same name", async () => {
    for await (const first of frozenAttempts({}, "sql", write)) {
      await first.retry();
      first.reset();
      await first.run({ db_path: "a.db", query: "CREATE TABLE t (n)" });
      await first.thaw();
      expect(await first.run({ db_path: "a.db", query: "SELECT n FROM t" })).toEqual([]);
    }
  });

  test("VACUUM INTO is finished or found done", async () => {
    for await (const first of frozenAttempts({ "a.db": "" }, "sql", { db_path: "a.db", query: "VACUUM INTO 'b.db'" })) {
      expect(await first.retry()).toEqual([]);
      await first.thaw();
      expect(Object.keys(first.tree())).toEqual(["a.db", "b.db"]);
    }
  });
});
