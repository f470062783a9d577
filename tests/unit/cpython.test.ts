// CPython scripts on the real engine and store, with this machine's Python and no sandbox.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { modelTools } from "../../activities/engine/toolbox/model-tools.ts";
import { builtIn, ToolError } from "../../activities/engine/tool.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { listProcesses } from "../../core/host/processes/index.ts";
import { skipped, until } from "../support/basics.ts";
import { createDriver, recordingTool } from "../support/driver.ts";
import { untilCrash } from "../support/host.ts";

const pay = recordingTool("bank.pay", ({ to }) => {
  if (to === "nobody") throw new ToolError("no such account", 404);
  return `paid ${to}`;
});
const echo = builtIn({
  name: "echo",
  description: "Gives back its arguments.",
  input: z.strictObject({ from: z.string().describe("who"), note: z.string().optional() }),
  output: z.object({ from: z.string() }),
  effects: ["read"],
  recovery: "repeat",
  run: (args) => args,
});
const driver = await createDriver([pay.tool, echo]);
const home = driver.services.env.PERDURE_HOME!;

async function session(settings = {}, identity = {}) {
  pay.calls.length = 0;
  const made = await driver.session({}, { language: "cpython", ...settings }, undefined, identity);
  const folder = sessionFolder(home, made.sessionId);
  return {
    ...made,
    run: (source: string, options = {}) => made.run(source, { language: "python", ...options }),
    read: (name: string) => readFileSync(join(made.workspace, name), "utf8"),
    toolbox: async () => driver.services.toolboxes.of((await driver.store.sessions.get(made.sessionId))!),
    async expectNothingLeft() {
      await until(async () => (await listProcesses(folder)).every(({ status }) => status !== "running"));
      expect(readdirSync(join(folder, "channels"))).toEqual([]);
    },
  };
}

describe("the check", () => {
  test.each([
    ["x = (1,\nprint(x]", "SyntaxError", "line 2, column"],
    ["from tools import shell\nawait shell(command='ls')", "SyntaxError", "not async"],
    ["from tools import read_fiel", "TypeCheckError", "Did you mean read_file?\n  def read_file(*, path: str"],
    ["import tools as t\nt.bank.pya(to=1)", "TypeCheckError", "line 2, column 1: tools has no bank.pya. Did you mean"],
    ["from tools import *\necho(from_='a', notes='b')", "TypeCheckError", "echo has no keyword notes"],
    ["from tools import echo as m\nm(note='b')", "TypeCheckError", "echo needs the keyword from_"],
    ["from tools import shell\nshell('ls')", "TypeCheckError", "shell takes only keywords"],
    ["from tools import sleep\nsleep(seconds=1)", "TypeCheckError", "sleep has no keyword seconds"],
    ["bank.pay(to=1)", "TypeCheckError", "Write: from tools import bank"],
    ["frobnicate()", "TypeCheckError", "frobnicate is not defined"],
    [
      "import json\ndef f():\n  from os import path",
      "TypeCheckError",
      "line 3, column 3: os is not in the setting imports",
    ],
  ])("refuses %j before anyone is asked", async (source, name, message) => {
    const s = await session({ imports: ["json"] });
    expect((await s.run(source, { yes: false })).error).toEqual({ name, message: expect.stringContaining(message) });
  });

  test("passes Python that Monty does not run, and names that a script binds itself", async () => {
    const source = `\ufefffrom __future__ import annotations\r
import asyncio, tools, os.path
from dataclasses import dataclass
from tools import (glob, echo as m,)
from tools.bank import pay
@dataclass
class Point[T]:
    x: T
    def scaled(self, *rest, by=lambda v: v, **more):
        yield by(self.x), rest.count(1), more.get("a"), super().__repr__()
async def main():
    async with asyncio.TaskGroup() as group, (lock := asyncio.Lock()):
        group.create_task(asyncio.to_thread(m, from_="a")), lock.locked()
match Point(1):
    case Point(x=[first, *others]) | {"k": first, **others} as whole:
        first.real(), others.pop(), whole.scaled()
try:
    del os.sep
except* ValueError as caught:
    raise ExceptionGroup("x", caught.exceptions.copy())
for i, (a, [b, *c]) in []:
    a(), b(), c.pop()
with (open("a") as one, open("b") as two):
    print(f"{one.read()!r:>{i}} {two.read() + "x"}", tools.echo.__doc__, m(**{"from_": "a"}), pay(any=1))
def find(glob):
    return glob("*")
tools.shell(command="ls" if i == 1 else "pwd", timeout=(lambda x=1: x)())`;
    const { state, error, pending } = await (await session()).run(source, { yes: false });
    expect({ state, error }).toEqual({ state: "waiting", error: null });
    expect(pending).toMatchObject([{ tool: "cpython", previewLanguage: "python", hasNoPlan: true }]);
  });
});

test("where no process may start, the model writes for Monty, and a CPython script is refused", async () => {
  const codeTool = async (s) => modelTools(await s.toolbox())[0];
  const offered = await codeTool(await session());
  expect(offered).toMatchObject({
    name: "execute_cpython",
    description: expect.stringContaining("\ndef echo(*, from_"),
  });
  expect(offered.description).not.toMatch(/async def|await|def cpython/);
  expect((await codeTool(await session({ tools: ["cpython"] }, { user: "ada" }))).name).toBe("execute_cpython");

  const closed = [{ policy: { read_only: true } }, { policy: { deny: ["shell"] } }, { disabled_tools: ["shell"] }];
  for (const s of await Promise.all([session({}, { user: "ada" }), ...closed.map((settings) => session(settings))])) {
    expect((await codeTool(s)).name).toBe("execute_python");
    expect((await s.run("open('made', 'w')")).error.name).toBe("Denied");
    expect(readdirSync(s.workspace)).toEqual([]);
  }
});

if (spawnSync("python3", ["--version"]).status !== 0) skipped("A CPython script", "it needs python3");
else
  describe("a CPython script", () => {
    test("calls from threads, catches errors, and gives its prints and value", async () => {
      const s = await session({ policy: { deny: ["remove"] } });
      const source = `import datetime, decimal, os, subprocess, sys, typing, tools
from concurrent.futures import ThreadPoolExecutor
from tools.bank import pay
with ThreadPoolExecutor(3) as pool:
    echoed = list(pool.map(lambda who: tools.echo(from_=who, note=None), input))
def failure(call, kind):
    try:
        call()
    except kind as error:
        return [error.name, error.code]
print("é", flush=True); print("warned", file=sys.stderr)
subprocess.run("env | grep -c CHANNEL; printf end", shell=True)
tools.store("kept", {"on": datetime.date(2026, 1, 2)})
{"echoed": echoed, "kept": tools.load("kept"), "odd": [float("nan"), 2**60, decimal.Decimal("1.10"), {1}, b"a"],
 "failures": [failure(lambda: pay(to="nobody"), tools.ToolError), failure(lambda: tools.remove(path="a"), tools.Denied),
    failure(lambda: tools.read_file(path="a"), FileNotFoundError), failure(lambda: tools.echo(from_=1), tools.ToolError),
    failure(lambda: sys.modules["_perdure"].call("cpython", {"code": "1"}), tools.ToolError)],
 "doc": tools.echo.__doc__, "keys": list(typing.get_type_hints(tools.echo)["return"].__annotations__)}`;
      expect((await s.run(source, { input: ["a", "b", "c"] })).value).toEqual({
        echoed: [{ from: "a" }, { from: "b" }, { from: "c" }],
        kept: { on: "2026-01-02" },
        odd: [null, "1152921504606846976", "1.10", [1], "YQ=="],
        failures: [
          ["ToolError", 404],
          ["Denied", null],
          ["ToolError", "ENOENT"],
          ["InvalidArguments", null],
          ["ToolError", null],
        ],
        doc: "Gives back its arguments.\n\nfrom_: who",
        keys: ["from"],
      });
      expect((await s.events("log")).map(({ text }) => text).join("\n")).toBe("é\nwarned\n0\nend");
      for (const type of ["tool_call", "tool_result"]) {
        const names = (await s.events(type)).map(({ name }) => name).sort();
        expect(names.join(" ")).toBe("bank.pay cpython echo echo echo echo load read_file remove script store");
      }
      await s.expectNothingLeft();
    });

    test("starts once, after approval, and repeats no call wherever the worker dies", async () => {
      const s = await session();
      const source = `from tools import bank\nopen("starts", "a").write("x")\n[bank.pay(to=to) for to in "ab"]`;
      await s.run(source, { yes: false });
      await expect(s.plan()).rejects.toThrow("so it has no plan");
      await expect(s.planScript(source, { language: "python" })).rejects.toThrow("has no plan");
      expect(readdirSync(s.workspace)).toEqual([]);

      let result;
      for (const tool of ["cpython", "bank.pay", "bank.pay"]) {
        expect((await s.drive()).pending).toMatchObject([{ tool }]);
        await s.loseIsolate();
        await s.approve();
        await untilCrash(s.wake({ services: driver.dyingAt("before-commit") }));
        await untilCrash(s.wake({ services: driver.dyingAt("after-result") }));
        await s.loseIsolate();
        // This one falls in the exchange that hands the process its result.
        await untilCrash(s.drive({ services: driver.dyingAt("after-effect") }));
        await s.loseIsolate();
        result = await s.drive();
      }
      expect(result.value).toEqual(["paid a", "paid b"]);
      expect([pay.calls, s.read("starts")]).toEqual([[{ to: "a" }, { to: "b" }], "x"]);
    });

    test("lets one thread call while another waits for approval, until a cancel stops it", async () => {
      const s = await session({ policy: { allow: ["cpython", "write_file"] } });
      const source = `import os, threading, time, tools
threading.Thread(target=lambda: tools.bank.pay(to="a")).start()
while not os.path.exists("go"): time.sleep(0.01)
tools.write_file(path="done", content="")`;
      expect((await s.run(source, { yes: false })).state).toBe("waiting");
      writeFileSync(join(s.workspace, "go"), "");
      await until(async () => (await s.wake()) && existsSync(join(s.workspace, "done")));
      expect((await s.cancel()).state).toBe("cancelled");
      await s.expectNothingLeft();
      expect(pay.calls).toEqual([]);
    });

    test("fails at its own line, is stopped when sent again, and goes on only by a forced amend", async () => {
      const s = await session();
      const script = (last: string) =>
        `from tools import bank\ndef pay(to):\n    return bank.pay(to=to)\n[pay("a"), pay("${last}")]`;
      const failed = await s.run(script("nobody"));
      expect(failed.error).toEqual({ name: "ToolError", message: "bank.pay: no such account (line 3)" });
      expect(failed.report).toMatch(/File "script.py", line 4, in <module>[^]*line 3, in pay[^]*\n# @amend force\n/);
      expect(failed.report).not.toMatch(/modules\/|await/);
      expect(failed.account).toMatchObject({ done: [expect.stringContaining("bank.pay")], needsForce: true });

      expect((await s.run(script("b"))).error).toMatchObject({ name: "WouldRepeat" });
      await s.expectNothingLeft();
      expect((await s.run(`# @amend\n${script("b")}`)).error.message).toMatch(/not journaled.*--force/);
      expect(await s.run(script("b"), { directive: "force" })).toMatchObject({
        value: ["paid a", "paid b"],
        reused: 1,
      });
      expect(pay.calls).toEqual([{ to: "a" }, { to: "b" }]);
    });

    test("fails if its process dies, and keeps what it had printed", async () => {
      const s = await session();
      const { error, report } = await s.run(`import os\nprint("so far")\nos.kill(os.getpid(), 9)`);
      expect(error).toMatchObject({ name: "ProcessDied", message: expect.stringContaining("exit code 137") });
      expect(report).toContain("so far");
    });

    test("uses the workspace's .venv, and runs in laps", async () => {
      const s = await session();
      spawnSync("python3", ["-m", "venv", "--without-pip", ".venv"], { cwd: s.workspace });
      const source = `import sys, tools\nif not input: tools.continue_with([sys.prefix])\ninput`;
      expect((await s.run(source)).value).toEqual([expect.stringMatching(/\/\.venv$/)]);
      await s.expectNothingLeft();
    });
  });
