import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { describe, expect, test } from "@jest/globals";
import { builtFile } from "../../../core/host/paths.ts";
import { until } from "../../support/basics.ts";
import { compile, drive, errorOf, run, sandbox, valueOf } from "./harness.ts";

function childrenOf(parent: number | undefined, pattern: RegExp) {
  const rows = execFileSync("ps", ["-Ao", "pid=,ppid=,args="], { encoding: "utf8" }).split("\n");
  const found = rows.map((row) => /(\d+)\s+(\d+)\s+(.*)/.exec(row) ?? []);
  return found
    .filter(([, , ppid, args]) => Number(ppid) === parent && pattern.test(args))
    .map(([, pid]) => Number(pid));
}

function isRunning(pid: number) {
  const rows = execFileSync("ps", ["-Ao", "pid=,stat="], { encoding: "utf8" });
  return new RegExp(`^\\s*${pid}\\s+[^Z\\s]`, "m").test(rows);
}

const FIRST = { settled: [] };
const SANDBOX = /sandbox\/child\.js/;

describe("runaways", () => {
  test.each([
    "for (;;) {}",
    "await echo(); for (;;) {}",
    "for (;;) await 0",
    "/(a+)+$/.test('a'.repeat(60) + '!')",
    "return { toJSON() { for (;;) {} } }",
  ])("%s is stopped, and keeps its logs", async (source) => {
    const { end, logs } = await run(`console.log("so far"); ${source}`, { settings: { script_cpu_seconds: 0.1 } });
    expect(end.error).toMatchObject({ name: "CpuLimitError", message: expect.stringContaining("0.1 s") });
    expect(logs).toEqual(["so far"]);
  });

  test("waiting and earlier turns use none of the budget", async () => {
    const source =
      "for (let i = 0; i < 10; i++) { const end = Date.now() + 40; while (Date.now() < end); await echo() } 1";
    expect(await valueOf(source, { settings: { script_cpu_seconds: 0.25 } })).toBe(1);
  });

  test("memory growth fails the script", async () => {
    const source = "const all = []; for (;;) all.push(new Array(1e5).fill(1))";
    expect(await errorOf(source, { settings: { script_memory_mb: 16 } })).toMatchObject({ name: "MemoryLimitError" });
  });

  test("growth that V8 cannot stop ends only the script's own process, and is named", async () => {
    const source = "const all = new Map(); for (let i = 0; ; i++) all.set(i, i)";
    const machine = sandbox.start(await compile(source, { settings: { script_memory_mb: 64 } }), { alone: true });
    const outcome = await machine.react(FIRST).then(
      ({ end }: any) => end.error.name === "MemoryLimitError",
      (died) => died.outOfMemory,
    );
    machine.dispose();
    expect(outcome).toBe(true);
    expect(await valueOf("1")).toBe(1);
  });

  test("a flood of logs keeps its latest part, and an endless one is stopped as any loop is", async () => {
    const { end, logs } = await run("for (let i = 0; i < 99; i++) console.log(i, 'x'.repeat(1e5)); return 1");
    expect([end.value, logs[0], logs.at(-1).slice(0, 4)]).toEqual([1, "… 20 earlier lines dropped …", "98 x"]);
    const endless = await errorOf("for (;;) console.log('x'.repeat(1e5))", { settings: { script_cpu_seconds: 0.1 } });
    expect(endless.name).toBe("CpuLimitError");
  });

  test("a 4 MB result and 5,000 calls at once are within the limits", async () => {
    expect(await valueOf("(await echo()).length", { answer: () => "é".repeat(4e6) })).toBe(4e6);
    const machine = sandbox.start(
      await compile("(await Promise.all(Array.from({ length: 5000 }, () => echo()))).length"),
    );
    const { asked } = await machine.react(FIRST);
    const { end } = await machine.react({ settled: asked.map(({ id }) => ({ id, outcome: { ok: true, value: id } })) });
    machine.dispose();
    expect(end).toEqual({ ok: true, value: 5000 });
  });
});

describe("processes", () => {
  test("busy scripts do not hold up another", async () => {
    const program = await compile("await echo(); for (;;) {}", { settings: { script_cpu_seconds: 600 } });
    const busy = [1, 2, 3, 4].map(() => sandbox.start(program));
    await Promise.all(busy.map((machine) => machine.react(FIRST)));
    const quick = await compile("(await echo({ n: 1 })).n");
    const settled = [{ id: 0, outcome: { ok: true as const, value: null } }];
    const turns = Promise.allSettled(busy.map((machine) => machine.react({ settled })));
    expect((await drive(quick)).end.value).toBe(1);
    for (const machine of busy) machine.dispose();
    expect((await turns).map(({ status }) => status)).toEqual(Array(4).fill("rejected"));
  });

  test("a killed process rejects its scripts' turns, and is replaced", async () => {
    const machine = sandbox.start(await compile("await echo()"));
    await machine.react(FIRST);
    for (const pid of childrenOf(process.pid, SANDBOX)) process.kill(pid, "SIGKILL");
    await expect(machine.react(FIRST)).rejects.toMatchObject({ name: "SandboxDied", outOfMemory: false });
    expect(await valueOf("1")).toBe(1);
  });

  test.each([/tsc.*--api/, /esbuild.*--service/])("a killed compiler (%s) is replaced", async (program) => {
    await compile("1");
    const servers = childrenOf(process.pid, program);
    expect(servers).not.toEqual([]);
    for (const pid of servers) process.kill(pid, "SIGKILL");
    expect(await valueOf("2")).toBe(2);
  });

  test("children get no secrets, and die with a killed parent even when busy", async () => {
    const program = await compile("await echo(); for (;;) {}", { settings: { script_cpu_seconds: 600 } });
    const script = `
      const sandbox = (await import(${JSON.stringify(builtFile("sandbox/index.js"))})).createSandbox();
      const machine = sandbox.start(${JSON.stringify(program)});
      await machine.react({ settled: [] });
      machine.react({ settled: [{ id: 0, outcome: { ok: true, value: null } }] });
      console.log("busy");`;
    const env = { ...process.env, MADE_UP_KEY: "made-up-secret" };
    const parent = spawn(process.execPath, ["--input-type=module", "-e", script], {
      env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    try {
      await once(parent.stdout, "data");
      const [child] = childrenOf(parent.pid, SANDBOX);
      const withEnvironment = execFileSync("ps", ["eww", String(child)], { encoding: "utf8" });
      expect(withEnvironment).toContain("TZ=UTC");
      expect(withEnvironment).not.toContain("made-up-secret");
      parent.kill("SIGKILL");
      await until(() => !isRunning(child));
    } finally {
      parent.kill("SIGKILL");
    }
  });

  test("Python runs through the same sandbox", async () => {
    expect(await valueOf("r = await read_file(path='a')\nlen(r)", { language: "python", answer: () => "abc" })).toBe(3);
  });
});
