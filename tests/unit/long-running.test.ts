import { existsSync, readdirSync, readFileSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { moveCursor } from "../../activities/reports/traces/cursor.ts";
import { TraceWriter } from "../../activities/reports/traces/trace-file.ts";
import { refsOf, Repository } from "../../core/host/history/repository.ts";
import { PACKAGE_ROOT, sessionFolder } from "../../core/host/paths.ts";
import { firstCheckpoint, intervalsOf } from "../../core/session.ts";
import { until } from "../support/basics.ts";
import { untilCrash } from "../support/host.ts";
import { skip, useLongRunning, verdicts } from "../support/long-running.ts";

const { driver, client, hooks, sent, count, exported } = await useLongRunning();
const { store } = driver;

describe("outside events", () => {
  test.each([
    ["typescript", 'const all = []; for (const _ of "abc") all.push(await wait_for_event({ name: "paid" })); all'],
    ["python", 'got = []\nfor _ in "abc":\n    got.append(await wait_for_event(name="paid"))\ngot'],
  ])("in %s, an early one is kept, and a repeated key counts once", async (language, source) => {
    const session = await driver.session();
    await session.emit("paid", { n: 1 }, "a");
    await session.emit("other", "not this", "b");
    expect((await session.run(source, { language })).state).toBe("running");
    expect((await client.show(session.sessionId)).awaitedEvents).toEqual(["paid"]);
    expect((await session.emit("paid", { n: 9 }, "a")).duplicate).toBe(true);
    expect((await session.emit("paid", { n: 2 }, "b")).duplicate).toBe(false);
    await session.emit("paid");
    await untilCrash(session.wake({ services: driver.dyingAt("before-commit") }));
    expect((await session.wake()).value).toEqual([{ n: 1 }, { n: 2 }, true]);
    expect((await client.show(session.sessionId)).awaitedEvents).toBeUndefined();
  });

  test("a timeout gives null, and an event that came after it waits for the next", async () => {
    const session = await driver.session();
    await session.run(
      '[await wait_for_event({ name: "e", timeout: 60 }), await wait_for_event({ name: "e", timeout: 0 })]',
    );
    skip(61_000);
    await session.emit("e", "late");
    expect((await session.wake()).value).toEqual([null, "late"]);
  });

  test("a wait that a script leaves behind takes nothing", async () => {
    const session = await driver.session();
    for (const n of [1, 2]) await session.emit("e", n);
    const first = await session.run(
      'await Promise.race([wait_for_event({ name: "e" }), wait_for_event({ name: "e" })])',
    );
    expect([first.value, (await session.run('await wait_for_event({ name: "e" })')).value]).toEqual([1, 2]);
  });

  test("an amend gets the event again, and a plain rerun is stopped instead of waiting for ever", async () => {
    const session = await driver.session();
    await session.emit("paid", 7);
    const failed = await session.run('const n = await wait_for_event({ name: "paid" }); throw new Error(n)');
    expect(failed.report).toMatch(/taken 1 outside event.*@amend/);
    expect((await session.run('await wait_for_event({ name: "paid" })')).error.name).toBe("WouldRepeat");
    const fixed = 'const n = await wait_for_event({ name: "paid", timeout: 5 }); await send({ n })';
    expect([(await session.run(fixed, { directive: "amend" })).state, sent()]).toEqual(["completed", [7]]);
    await session.emit("paid", 8);
    expect([(await session.run(fixed)).state, sent()]).toEqual(["completed", [7, 8]]);
  });

  test("a script that failed on a timeout waits anew when it is resumed", async () => {
    const session = await driver.session();
    await session.run(
      'await send({ n: 1 }); const e = await wait_for_event({ name: "e", timeout: 0 }); if (!e) throw new Error(); e',
    );
    expect((await session.wake()).state).toBe("failed");
    await session.emit("e", "now");
    expect([(await session.resume()).value, sent()]).toEqual(["now", [1]]);
  });

  test("a plan takes no event, and what depends on one is not firm", async () => {
    const session = await driver.session();
    await session.emit("e", { n: 1 });
    const source = 'const e = await wait_for_event({ name: "e" }); await send({ n: e.n }); await send({ n: 0 })';
    expect((await session.planScript(source)).calls.map(({ firm }) => firm)).toEqual([false, true]);
    await session.run(source);
    expect(sent()).toEqual([1, 0]);
  });

  test("events and keys travel with an export, and go with a delete", async () => {
    const session = await driver.session();
    for (const key of ["taken", "kept"]) await session.emit("e", key, key);
    await session.run('await wait_for_event({ name: "e" })');
    const { sessionId } = await client.import(await exported(session.sessionId), { id: "moved" });
    expect((await client.emit(sessionId, "e", 1, { key: "taken" })).duplicate).toBe(true);
    const [kept, ...others] = await store.emitted.untaken(sessionId);
    expect([await store.emitted.read(sessionId, kept.id), others]).toEqual(["kept", []]);
    await client.delete(sessionId);
    expect(await count("emitted WHERE session = ?", sessionId)).toBe(0);
    await expect(session.emit("", 1)).rejects.toThrow(/cannot be an event.*name/);
    await expect(session.emit("e", "x".repeat(2 ** 20))).rejects.toThrow(/limit of 1 MB/);
  });
});

describe("continue_with", () => {
  test.each([
    ["typescript", "const n = input ?? 1; send({ n }); console.log(n); if (n < 3) await continue_with(n + 1); n"],
    ["python", "n = input or 1\nawait send(n=n)\nprint(n)\nif n < 3:\n    await continue_with(n + 1)\nn"],
  ])("in %s starts the source afresh in the same turn, and each lap replays", async (language, source) => {
    const session = await driver.session();
    const { value, report } = await session.run(source, { language });
    expect([value, report, sent()]).toEqual([3, "1\n2\n3\n\nReturned: 3", [1, 2, 3]]);
    expect((await client.show(session.sessionId)).turns).toBe(1);
    expect(await verdicts(await client.replay(session.sessionId))).toEqual(["same", "same", "same"]);
  });

  test("keeps the store and the ledger within a bound, and all that is still in use", async () => {
    const session = await driver.session({ big: "constant ".repeat(500) }, { script_laps_kept: 2 });
    const source = `const n = input ?? 1;
      if (n === 2) await store("early", "kept");
      await store("n", n); await read_file({ path: "big" }); await send({ n, text: String(n).repeat(2000) });
      if (n % 6 === 0) await wait_for_event({ name: "go" });
      if (n < 13) await continue_with(n + 1);
      [await load("early"), await load("n")]`;
    const size = () =>
      Promise.all([
        count("records"),
        ...["holds", "events", "lap_records"].map((table) => count(`${table} WHERE session = ?`, session.sessionId)),
      ]);
    await session.run(source);
    await session.emit("go");
    const atSix = await size();
    await session.wake();
    const atTwelve = await size();
    atTwelve.forEach((rows, index) => expect(rows).toBeLessThanOrEqual(atSix[index] + 3));
    await session.emit("go");
    expect((await session.wake()).value).toEqual(["kept", 13]);
    const laps = (await session.events("tool_call")).filter(({ script }) => script).map(({ lap = 1 }) => lap);
    expect(laps).toEqual([1, 10, 11, 12, 13]);
    const { sessionId } = await client.import(await exported(session.sessionId), { id: "laps" });
    expect(await verdicts(await client.replay(sessionId))).toEqual(Array(5).fill("same"));
  });

  test("old laps take their subagents, commands and snapshots with them, and a rewind still works", async () => {
    const session = await driver.session({}, { script_laps_kept: 1, snapshots: true });
    const [{ sessionId, workspace }, home] = [session, driver.services.env.PERDURE_HOME!];
    const root = async () => (await store.sessions.get(sessionId))!;
    const repository = new Repository(home, workspace);
    const refs = async () =>
      (await repository.git(["for-each-ref", "--format=%(objectname)", refsOf((await root()).traceId)])).split("\n");
    const nextSecond = (now = Math.floor(Date.now() / 1000)) => until(() => Date.now() >= (now + 1) * 1000);
    const commands = () => readdirSync(join(sessionFolder(home, sessionId), "processes")).filter((id) => id !== "live");
    await session.run(`const n = input ?? 1;
      if (n === 2) await wait_for_event({ name: "go" });
      if (n < 3) await shell({ command: "echo " + n + " >> log" });
      if (n === 2) await wait_for_event({ name: "go" });
      if (n < 4) await continue_with(n + 1);`);
    const [before, kept] = [await refs(), commands()];
    const { checkpoint, taskQueue, traceId } = await root();
    for (const [name, caller] of [
      ["a", sessionId],
      ["b", `${sessionId}.sub-a`],
    ]) {
      const parent = { sessionId: caller, rootId: sessionId, callId: name, depth: 1 };
      await store.sessions.create({
        origin: { id: `${sessionId}.sub-${name}`, workspace, taskQueue, traceId, createdAt: Date.now(), parent },
        checkpoint: { ...firstCheckpoint(checkpoint.settings, name), state: "completed" },
        records: [],
      });
    }
    // Git dates a snapshot to the second.
    await nextSecond();
    await session.emit("go");
    await session.wake();
    const taken = (await refs()).filter((commit) => !before.includes(commit));
    await nextSecond();
    await session.emit("go");
    expect((await session.wake()).state).toBe("completed");

    const ends = intervalsOf((await root()).checkpoint.turn.snapshot).map(({ after }) => after);
    expect([taken.length, (await refs()).filter((commit) => !before.includes(commit))]).toEqual([2, ends]);
    expect([await store.sessions.subagentsOf(sessionId), commands()]).toEqual([[], kept]);
    await session.rewind();
    expect(existsSync(join(workspace, "log"))).toBe(false);
  });

  test("its trace has each span once although the log skips, and a full file makes way", async () => {
    const session = await driver.session({}, { script_laps_kept: 1 });
    const folder = sessionFolder(driver.services.env.PERDURE_HOME!, session.sessionId);
    const file = join(folder, "trace.jsonl");
    async function trace() {
      const stored = (await store.sessions.get(session.sessionId))!;
      await new TraceWriter(store).catchUp({ session: stored, folder, traceId: stored.traceId });
      return readFileSync(file, "utf8")
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line).spanId);
    }
    await session.run(
      'const n = input ?? 1; await tick({}); if (n < 8) await continue_with(n + 1); await wait_for_event({ name: "go" })',
    );
    const first = await trace();
    expect([new Set(first).size, await trace()]).toEqual([first.length, first]);
    truncateSync(file, 2 ** 26);
    moveCursor(folder, { written: 2 ** 26, sent: 2 ** 26 });
    await session.emit("go");
    await session.wake();
    const later = await trace();
    expect([later.length, later.filter((id) => first.includes(id))]).toEqual([3, []]);
    expect(existsSync(join(folder, "trace.1.jsonl"))).toBe(true);
  });

  test("the manual's example ships each order once, and goes on", async () => {
    const [, source] = /```text\n([^]*?)```/.exec(readFileSync(join(PACKAGE_ROOT, "docs/long-running.md"), "utf8"))!;
    const session = await driver.session();
    for (const order of [7, 7, 8]) await session.emit("paid", { order }, `evt_${order}`);
    const shipped = join(session.workspace, "shipments");
    const { state } = await session.run(source, { until: () => existsSync(join(shipped, "8.json")) });
    expect([state, readdirSync(shipped)]).toEqual(["running", ["7.json", "8.json"]]);
  });

  test("a fix goes on from the lap that failed, and no way of running it repeats an earlier one unasked", async () => {
    const session = await driver.session();
    const source = (bad: number) =>
      `const { n } = input; if (n === ${bad}) throw new Error("bug"); await send({ n }); if (n < 5) await continue_with({ n: n + 1 })`;
    const input = { n: 1 };
    expect((await session.run(source(3), { input })).error.message).toBe("bug (line 1, lap 3)");
    expect((await session.run(source(0), { input })).error.name).toBe("WouldRepeat");
    expect((await session.run(source(0), { input, directive: "amend" })).error.message).toMatch(/lap 3.*Give no input/);
    expect((await session.run(source(5), { directive: "amend" })).report).toMatch(/That was lap 5/);
    expect((await session.run(source(0), { input })).error.name).toBe("WouldRepeat");
    expect((await session.run(source(0), { directive: "amend" })).state).toBe("completed");
    expect(sent()).toEqual([1, 2, 3, 4, 5]);
    expect((await session.run(source(0), { directive: "amend" })).error.message).toMatch(/nothing to amend/);
    expect((await session.run(source(0), { input: { n: 5 } })).state).toBe("completed");
  });

  test("max_seconds and cancel end it, and a plan says that it covers one lap", async () => {
    const session = await driver.session({}, { max_seconds: 600 });
    const source = "await tick({}); await continue_with()";
    expect(await session.planScript(source)).toMatchObject({
      complete: false,
      reason: expect.stringContaining("another lap"),
    });
    let laps = 0;
    hooks.onTick = () => ++laps === 3 && skip(601_000);
    expect([(await session.run(source)).pauseCause, laps]).toEqual(["max_seconds", 3]);
    expect((await session.cancel()).state).toBe("cancelled");
  });
});
