import { execFileSync, execSync, spawnSync } from "node:child_process";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { captureWorkspace } from "../../../activities/rewind/capture.ts";
import { planRestoration, restore } from "../../../activities/rewind/restore.ts";
import { takeSnapshot } from "../../../activities/rewind/take.ts";
import { Repository } from "../../../core/host/history/repository.ts";
import { tempFolder } from "../../support/basics.ts";

/** Every file and link under a folder, byte for byte. */
function contents(folder: string, prefix = ""): Record<string, string> {
  const at = (name: string) => Buffer.from(`${folder}/${prefix}${name}`, "latin1");
  return Object.assign(
    {},
    ...fs.readdirSync(at(""), "latin1").map((name) => {
      const stats = fs.lstatSync(at(name));
      if (stats.isDirectory()) return contents(folder, `${prefix}${name}/`);
      if (stats.isSymbolicLink()) return { [prefix + name]: `-> ${fs.readlinkSync(at(name))}` };
      return { [prefix + name]: `${(stats.mode & 0o777).toString(8)} ${fs.readFileSync(at(name), "latin1")}` };
    }),
  );
}

function setUp(files: Parameters<typeof tempFolder>[0], homeInside = false) {
  const workspace = tempFolder(files);
  const home = homeInside ? join(workspace, "my home") : tempFolder();
  const repository = new Repository(home, workspace);
  const at = (path: string) => join(workspace, path);
  const write = (path: string, text: string) => {
    fs.mkdirSync(dirname(at(path)), { recursive: true });
    fs.writeFileSync(at(path), text);
  };
  const turn = async (act: () => unknown) => {
    const before = await captureWorkspace(repository, home);
    act();
    return { before, after: await captureWorkspace(repository, home) };
  };
  const takeBack = async (...spans: { before: string; after: string }[]) => {
    const plan = await planRestoration(repository, spans);
    await restore(repository, plan.interval);
    return { ...plan, left: Object.fromEntries(plan.left) };
  };
  const undo = async ({ interval }: { interval: { before: string; after: string } }) =>
    restore(repository, (await planRestoration(repository, [interval], true)).interval);
  const remove = (path: string) => fs.rmSync(at(path), { recursive: true, force: true });
  return { workspace, home, repository, at, write, remove, turn, takeBack, undo };
}

test("bytes, modes and links come back exactly, whatever the user's repository says, and it is not touched", async () => {
  const { workspace, at, write, remove, turn, takeBack, undo } = setUp({
    ".gitattributes": "* text=auto eol=crlf ident filter=shout\n*.u16 working-tree-encoding=UTF-16\n",
    "mixed.txt": "a\r\nb\n$Id$\n",
    "a.u16": "plain\n",
    "bin ary/é\n.dat": new Uint8Array([0, 255, 13, 10]),
    "run.sh": "true",
    "private.txt": "mine",
    "vendor/lib/code.js": "nested",
  });
  for (const folder of [".", "vendor/lib"]) execFileSync("git", ["init", "-q"], { cwd: at(folder) });
  execFileSync("git", ["config", "filter.shout.clean", "tr a-z A-Z"], { cwd: workspace });
  fs.chmodSync(at("run.sh"), 0o755);
  fs.chmodSync(at("private.txt"), 0o600);
  fs.symlinkSync("nowhere", at("link"));
  const notUtf8 = Buffer.concat([Buffer.from(`${workspace}/caf`), Buffer.from([0xe9])]);
  if (process.platform === "linux") fs.writeFileSync(notUtf8, "old name");
  const original = contents(workspace);

  const span = await turn(() => {
    for (const path of ["bin ary", "run.sh", "private.txt", "link"]) remove(path);
    fs.rmSync(notUtf8, { force: true });
    for (const path of ["mixed.txt", "a.u16", "vendor/lib/code.js", "new/deep/file"]) write(path, "changed\n");
  });
  const changed = contents(workspace);
  const done = await takeBack(span);
  expect(contents(workspace)).toEqual(original);
  expect(fs.existsSync(at("new"))).toBe(false);
  expect(done.files).toContainEqual({ path: "bin ary/é\n.dat", action: "create" });

  await undo(done);
  expect(contents(workspace)).toEqual(changed);
});

test("ignored, huge and secret files are named, never stored and never deleted", async () => {
  const { workspace, repository, at, write, remove, turn, takeBack } = setUp({
    ".gitignore": "build/\n",
    "build/out.js": "built",
    ".env": "TOKEN=hunter2",
    ".npmrc": "hunter2",
    "big.bin": "",
  });
  fs.truncateSync(at("big.bin"), 21 * 1024 * 1024);
  const span = await turn(() => {
    remove(".gitignore");
    write("big.bin", "small now");
    write(".env", "TOKEN=hunter3");
  });
  const { files, left } = await takeBack(span);
  expect(files).toEqual([{ path: ".gitignore", action: "create" }]);
  expect(left).toEqual({ "build/": "ignored", "big.bin": "huge", ".env": "secret", ".npmrc": "secret" });
  expect(Object.keys(contents(workspace)).sort()).toEqual([".env", ".gitignore", ".npmrc", "big.bin", "build/out.js"]);
  expect(await repository.git(["cat-file", "--batch", "--batch-all-objects"])).not.toContain("hunter");
});

test.each([
  ["mv data data_old", "data_old/rows.csv"],
  ["mv data/rows.csv rows.csv", "rows.csv"],
  ["mv data/rows.csv notes.txt", "notes.txt"],
  ["mv .env env.bak", "env.bak"],
  ["mv .env env.bak; echo new > .env", "env.bak"],
  ["cat .env > env.bak; rm .env", "env.bak"],
  ["cat data/rows.csv > rows.gz && rm data/rows.csv", "rows.gz"],
  ["cat data/rows.csv > rows.gz && echo 1234 > data/rows.csv", "rows.gz"],
  ["cp .env env.bak; echo broken > .env", "env.bak"],
])("after `%s`, the only copy stays and is named", async (command, copy) => {
  const files = { ".gitignore": "data/", "data/rows.csv": "only", ".env": "only", "notes.txt": "notes", a: "a" };
  const { workspace, at, turn, takeBack } = setUp(files);
  const done = await takeBack(await turn(() => execSync(`${command}; mv a b`, { cwd: workspace })));
  expect(fs.readFileSync(at(copy), "utf8")).toBe("only");
  expect(done.left[copy]).toBe("may be the only copy");
  expect(done.files).toEqual([
    { path: "a", action: "create" },
    { path: "b", action: "delete" },
  ]);
});

test("a copy stays if a later turn removes its ignored original, while builds and new ignored files hold nothing back", async () => {
  const files = { ".gitignore": "data/\ndist/", "data/rows.csv": "only", "dist/a.js": "old" };
  const { at, write, remove, turn, takeBack } = setUp(files);
  const copied = await turn(() => write("copy", "only"));
  const removed = await turn(() => remove("data/rows.csv"));
  const built = await turn(() => ["new.ts", "dist/a.js", "data/more.csv"].map((path) => write(path, "new")));
  expect((await takeBack(copied, removed, built)).files).toEqual([{ path: "new.ts", action: "delete" }]);
  expect(fs.readFileSync(at("copy"), "utf8")).toBe("only");
});

/** Leaves the database as a killed program would, with its log beside it. */
function crashAfter(file: string, sql: string) {
  const source = `new (require("better-sqlite3"))(process.argv[1]).exec(process.argv[2]); process.kill(process.pid, 9)`;
  spawnSync(process.execPath, ["--input-type=commonjs", "-e", source, file, `PRAGMA journal_mode = WAL; ${sql}`]);
}
const GROW = "INSERT INTO t SELECT randomblob(9000) FROM t; PRAGMA wal_checkpoint(TRUNCATE); INSERT INTO t VALUES (3)";
function rowsIn(file: string) {
  const database = new Sqlite(file);
  const found = [
    database.pragma("integrity_check", { simple: true }),
    database.prepare("SELECT * FROM t").all().length,
  ];
  database.close();
  return found;
}

test.each([
  ["ignored", "*.db", "", 3],
  ["huge", "", "CREATE TABLE big AS SELECT zeroblob(21000000); PRAGMA wal_checkpoint(TRUNCATE);", 3],
  ["saved without its log", "*-wal", "", 3],
  ["saved", "", "", 1],
])("a database that is %s goes back with its log, or stays with it", async (_, ignored, fill, rows) => {
  const { at, turn, takeBack } = setUp({ ".gitignore": ignored });
  crashAfter(at("app.db"), `${fill} CREATE TABLE t (x); INSERT INTO t VALUES (1)`);
  const { files } = await takeBack(await turn(() => crashAfter(at("app.db"), GROW)));
  expect([files.length > 0, ...rowsIn(at("app.db"))]).toEqual([rows === 1, "ok", rows]);
});

test("a database is not put back under a log that was written after the turn", async () => {
  const { at, turn, takeBack } = setUp({});
  const run = (sql: string) => new Sqlite(at("app.db")).exec(sql).close();
  run("CREATE TABLE t (x); INSERT INTO t VALUES (1); PRAGMA journal_mode = WAL");
  const interval = await turn(() => run(GROW));
  crashAfter(at("app.db"), "INSERT INTO t VALUES (4)");
  expect((await takeBack(interval)).files).toEqual([]);
  expect(rowsIn(at("app.db"))).toEqual(["ok", 4]);
});

test("a file goes back only as far as someone else's change to it, unless by force", async () => {
  const { repository, at, write, turn, takeBack } = setUp({ between: "old", afterwards: "old" });
  const read = () => ["between", "afterwards"].map((path) => fs.readFileSync(at(path), "utf8"));
  const first = await turn(() => ["between", "afterwards"].map((path) => write(path, "first")));
  write("between", "person");
  const second = await turn(() => write("between", "second"));
  write("afterwards", "person");
  expect((await takeBack(first, second)).left).toEqual({
    afterwards: expect.stringContaining("none of the session's"),
  });
  expect(read()).toEqual(["person", "person"]);
  await restore(repository, (await planRestoration(repository, [first, second], true)).interval);
  expect(read()).toEqual(["old", "old"]);
});

test("copies, and files that were moved and then changed, are taken back", async () => {
  const { workspace, turn, takeBack } = setUp({ ".gitignore": "data/", "data/rows.csv": "rows", a: "a", c: "c" });
  const original = contents(workspace);
  const command = "cp data/rows.csv copy; mv a b; echo more >> b; ln c d";
  await takeBack(await turn(() => execSync(command, { cwd: workspace })));
  expect(contents(workspace)).toEqual(original);
});

test("new files go from a folder that held only ignored ones", async () => {
  const { write, turn, takeBack } = setUp({ ".gitignore": "*.log", "out/a.log": "a", "out/deep/b.log": "b" });
  const made = ["out/deep/more.md", "out/report.md"];
  const { files, left } = await takeBack(await turn(() => made.map((path) => write(path, "new"))));
  expect(files).toEqual(made.map((path) => ({ path, action: "delete" })));
  expect(left).toEqual({ "out/a.log": "ignored", "out/deep/b.log": "ignored" });
});

test("a file that a turn changed and then ignored is restored, and its present state saved", async () => {
  const { at, write, turn, takeBack, undo } = setUp({ "notes.txt": "one" });
  const done = await takeBack(
    await turn(() => {
      write("notes.txt", "two");
      write(".gitignore", "notes.txt");
    }),
  );
  expect(fs.readFileSync(at("notes.txt"), "utf8")).toBe("one");
  await undo(done);
  expect(fs.readFileSync(at("notes.txt"), "utf8")).toBe("two");
});

test("a file that a turn only began to ignore is left and named, unless it is gone", async () => {
  const { at, write, remove, turn, takeBack } = setUp({ "notes.txt": "one", "dir/a": "one", "dir/b": "one" });
  const span = await turn(() => {
    write(".gitignore", "notes.txt\ndir/");
    remove("dir/b");
  });
  for (const path of ["notes.txt", "dir/a"]) write(path, "person");
  const { left } = await takeBack(span);
  const texts = ["notes.txt", "dir/a", "dir/b"].map((path) => fs.readFileSync(at(path), "utf8"));
  expect(texts).toEqual(["person", "person", "one"]);
  expect(left).toEqual({ "notes.txt": "ignored", "dir/": "ignored" });
});

test("a change of permissions alone is taken back, and that can be undone", async () => {
  const { workspace, at, turn, takeBack, undo } = setUp({ closed: "a", open: "b", shared: "c" });
  const chmod = (modes: Record<string, number>) =>
    Object.entries(modes).forEach(([path, mode]) => fs.chmodSync(at(path), mode));
  const usual = fs.statSync(at("open")).mode & 0o777;
  chmod({ closed: 0o600, shared: 0o640 });
  const original = contents(workspace);
  const span = await turn(() => chmod({ closed: usual, open: 0o400, shared: 0o660 }));
  const changed = contents(workspace);
  const done = await takeBack(span);
  expect(contents(workspace)).toEqual(original);
  expect(done.files).toEqual(["closed", "open", "shared"].map((path) => ({ path, action: "restore" })));
  await undo(done);
  expect(contents(workspace)).toEqual(changed);
});

test("what a person changed between and after turns stays, even where it is in the way", async () => {
  const outside = tempFolder({ inner: "not the workspace's" });
  const { workspace, at, write, remove, turn, takeBack } = setUp({ a: "a", b: "b", spot: "file", "dir/inner": "x" });
  const first = await turn(() => write("a", "turn 1"));
  write("b", "person");
  const second = await turn(() => ["spot", "dir"].map(remove));
  write("spot/mine", "person");
  fs.symlinkSync(outside, at("dir"));
  const { left } = await takeBack(first, second);
  expect(left).toEqual({ spot: "in the way", "dir/inner": "in the way" });
  expect(Object.values(contents(workspace)).map((text) => text.replace(/^\d+ /, ""))).toEqual([
    "a",
    "person",
    `-> ${outside}`,
    "person",
  ]);
  expect(fs.readFileSync(join(outside, "inner"), "utf8")).toBe("not the workspace's");
});

test("a home inside the workspace is no part of it, and a damaged cache is rebuilt", async () => {
  const { repository, write, turn, takeBack } = setUp({ a: "a" }, true);
  await turn(() => {});
  fs.writeFileSync(repository.lastIndex, "");
  const { files, left } = await takeBack(await turn(() => ["a", "my home/store.db"].map((path) => write(path, "b"))));
  expect({ files, left }).toEqual({ files: [{ path: "a", action: "restore" }], left: {} });
});

test("any tree can be taken back to any other, also when the restore runs twice", async () => {
  const path = fc.array(fc.constantFrom("a", "b"), { minLength: 1, maxLength: 3 }).map((names) => names.join("/"));
  const tree = fc.array(fc.tuple(path, fc.constantFrom("1", "2", "link")), { maxLength: 6 });
  const property = fc.asyncProperty(tree, tree, async (first, second) => {
    const { workspace, repository, at, write, remove, turn, takeBack } = setUp({});
    const lay = (files: [string, string][]) => {
      ["a", "b"].forEach(remove);
      const laid: string[] = [];
      for (const [name, text] of files) {
        if (laid.some((other) => `${name}/`.startsWith(`${other}/`) || other.startsWith(`${name}/`))) continue;
        laid.push(name);
        write(name, text);
        if (text !== "link") continue;
        remove(name);
        fs.symlinkSync(".", at(name));
      }
    };
    lay(first);
    const original = contents(workspace);
    const { interval: span } = await takeBack(await turn(() => lay(second)));
    expect(contents(workspace)).toEqual(original);
    await restore(repository, span);
    expect(contents(workspace)).toEqual(original);
  });
  await fc.assert(property, { seed: 5, numRuns: 12 });
});

test("without git, a snapshot says so and leaves nothing behind", async () => {
  const { home, workspace, repository } = setUp({ a: "a" });
  const { PATH } = process.env;
  process.env.PATH = tempFolder();
  const snapshot = await takeSnapshot(home, { workspace, traceId: "t" }).finally(() => (process.env.PATH = PATH));
  expect([snapshot, repository.exists]).toEqual([{ off: "git is not installed" }, false]);
});

test("a snapshot that is impossible or too slow says why, and a slow workspace is not tried again at once", async () => {
  const { home, workspace, at } = setUp({ a: "a" });
  const missing = await takeSnapshot(home, { workspace: at("gone"), traceId: "t" });
  expect(missing).toEqual({ off: expect.stringContaining("does not exist") });
  expect(await takeSnapshot(home, { workspace, traceId: "t" })).toEqual({ tree: expect.any(String) });
  const slow = { off: expect.stringContaining("took more than") };
  expect(await takeSnapshot(home, { workspace, traceId: "t" }, AbortSignal.abort())).toEqual(slow);
  expect(await takeSnapshot(home, { workspace, traceId: "t" })).toEqual(slow);
});
