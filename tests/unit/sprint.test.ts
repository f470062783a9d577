import { beforeEach, describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { cancelTurn } from "../../activities/engine/control/close.ts";
import { holdTurn } from "../../activities/engine/control/hold.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { sprint } from "../../activities/engine/script/sprint.ts";
import { builtIn, ToolError, TransientError } from "../../activities/engine/tool.ts";
import { positionOf } from "../../activities/engine/turn/position.ts";
import { until } from "../support/basics.ts";
import { createDriver } from "../support/driver.ts";
import { NEVER } from "../support/host.ts";

const made: number[] = [];
let during: (n: number) => unknown;
const tool = (name: string, extra = {}) =>
  builtIn({
    name,
    description: "",
    input: z.object({ n: z.number() }),
    effects: ["network"],
    recovery: "unknown",
    attempts: 3,
    run: async ({ n }) => (await during(n), made.push(n), n),
    ...extra,
  });
const keyed = tool("keyed", { inspect: (args) => ({ key: { text: `${args.n}`, args } }) });
const driver = await createDriver([tool("pay"), keyed, tool("wordy", { run: () => "語".repeat(1990) })]);
const { store } = driver;
const range = (length: number) => Array.from({ length }, (_, index) => index);
const loop = (count: number) => `let sum = 0; for (let n = 0; n < ${count}; n++) sum += await pay({ n }); return sum`;
beforeEach(() => {
  made.length = 0;
  during = () => {};
});

/** Runs a script up to its first release, and then lets the test be the workflow. */
async function begin(source: string, callsBeforeSharing?: number, settings = {}) {
  const services = { ...driver.services, callsBeforeSharing };
  const session = await driver.session({}, settings);
  const { sessionId } = session;
  let slices = 0;
  await session.run(source, { services, until: () => slices++ > 0 });
  const position = async (): Promise<any> => positionOf((await store.sessions.get(sessionId))!);
  const activities: string[] = [];
  async function runSprint() {
    const { step, next } = await position();
    return sprint(services, { sessionId, after: step, ids: next.calls.map(({ id }) => id), finished: [] });
  }
  async function finish() {
    for (let now = await position(); now.next.kind === "script"; now = await position()) {
      const isQuick = now.next.calls.length > 0 && now.next.calls.every(({ quick }) => quick);
      const alone = isQuick ? (await runSprint()).left! : now.next.calls.map(({ id }) => id);
      activities.push(...(isQuick ? ["sprint"] : []), ...alone.map(() => "call"));
      for (const id of alone) await callTool(services, id, NEVER);
      if (!isQuick || alone.length > 0)
        await runScript(services, { sessionId, after: (await position()).step, finished: alone }, NEVER);
    }
    return session.drive();
  }
  return { ...session, services, activities, runSprint, finish };
}

test.each([
  ["in sequence", loop(130)],
  [
    "in parallel",
    "return (await Promise.all(Array.from({ length: 130 }, (_, n) => pay({ n })))).reduce((a, b) => a + b)",
  ],
])(
  "%s, the first 100 calls have their own activities, and every call has one effect and one result",
  async (_, source) => {
    const { finish, activities, events } = await begin(source);
    expect((await finish()).value).toBe(8385);
    expect(made).toEqual(range(130));
    expect(activities.slice(0, 101)).toEqual([...range(100).map(() => "call"), "sprint"]);
    expect(activities.length).toBeLessThan(115);
    const log = (await events()).filter(({ name }) => name === "pay");
    for (const id of new Set(log.map((event) => event.id)))
      expect(log.filter((event) => event.id === id).map(({ type }) => type)).toEqual(["tool_call", "tool_result"]);
    expect(log).toHaveLength(260);
  },
);

test("each call acts only once its claim, and the outcome before it, are in the store", async () => {
  const { sessionId, finish, events } = await begin(loop(4), 0);
  const seen: unknown[] = [];
  during = async () =>
    seen.push([
      (await store.calls.openIn(sessionId)).map(({ claimed }) => claimed),
      (await events("tool_result")).length,
    ]);
  await finish();
  expect(seen).toEqual(range(4).map((n) => [[true], n]));
});

test("a sprint with long results ends while they still fit in one of Temporal's payloads", async () => {
  const source = "await Promise.all(Array.from({ length: 300 }, (_, n) => wordy({ n })))";
  const end = await (await begin(source, 0)).runSprint();
  expect(end.made).toHaveLength(100);
  expect(Buffer.byteLength(JSON.stringify(end))).toBeLessThan(1_000_000);
});

test("`inline: []` gives every call an activity", async () => {
  const { finish, activities } = await begin(loop(3), 0, { inline: [] });
  await finish();
  expect(activities).toEqual(["call", "call", "call"]);
});

test("a call with a business key is left unclaimed, and its tool's later calls are not shared", async () => {
  const { finish, activities } = await begin("for (const n of [1, 2, 2]) await keyed({ n })", 0);
  await finish();
  expect([activities, made]).toEqual([
    ["sprint", "call", "call"],
    [1, 2],
  ]);
});

describe("a call that leaves a sprint", () => {
  test("because it is slow goes on, and no other worker takes it for dead", async () => {
    const { runSprint, finish, services } = await begin(loop(2), 0);
    let release = () => {};
    during = () => new Promise<void>((resolve) => (release = resolve));
    const [id] = (await runSprint()).left!;
    await expect(callTool(services, id, NEVER)).rejects.toMatchObject({ type: "TransientFault" });
    during = () => {};
    release();
    await until(async () => !(await store.calls.isOpen(id)));
    expect([(await finish()).value, made]).toEqual([1, [0, 1]]);
  });

  test("because it was told to wait is not tried again early", async () => {
    const { runSprint, services } = await begin(loop(1), 0);
    during = () => Promise.reject(new TransientError("Busy", { beforeEffect: true, retryAfterMs: 60_000 }));
    const [id] = (await runSprint()).left!;
    await until(async () => (await store.calls.get(id))!.notBefore > Date.now() + 50_000);
    const refusal: any = await callTool(services, id, NEVER).catch((error) => error);
    expect(refusal.nextRetryDelay).toBeGreaterThan(45_000);
  });

  test("because it failed shows its error in its own activity", async () => {
    const { runSprint, services } = await begin(loop(1), 0);
    during = () => Promise.reject(new ToolError("No funds"));
    const [id] = (await runSprint()).left!;
    expect((await callTool(services, id, NEVER)).preview).toContain("No funds");
  });

  test("because an earlier attempt was cut off follows its tool's recovery", async () => {
    const { sessionId, finish } = await begin(loop(1), 0);
    await store.calls.claim((await store.calls.openIn(sessionId))[0]);
    expect([(await finish()).error.name, made]).toEqual(["OutcomeUnknown", []]);
  });
});

test("an outcome does not wait for a slice that takes long", async () => {
  const { sessionId, runSprint, services } = await begin(loop(1), 0);
  const isRecorded = async () => (await store.calls.endedIn(sessionId)).length > 0;
  services.hooks = [{ beforeCommit: async () => void (await until(isRecorded)) }];
  expect((await runSprint()).next).toMatchObject({ state: "completed" });
});

test("a script never sees an outcome that came second, and no call is claimed on the strength of it", async () => {
  const { sessionId, finish } = await begin("await pay({ n: 1 }); await pay({ n: 2 })", 0);
  const first = { ok: false, error: { name: "OutcomeUnknown", message: "Taken over" } } as const;
  during = async () => store.calls.finish((await store.calls.openIn(sessionId))[0], first, []);
  expect([(await finish()).error.name, made]).toEqual(["OutcomeUnknown", [1]]);
});

test("a cancel ends a sprint, and nothing acts after it", async () => {
  const { runSprint, cancel } = await begin(loop(50), 0);
  let cancelled: any;
  during = async () => (cancelled ??= await cancel());
  await runSprint();
  await until(() => made.length > 0);
  expect([cancelled.state, made]).toEqual(["cancelled", [0]]);
});

test("a cancel does not race a sprint: no call is claimed once it has begun", async () => {
  const { sessionId, runSprint } = await begin(loop(50), 0);
  // The cancel itself is held at its first look at the running call, as if the store were slow.
  const slowStore = { ...store, calls: { get: () => new Promise(() => {}) } };
  during = async (n) => {
    if (n !== 3) return;
    const { step, interruptions } = (await store.sessions.get(sessionId))!;
    const elsewhere = { ...driver.services, store: slowStore, runningWork: { abort() {} } } as any;
    void cancelTurn(elsewhere, { sessionId, after: step, throughInput: 1 });
    await until(async () => (await store.sessions.get(sessionId))!.interruptions > interruptions);
  };
  await runSprint();
  expect(made).toEqual(range(4));
});

test.each(["session", "project"])("a rule that is removed from the %s approves no further call", async (kind) => {
  const session = await driver.session();
  const { sessionId, workspace } = session;
  const owner = kind === "session" ? { rootId: sessionId } : { workspace };
  await store.permissions.add(owner, ["pay"]);
  const services = { ...driver.services, callsBeforeSharing: 0 };
  let slices = 0;
  await session.run(loop(50), { services, yes: false, until: () => slices++ > 0 });
  during = (n) => n === 3 && store.permissions.remove(owner, "pay");
  const { step, next }: any = positionOf((await store.sessions.get(sessionId))!);
  await sprint(services, { sessionId, after: step, ids: [next.calls[0].id], finished: [] });
  expect([(await session.drive()).state, made]).toEqual(["waiting", range(4)]);
});

test("a script hears of a failure before a later success, and starts nothing in between", async () => {
  const source = "await Promise.all([pay({ n: 0 }), pay({ n: 1 }).then(() => pay({ n: 2 }))])";
  const { sessionId, runSprint, drive } = await begin(source, 0);
  during = (n) =>
    n === 0
      ? Promise.reject(new ToolError("No funds"))
      : until(async () => (await store.calls.endedIn(sessionId)).length > 0);
  const { left, due } = await runSprint();
  expect([left!.length, due]).toEqual([1, left]);
  expect([(await drive()).error.message, made]).toEqual([expect.stringContaining("No funds"), [1]]);
});

test("an earlier `@repeat` does not let calls run that a sprint may have made before a restore", async () => {
  const { sessionId, resume, run } = await begin(`// @repeat\n${loop(2)}`, 0);
  await holdTurn(driver.services, sessionId, 1, [], 99);
  expect((await resume()).error.name).toBe("OutcomeUnknown");
  const other = "await pay({ n: 7 })";
  expect([(await run(other, { directive: "repeat" })).state, made]).toEqual(["completed", [7]]);

  const held = await begin(`// @repeat\ntry { await pay({ n: 0 }) } catch {}\nawait pay({ n: 1 })`, 0);
  await holdTurn(driver.services, held.sessionId, 1, [], 99);
  expect([(await held.resume()).error?.name, made]).toEqual(["OutcomeUnknown", [7]]);
});

test("after a restore, a call that was never made says nothing of those beside it", async () => {
  const source = `try { await pay({ n: 0 }) } catch {}
    await Promise.all([pay({ n: 1 }), pay({ n: 2 })]); await pay({ n: 3 })`;
  const { sessionId, resume, resolve } = await begin(source, 0);
  await holdTurn(driver.services, sessionId, 1, [], 99);
  await resume();
  for (let calls = 0; calls < 3; calls++) await resolve({ done: false });
  expect((await store.sessions.get(sessionId))!.checkpoint.restored!.unseen).toBe(97);
});

test("after a restore, calls that a sprint may have made are uncertain until one is found not to have been", async () => {
  const { sessionId, resume, resolve, run } = await begin(loop(7), 0);
  await holdTurn(driver.services, sessionId, 1, [], 99);
  let result = await resume();
  for (const value of range(4)) {
    expect(result.error.name).toBe("OutcomeUnknown");
    await resolve({ done: true, value });
    result = await run(loop(7), { directive: "amend" });
  }
  expect([result.error.name, made]).toEqual(["OutcomeUnknown", []]);
  await resolve({ done: false });
  expect([(await run(loop(7), { directive: "amend" })).value, made]).toEqual([21, [4, 5, 6]]);
});
