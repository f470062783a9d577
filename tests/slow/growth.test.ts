import { execFileSync } from "node:child_process";
import { setTimeout as delay } from "node:timers/promises";
import { describe, expect, jest, test } from "@jest/globals";
import { IdleScripts } from "../../activities/engine/live/idle-scripts.ts";
import { replayFile } from "../../client/client.ts";
import { useLongRunning, verdicts } from "../support/long-running.ts";

const { driver, client, hooks, count, exported } = await useLongRunning();
const { services } = driver;
const copiesOf = (text: string) => count("records WHERE body LIKE ? AND length(body) > 4000", `%${text}%`);

describe("equal results", () => {
  test("are stored once across slices and sessions, travel with an export, and go with the last session", async () => {
    const files = { big: "unchanged ".repeat(1000) };
    const [one, two] = [await driver.session(files), await driver.session(files)];
    const source =
      'let n = 0; for (const _ of "abc") { n += (await read_file({ path: "big" })).length; await send({ n }) } n';
    for (const session of [one, two]) expect((await session.run(source)).value).toBe(30_000);
    expect(await copiesOf("unchanged unchanged")).toBe(1);
    const reads = (await one.events("tool_result")).filter(({ name }) => name === "read_file");
    expect(reads.map(({ preview }) => preview.slice(0, 11))).toEqual(["unchanged u", "unchanged u", "(unchanged)"]);
    const file = await exported(two.sessionId);
    const fork = await client.fork(two.sessionId);
    for (const { sessionId } of [one, two]) await client.delete(sessionId);
    expect(await verdicts(await replayFile(file))).toEqual(["same"]);
    expect(await copiesOf("unchanged unchanged")).toBe(1);
    await client.delete(fork.sessionId);
    expect(await copiesOf("unchanged unchanged")).toBe(0);
    expect(await verdicts(await client.replay((await client.import(file)).sessionId))).toEqual(["same"]);
  });
});

describe("a long wait", () => {
  test.each([
    ["typescript", 'await read_file({ path: input }); await wait_for_event({ name: "e" })'],
    ["python", 'await read_file(path=input)\nawait wait_for_event(name="e")'],
  ])("in %s keeps the isolate only if a replay is dear", async (language, source) => {
    const start = jest.spyOn(services.sandbox, "start");
    const starts: number[] = [];
    for (const input of ["small", "large"]) {
      const session = await driver.session({ small: "x", large: "x".repeat(4.2e6) });
      await session.run(source, { language, input });
      await session.emit("e");
      start.mockClear();
      expect((await session.wake()).value).toBe(true);
      starts.push(start.mock.calls.length);
    }
    expect(starts).toEqual([1, 0]);
  });

  test("kept isolates stay within their memory, and push out none that is at work", () => {
    const idle = new IdleScripts(100);
    const gone: string[] = [];
    const keep = (id: string, mb?: number) =>
      idle.keep(id, "head", { dispose: () => gone.push(id) } as any, 60_000, mb);
    keep("busy");
    for (const id of ["a", "b", "c"]) keep(id, 40);
    keep("huge", 200);
    expect(gone).toEqual(["a", "huge"]);
  });
});

describe("logs", () => {
  test.each([
    [
      "typescript",
      "for (let n = 0; n < 4000; n++) { console.log(`line ${n}`); if (n % 1000 === 0) await send({ n }) }",
    ],
    ["python", 'for n in range(4000):\n    print(f"line {n}")'],
  ])("in %s, the mark of a cut gives the code that reads on", async (language, source) => {
    const session = await driver.session();
    const { report } = await session.run(source, { language });
    const [, head, code] = /^([^]*)\n… \d+ characters left out.*return `(.*)` to read on …\n/.exec(report)!;
    const whole = Array.from({ length: 4000 }, (_, n) => `line ${n}`).join("\n");
    expect(head + (await session.run(code, { language })).value).toBe(whole.slice(0, 25_000));
    expect((await session.run("await previous_logs()", { language })).value).toBe(whole);
  });

  test("a script that logs for ever goes on, and its latest logs are kept", async () => {
    const session = await driver.session();
    const { value } = await session.run(
      'for (let n = 0; n < 12; n++) { console.log(n, "x".repeat(9e5)); await send({ n }) } 1',
    );
    const kept = (await session.events("log")).map(({ text }) => parseInt(text));
    expect([value, kept]).toEqual([1, [4, 5, 6, 7, 8, 9, 10, 11]]);
    expect((await session.events("tool_call")).length).toBe(13);
  });
});

describe("CPU time", () => {
  /** Stops this file's sandbox processes for a while, as a machine does that has other work. */
  async function starve(ms: number) {
    const table = execFileSync("ps", ["-Ao", "pid=,ppid=,args="], { encoding: "utf8" });
    const own = [...table.matchAll(new RegExp(`^\\s*(\\d+)\\s+${process.pid}\\s.*sandbox/child\\.js`, "gm"))];
    for (const [, pid] of own) process.kill(Number(pid), "SIGSTOP");
    await delay(ms);
    for (const [, pid] of own) process.kill(Number(pid), "SIGCONT");
  }

  test.each([
    [
      "typescript",
      "await tick({}); for (const _ of [1, 2]) { const end = Date.now() + 100; while (Date.now() < end); } 1",
      "for (;;);",
    ],
    [
      "python",
      "import time\nawait tick()\nend = time.time() + 0.15\nwhile time.time() < end:\n    pass\nfor _ in range(9999):\n    pass\n1",
      "while True:\n    pass",
    ],
  ])(
    "in %s, time without the processor does not count, and an endless loop is stopped",
    async (language, source, endless) => {
      const session = await driver.session({}, { script_cpu_seconds: 0.4 });
      let starved;
      hooks.onTick = () => void (starved ??= delay(20).then(() => starve(700)));
      expect(await session.run(source, { language })).toMatchObject({ value: 1 });
      await starved;
      expect((await session.run(endless, { language })).error.name).toBe("CpuLimitError");
    },
  );
});
