import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { Completion } from "../../../client/chat/completion.ts";
import { History } from "../../../client/chat/history.ts";
import { allCommands, parseCommand } from "../../../core/slash.ts";
import { tempFolder } from "../../support/basics.ts";

test.each([
  ["/tools  read_file --all ", { name: "tools", argument: "read_file --all" }],
  ["\ufeff/exit\r", { name: "exit", argument: "" }],
  ["/review a\nb", { name: "review", argument: "a\nb" }],
  ["/etc/hosts is wrong", undefined],
  ["/ 2 is half", undefined],
  ["see /help", undefined],
])("%j is read as %j", (line, command) => expect(parseCommand(line)).toEqual(command));

test("an extension cannot replace a built-in command", () => {
  const added = ["Exit", "deploy"].map((name) => ({ name, description: "added", readOnly: false }));
  expect(allCommands(added).filter((command) => command.description === "added")).toEqual([added[1]]);
});

describe("completion", () => {
  const completion = new Completion(() => ({
    commands: async () => allCommands([{ name: "deploy", description: "", readOnly: false }]),
    files: async () => ["src/http.ts", "my notes.md", "bad\u001bname"],
    tools: async () => ({ tools: [{ name: "read_file", description: "" }] }) as any,
  }));
  async function complete(line: string, force = false, typedSince = "") {
    await completion.prepare();
    const found = await completion.getSuggestions([line], 0, line.length, { force });
    const now = line + typedSince;
    return found && completion.applyCompletion([now], 0, now.length, found.items[0]!, found.prefix).lines[0];
  }

  test.each([
    ["/dep", "/deploy "],
    ["/tools rea", "/tools read_file "],
    ["/tools read_file", null],
    ["open @http", "open @src/http.ts "],
    ["open @notes", 'open @"my notes.md" '],
    ["open @bad", null],
    ["mail a@http", null],
    ["use rea", null],
  ])("%j becomes %j", async (line, done) => expect(await complete(line)).toBe(done));

  test("Tab completes a tool's name in a prompt", async () => {
    expect(await complete("use rea", true)).toBe("use read_file ");
  });

  test("a suggestion that typing has overtaken changes nothing", async () => {
    expect(await complete("/", false, "status")).toBe("/status");
    expect(await complete("/", false, "files /")).toBe("/files /");
  });
});

test("history is private, lies with its session, and survives a damaged line", () => {
  const home = tempFolder({ "sessions/a/typed.jsonl": "{torn\n", "sessions/b/other": "" });
  const history = new History(home);
  history.add("one\n\ttwo");
  for (const sessionId of [undefined, "deleted", "a"]) history.save(sessionId);
  history.add("three");
  history.save("b");
  expect(history.load(["a", "b"])).toEqual(["one\n\ttwo", "three"]);
  expect(statSync(join(home, "sessions/b/typed.jsonl")).mode & 0o777).toBe(0o600);
  rmSync(join(home, "sessions/a"), { recursive: true });
  expect(history.load(["a", "b", "deleted"])).toEqual(["three"]);
});
