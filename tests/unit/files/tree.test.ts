import { execFileSync } from "node:child_process";
import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { fileTools } from "../../../activities/tools/files/index.ts";
import { policyContextOf } from "../../../activities/engine/policy-context.ts";
import { decide } from "../../../core/policy/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { callContext } from "../../support/tool-context.ts";
import { toolNamed, workspaceWith } from "./harness.ts";

const filled = (names: string[], content = "hit\n") => Object.fromEntries(names.map((name) => [name, content]));

describe("glob", () => {
  const { call, at } = workspaceWith(
    filled([
      "b.ts",
      "a.ts",
      ".hidden.ts",
      "src/x.tsx",
      "src/deep/y.ts",
      "new\nline.ts",
      "app/(shop)/[id]/p.md",
      ".git/z.ts",
    ]),
  );

  test.each([
    [{ pattern: "**/*.ts" }, [".hidden.ts", "a.ts", "b.ts", "new\nline.ts", "src/deep/y.ts"]],
    [{ pattern: "./src/**/*.{ts,tsx}" }, ["src/deep/y.ts", "src/x.tsx"]],
    [{ pattern: "{a.ts,src/deep/*}" }, ["a.ts", "src/deep/y.ts"]],
    [{ pattern: "*", path: "src" }, ["src/x.tsx"]],
    [{ pattern: "src/*", folders: true }, ["src/deep", "src/x.tsx"]],
    [{ pattern: at("src/*") }, ["src/x.tsx"]],
    [{ pattern: "src/deep/" }, ["src/deep/y.ts"]],
    [{ pattern: "[!a].ts" }, ["b.ts"]],
    [{ pattern: "app/(shop)/[id]/*" }, ["app/(shop)/[id]/p.md"]],
    [{ pattern: "missing/**" }, []],
  ])("%j", async (args, paths) => expect(await call("glob", args)).toEqual(paths));

  test("a hundred at once all answer", async () => {
    const answers = await Promise.all(Array.from({ length: 100 }, () => call("glob", { pattern: "a.*" })));
    expect(answers).toEqual(Array(100).fill(["a.ts"]));
  });

  test("agrees with Git about what is ignored", async () => {
    const { call, at } = workspaceWith({
      ".gitignore": "\ufeff*.log\r\n!keep.log\r\nbuild/\r\n/top\r\n# note\r\n",
      "sub/.gitignore": "!build/\n!mine.log\nlocal\n",
      ...filled(["a.log", "A.LOG", "keep.log", "top", "local", "build/a", "sub/top", "sub/local", "sub/mine.log"]),
      ...filled(["sub/build/b", "sub/build/c.log", "..."]),
    });
    const git = (...args: string[]) => execFileSync("git", args, { cwd: at("."), encoding: "utf8" });
    git("init", "-q");
    const listed = git("-c", "core.ignoreCase=false", "ls-files", "-o", "--exclude-per-directory=.gitignore");
    expect(await call("glob", { pattern: "**" })).toEqual(listed.trim().split("\n").sort());
    expect(await call("glob", { pattern: "build/*" })).toEqual(["build/a"]);
    expect(await call("grep", { pattern: "hit", glob: "a*" })).toEqual([]);
    expect(await call("grep", { pattern: "hit", path: "build" })).toHaveLength(1);
    expect(await call("grep", { pattern: "hit", glob: "a*", gitignore: false })).toHaveLength(2);
  });
});

describe("ignored files", () => {
  const { call, session, at } = workspaceWith({
    ".git/info/exclude": "*.tmp\n",
    ".gitignore": "*.log\nnode_modules/\ndata/*\n/app/out/\n",
    "logs/.gitkeep": "",
    "logs/crashed.log": "hit\n\0\0\0\nhit again\n",
    ...filled(["logs/a.log", "data/2024/b.csv", "lib/node_modules/c.js"]),
    ...filled(["app/d.js", "app/e.log", "app/f.tmp", "app/out/g.js", "app/node_modules/d.js"]),
  });

  test.each([
    ["glob", { pattern: "logs/a.log" }, ["logs/a.log"]],
    ["glob", { pattern: "logs/a*" }, ["logs/a.log"]],
    ["glob", { pattern: "**/e.log" }, ["app/e.log"]],
    ["glob", { pattern: "**/d.js" }, ["app/d.js"]],
    ["glob", { pattern: "data/**" }, ["data/2024/b.csv"]],
    ["glob", { pattern: "app/**" }, ["app/d.js"]],
    ["grep", { pattern: "hit", path: "logs" }, ["logs/a.log"]],
    ["grep", { pattern: "hit", path: "app" }, ["app/d.js"]],
    ["grep", { pattern: "hit", path: "lib" }, []],
    ["grep", { pattern: "again", path: "logs/crashed.log" }, ["logs/crashed.log"]],
    ["grep", { pattern: "again", glob: "crashed.log" }, ["logs/crashed.log"]],
  ])("count where they are what is named: %s %j", async (name, args, paths) => {
    expect((await call(name, args)).map((row: any) => row.path ?? row)).toEqual(paths);
  });

  test.each([
    ["app", "d.js"],
    ["data", "2024/b.csv"],
  ])("follow the repository's rules in its subfolder %s, unless those hide all", async (folder, path) => {
    const found = await toolNamed("glob").run({ pattern: "**" }, callContext({ ...session, workspace: at(folder) }));
    expect([...(found as string[])]).toEqual([path]);
  });

  test.each(["glob", "grep"])("are mentioned when %s finds nothing", (name) => {
    const { warn, display } = toolNamed(name);
    expect([warn!([], {}), display!([], {})]).toEqual(Array(2).fill(expect.stringContaining("gitignore: false")));
    expect([warn!([], { gitignore: false }), warn!(["a"], {})]).toEqual([undefined, undefined]);
  });
});

describe("grep", () => {
  const { call } = workspaceWith({
    "a.ts": "\ufeffconst total = 1;\r\nconst totals = f(x);\r\n",
    "docs/b.md": Buffer.from("\ufeffTotal é\n", "utf16le"),
    "c.bin": "total\0\0",
    long: `${"x".repeat(5000)}needle${"y".repeat(5000)}`,
  });
  const places = async (args: object) => (await call("grep", args)).map((row: any) => `${row.path}:${row.line}`);

  test.each([
    [{ pattern: "total(?!s)" }, ["a.ts:1"]],
    [{ pattern: "^const.*;$" }, ["a.ts:1", "a.ts:2"]],
    [{ pattern: "total ", ignore_case: true }, ["a.ts:1", "docs/b.md:1"]],
    [{ pattern: "(?i)total", glob: "*.md" }, ["docs/b.md:1"]],
    [{ pattern: " \\p{L}$", path: "docs/b.md" }, ["docs/b.md:1"]],
    [{ pattern: "\\= 1" }, ["a.ts:1"]],
    [{ pattern: "otal", glob: "!*.ts" }, ["docs/b.md:1"]],
    [{ pattern: "otal", path: "docs", glob: "docs/*.md" }, ["docs/b.md:1"]],
    [{ pattern: "f(x", literal: true }, ["a.ts:2"]],
  ])("%j", async (args, expected) => expect(await places(args)).toEqual(expected));

  test("a cut is always visible", async () => {
    const first = { path: "a.ts", line: 1, text: "const total = 1;" };
    const cut = await call("grep", { pattern: "const", limit: 1 });
    expect(cut).toEqual([{ ...first, truncated: true }]);
    expect(toolNamed("grep").display!(cut, {})).toContain("more match");
    expect(await call("grep", { pattern: "= 1", limit: 1 })).toEqual([first]);
    expect((await call("grep", { pattern: "needle" }))[0].text).toMatch(/^…x+needley+…$/);
    await expect(workspaceWith({ a: "x\n".repeat(50_001) }).call("grep", { pattern: "x" })).rejects.toMatchObject({
      code: "E2BIG",
    });
  });

  test("mistakes are named", async () => {
    await expect(call("grep", { pattern: "f(x" })).rejects.toThrow("literal: true");
    await expect(call("grep", { pattern: "x", path: "nowhere" })).rejects.toMatchObject({ code: "ENOENT" });
  });
});

test("patterns that backtrack without end are answered, refused or cancelled while other calls go on", async () => {
  const { call } = workspaceWith({ ["a".repeat(200)]: `${"a".repeat(60)}!\naaa\n` });
  const cancel = new AbortController();
  const slow = Promise.allSettled([
    call("grep", { pattern: "^(a+)+$" }),
    call("grep", { pattern: "^(?=a)(a+)+$" }),
    call("glob", { pattern: `${"*a".repeat(12)}*b` }),
    call("grep", { pattern: "^(a+)+$" }, { signal: cancel.signal }),
  ]);
  expect(await Promise.race([slow, call("list_directory", {})])).toHaveLength(1);
  cancel.abort();
  expect(await slow).toMatchObject([
    { value: [{ line: 2, text: "aaa" }] },
    { reason: { code: "PATTERN_TOO_SLOW" } },
    { reason: { code: "PATTERN_TOO_SLOW" } },
    { reason: { name: "AbortError" } },
  ]);
});

describe("policy", () => {
  function guarded() {
    const policy = { denied_paths: ["private", "*.lock"], deny: ["read_file(notes/**)", "remove(kept/a)"] };
    const place = workspaceWith(
      filled(["a", ".env", "app/.env", "private/b", "notes/c", "kept/a", ".perdure/config.json"]),
      { policy },
    );
    const outside = tempFolder({ secret: "hit\n" });
    const links = {
      out: outside,
      leak: join(outside, "secret"),
      alias: ".env",
      fine: "a",
      gone: "out/new/file",
      up: "out/../x",
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, place.at(name));
    return { ...place, outside };
  }

  test("walks leave out what is denied, through links too", async () => {
    const { call } = guarded();
    expect(await call("glob", { pattern: "**" })).toEqual(["a", "fine", "kept/a", "notes/c"]);
    expect((await call("grep", { pattern: "hit" })).map((row: any) => row.path)).toEqual(["a", "fine", "kept/a"]);
    expect(await call("list_directory", { path: "app" })).toEqual([]);
  });

  test.each([
    ["remove", { path: "app", recursive: true }],
    ["remove", { path: "kept", recursive: true }],
    ["move", { from: "app", to: "other" }],
    ["move", { from: "notes", to: "private/notes" }],
  ])("%s %j is refused for what the folder holds", async (name, args) => {
    const { call, tree } = guarded();
    const before = tree();
    await expect(call(name, args)).rejects.toMatchObject({ code: "EACCES" });
    expect(tree()).toEqual(before);
  });

  test("subjects are where a call would really land", async () => {
    const { session, at, outside } = guarded();
    const subjects = async (name: string, args: any) =>
      (await toolNamed(name).inspect!(args, session)).subjects!.map(
        (subject: any) => `${subject.access} ${subject.path}`,
      );
    expect(await subjects("read_file", { path: "alias" })).toEqual([`read ${at(".env")}`]);
    expect(await subjects("write_file", { path: "gone" })).toEqual([`write ${outside}/new/file`]);
    expect(await subjects("write_file", { path: "up" })).toEqual([`write ${join(outside, "../x")}`]);
    expect(await subjects("mkdir", { path: "out/a/b" })).toEqual([`write ${outside}/a/b`]);
    expect(await subjects("glob", { pattern: "out/**" })).toEqual([`read ${outside}`]);
    expect(await subjects("glob", { pattern: "../*" })).toEqual([`read ${at("..")}`]);
    expect(await subjects("remove", { path: "leak" })).toEqual([`write ${at("leak")}`]);
    expect(await subjects("move", { from: "out/secret", to: "leak" })).toEqual([
      `write ${outside}/secret`,
      `read ${outside}/secret`,
      `write ${at("leak")}`,
    ]);
  });

  test.each([
    ["ask", "grep(notes/**)", "grep", { pattern: "hit" }, "ask"],
    ["ask", "read_file(notes/**)", "grep", { pattern: "hit" }, "ask"],
    ["ask", "*(NOTES/c.db)", "grep", { pattern: "hit", path: "notes" }, "ask"],
    ["ask", "*(*.db)", "grep", { pattern: "hit", path: "app" }, "ask"],
    ["ask", "*(*.db)", "grep", { pattern: "hit", path: "app/b" }, "allow"],
    ["ask", "*(notes/**)", "grep", { pattern: "hit", path: "app" }, "allow"],
    ["ask", "read_file", "grep", { pattern: "hit" }, "allow"],
    ["ask", "glob(notes/**)", "glob", { pattern: "**" }, "ask"],
    ["ask", "glob(notes/**)", "glob", { pattern: "!*.md" }, "ask"],
    ["ask", "glob(notes/**)", "glob", { pattern: "*.md" }, "allow"],
    ["ask", "remove(*.db)", "remove", { path: "notes", recursive: true }, "ask"],
    ["ask", "remove(*.db)", "remove", { path: "app/b", recursive: true }, "allow"],
    ["ask", "move(*.db)", "move", { from: "notes", to: "old" }, "ask"],
    ["ask", "move(live/*/c.db)", "move", { from: "notes", to: "live/x" }, "ask"],
    ["ask", "move(*.db)", "move", { from: "app/b", to: "b" }, "allow"],
    ["deny", "read_file(notes/**)", "grep", { pattern: "hit", path: "notes/c.db" }, "deny"],
    ["deny", "read_file(notes/**)", "grep", { pattern: "hit" }, "allow"],
  ])("under the %s rule %s, %s %j is judged %s", async (list, rule, name, args, verdict) => {
    const policy = { allow: ["move", "remove"], [list]: [rule] };
    const { session } = workspaceWith(filled(["app/b", "notes/c.db"]), { policy });
    const { effects, inspect } = toolNamed(name);
    const call = { name, effects, subjects: (await inspect!(args, session)).subjects! };
    const decision = decide(call, policyContextOf(session));
    expect(decision.verdict).toBe(verdict);
    if (decision.verdict !== "ask") return;
    expect(decide(call, policyContextOf({ ...session, rules: decision.rules })).verdict).toBe("allow");
  });

  test("a search follows no link out of its folder to a file that would ask", async () => {
    const { call, at } = workspaceWith(filled(["app/b", "notes/c"]), { policy: { ask: ["read_file(notes/**)"] } });
    symlinkSync("../notes/c", at("app/link"));
    const found = async (path: string) => (await call("grep", { pattern: "hit", path })).map((row: any) => row.path);
    expect(await found("app")).toEqual(["app/b"]);
    expect(await found(".")).toEqual(["app/b", "app/link", "notes/c"]);
  });

  test("every tool can be judged and summarised, and only reads run inline", () => {
    for (const tool of fileTools) {
      expect([tool.inspect, tool.summarize]).not.toContain(undefined);
      expect(tool.inline ?? false).toBe(!tool.effects.includes("write"));
    }
  });
});

test("list_directory and stat tell each kind of entry", async () => {
  const { call, at } = workspaceWith({ "a\nb": "123", "d/x": "" });
  execFileSync("mkfifo", [at("fifo")]);
  symlinkSync("nowhere", at("link"));
  chmodSync(at("a\nb"), 0o640);
  expect(await call("list_directory", {})).toMatchObject([
    { name: "a\nb", type: "file", size: 3 },
    { name: "d", type: "directory" },
    { name: "fifo", type: "other" },
    { name: "link", type: "symlink" },
  ]);
  expect(await call("stat", { path: "a\nb" })).toEqual({
    type: "file",
    size: 3,
    mode: 0o640,
    modified: expect.stringMatching(/^\d{4}-.*Z$/),
  });
  expect(await call("stat", { path: "link" })).toMatchObject({ type: "symlink" });
  expect(await call("grep", { pattern: "2" })).toEqual([{ path: "a\nb", line: 1, text: "123" }]);
  await expect(call("stat", { path: "none" })).rejects.toMatchObject({ code: "ENOENT" });
});

test("move and remove act on a link itself, and mkdir accepts a folder that exists", async () => {
  const { call, at, tree } = workspaceWith({ "d/a": "1" });
  symlinkSync("d", at("link"));
  await call("move", { from: "link", to: "moved" });
  expect(tree().moved).toBe("-> d");
  await call("remove", { path: "moved", recursive: true });
  await call("mkdir", { path: "d" });
  await call("mkdir", { path: "e" });
  await call("move", { from: "d", to: "e" });
  await call("move", { from: "e/a", to: "e/a" });
  await call("mkdir", { path: "f" });
  await call("remove", { path: "f" });
  expect(tree()).toEqual({ "e/": "", "e/a": "1" });
});

test.each([
  ["mkdir", { path: "file" }, "EEXIST"],
  ["mkdir", { path: "file/d" }, "ENOTDIR"],
  ["move", { from: "none", to: "x" }, "ENOENT"],
  ["move", { from: "file", to: "none/x" }, "ENOENT"],
  ["move", { from: "file", to: "d" }, "EISDIR"],
  ["move", { from: "file", to: "none/" }, "EISDIR"],
  ["move", { from: "file", to: "none/." }, "EISDIR"],
  ["move", { from: "d", to: "e" }, "ENOTEMPTY"],
  ["move", { from: "d", to: "d/x" }, "EINVAL"],
  ["remove", { path: "none" }, "ENOENT"],
  ["remove", { path: "d" }, "ENOTEMPTY"],
  ["remove", { path: "", recursive: true }, "EBUSY"],
  ["list_directory", { path: "file" }, "ENOTDIR"],
])("%s %j fails with %s and changes nothing", async (name, args, code) => {
  const { call, tree } = workspaceWith(filled(["file", "d/a", "e/a"]));
  const before = tree();
  await expect(call(name, args)).rejects.toMatchObject({ name: "ToolError", code });
  expect(tree()).toEqual(before);
});
