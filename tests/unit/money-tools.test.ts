import { createServer } from "node:http";
import { describe, expect, test } from "@jest/globals";
import { z } from "zod";
import { callTool } from "../../activities/engine/calls/call-tool.ts";
import { holdTurn } from "../../activities/engine/control/hold.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { customTool } from "../../activities/tools/extensions/custom-tool.ts";
import { defineTool, TransientError } from "../../core/define-tool.ts";
import { openStore } from "../../core/host/store/index.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { scriptOf } from "../../core/phases.ts";
import { finalizers, stopServer, until } from "../support/basics.ts";
import { createDriver } from "../support/driver.ts";
import { NEVER, untilCrash } from "../support/host.ts";

let act: (args: any, context: any) => unknown = () => null;
const made: any[] = [];
const tool = (name: string, extra: object) =>
  customTool(
    defineTool({
      name,
      description: "Pays",
      input: z.object({ order: z.string(), cents: z.int().default(5) }),
      effects: ["write", "network"],
      async run(args, context) {
        made.push({ ...args, key: context.key, callId: context.callId, recovering: context.recovering });
        return (await act(args, context)) ?? `receipt ${made.length}`;
      },
      ...extra,
    }),
    "test",
  );
const key = ({ order }) => `refund-${order}`;
const driver = await createDriver([
  tool("refund", { key }),
  tool("safe_refund", { key, recovery: "repeat", attempts: 1 }),
  tool("blank", { key: () => undefined }),
  tool("large", { key, needsApproval: ({ cents }) => cents > 100 }),
  tool("careless", { needsApproval() {} }),
  tool("narrow", { concurrency: 2 }),
  tool("paced", { rateLimit: { calls: 3, seconds: 0.1 } }),
  tool("hourly", { rateLimit: { calls: 1, seconds: 3600 } }),
  tool("plain", {}),
]);
const { store } = driver;

async function fresh(behaviour: typeof act = () => null, settings = {}) {
  made.length = 0;
  act = behaviour;
  return driver.session({}, settings);
}

const run = async (source: string, options = {}) => (await driver.session()).run(source, options);

/** Starts a script, and gives the ids of the calls that it releases first. */
async function released(session, source: string) {
  const load = async () => scriptOf((await store.sessions.get(session.sessionId))!.checkpoint.turn);
  let slices = 0;
  await session.run(source, { until: () => slices++ > 0 });
  return (await load())!.open.map(({ id }) => id);
}

/** As Temporal would, but with no wait between attempts. */
async function retried(id: string, services = driver.services) {
  for (;;) {
    const error = await callTool(services, id, NEVER).then(
      () => {},
      (thrown) => thrown,
    );
    if (!error) return;
    if (error.type !== "TransientFault" && error.name !== "Superseded") throw error;
    await new Promise(setImmediate);
  }
}

describe("a business key", () => {
  test("takes effect once across scripts and sessions, also after the first session is deleted", async () => {
    const first = await fresh();
    const { value } = await first.run(`return refund({ order: "a" });`);
    expect(await first.run(`// @repeat\nreturn refund({ cents: 5, order: "a" });`)).toMatchObject({ value });
    await new Retention(store.database).remove(first.sessionId);
    expect(await run(`return refund({ order: "a" });`, { yes: false })).toMatchObject({ state: "completed", value });
    expect(made).toMatchObject([{ key: "refund-a" }]);
  });

  test("refuses other arguments and another user, and belongs to its tool", async () => {
    await (await fresh()).run(`await refund({ order: "b" });`);
    const other = await run(`await refund({ order: "b", cents: 6 });`);
    expect(other.error).toMatchObject({ name: "KeyConflict", message: expect.stringContaining("other arguments") });
    const stranger = await driver.session({}, {}, undefined, { user: "bo" });
    const { error } = await stranger.run(`await refund({ order: "b" });`);
    expect(error).toMatchObject({ name: "KeyConflict", message: expect.stringContaining("another user") });
    await run(`await safe_refund({ order: "b" });`);
    expect(made).toHaveLength(2);
  });

  test("makes calls that come together wait for the one that acts", async () => {
    const source = `return refund({ order: "c" });`;
    const sessions = [await fresh(), await driver.session(), await driver.session()];
    const ids = [];
    for (const session of sessions) ids.push(...(await released(session, source)));
    await Promise.all(ids.map((id) => retried(id)));
    for (const session of sessions) expect((await session.drive()).value).toBe("receipt 1");
    expect(made).toHaveLength(1);
  });

  test.each([
    ["the tool's own error", "d", new Error("no such order")],
    ["faults before any effect", "e", new TransientError("down", { beforeEffect: true })],
  ])("is free again after %s", async (_, order, error) => {
    const session = await fresh(() => Promise.reject(error));
    await retried((await released(session, `await refund({ order: "${order}" });`))[0]);
    expect((await session.drive()).state).toBe("failed");
    act = () => "paid";
    expect((await run(`return refund({ order: "${order}", cents: 9 });`)).value).toBe("paid");
  });

  test.each([
    ["f", { done: true, value: "seen" }, "seen", 1],
    ["g", { done: false }, "receipt 2", 2],
  ])("stays uncertain after a crash, until a person resolves it (%s)", async (order, word, value, count) => {
    const source = `return refund({ order: "${order}" });`;
    const first = await fresh();
    await untilCrash(first.run(source, { services: driver.dyingAt("after-effect") }));
    expect((await first.drive()).error.name).toBe("OutcomeUnknown");
    const second = await driver.session();
    expect((await second.run(source)).error.name).toBe("OutcomeUnknown");
    await second.resolve(word);
    expect((await run(source)).value).toBe(value);
    expect(made).toHaveLength(count);
  });

  test("lets a tool that can repeat finish what an earlier call may have done, under that call's id", async () => {
    const first = await fresh(() => Promise.reject(Object.assign(new Error("reset"), { code: "ECONNRESET" })));
    await first.run(`await safe_refund({ order: "h" });`);
    act = () => "paid";
    expect((await run(`await safe_refund({ order: "h", cents: 6 });`)).error.name).toBe("KeyConflict");
    expect((await run(`return safe_refund({ order: "h" });`)).value).toBe("paid");
    expect(made).toMatchObject([{ recovering: false }, { recovering: true, callId: made[0].callId }]);
  });

  test("that a repeatable call left in doubt can be resolved, there or where it refuses other arguments", async () => {
    const first = await fresh(() => Promise.reject(Object.assign(new Error("bad gateway"), { code: 502 })));
    await first.run(`await safe_refund({ order: "o" });`);
    await first.resolve({ done: true, value: "seen" });
    await run(`await safe_refund({ order: "p" });`);
    act = () => "paid";
    expect((await run(`return safe_refund({ order: "o" });`)).value).toBe("seen");

    const [second, corrected] = [await driver.session(), `return safe_refund({ order: "p", cents: 6 });`];
    expect((await second.run(corrected)).error.name).toBe("KeyConflict");
    await expect(second.resolve({ done: true })).rejects.toThrow("no uncertain call");
    await second.resolve({ done: false });
    expect((await second.run(corrected)).value).toBe("paid");
    expect(made).toHaveLength(3);
  });

  test("is not freed by a restore, whether Temporal saw its call end or only begin", async () => {
    const session = await fresh();
    const ids = await released(session, `await Promise.all([refund({ order: "q" }), refund({ order: "r" })]);`);
    const receipt = await callTool(driver.services, ids[0], NEVER);
    await callTool(driver.services, ids[1], NEVER);
    await store.database.transact(
      ids.flatMap((id) => [
        { sql: "DELETE FROM operations WHERE holder = ?", params: [id] },
        { sql: "UPDATE calls SET claimed = 0, attempts = 0, outcome = NULL WHERE id = ?", params: [id] },
      ]),
    );
    await holdTurn(driver.services, session.sessionId, 1, [{ ...receipt, summary: "refund" }]);
    expect((await run(`return refund({ order: "q" });`)).value).toBe("receipt 1");
    await session.resume();
    expect((await run(`return refund({ order: "r" });`)).error.name).toBe("OutcomeUnknown");
    expect(made).toHaveLength(2);
  });

  test("that is missing stops the call", async () => {
    const { error } = await (await fresh()).run(`await blank({ order: "i" });`);
    expect(error.message).toContain("key function must return text");
    expect(made).toEqual([]);
  });
});

describe("needsApproval", () => {
  test("asks above its threshold whatever rules allow, and a plan leaves out what a key has done", async () => {
    const session = await fresh(undefined, { policy: { allow: ["large"] } });
    await run(`await large({ order: "j", cents: 500 });`);
    const source = `for (const [order, cents] of [["k", 5], ["l", 500], ["j", 500], ["m", 600]] as const) await large({ order, cents });`;
    const { pending } = await session.run(source, { yes: false });
    expect(pending).toMatchObject([{ arguments: { order: "l" }, rules: [] }]);
    expect((await session.plan()).calls.map((call: any) => call.arguments.order)).toEqual(["l", "m"]);
    await session.approve({ always: true });
    expect((await session.drive()).pending).toMatchObject([{ arguments: { order: "m" } }]);
  });

  test.each([
    ["large", {}, "completed"],
    ["large", { ask: ["large"] }, "waiting"],
    ["large", { read_only: true }, "failed"],
    ["careless", { allow: ["careless"] }, "waiting"],
  ])("a small call of %s under %j is %s", async (name, policy, state) => {
    const session = await fresh(undefined, { policy });
    const result = await session.run(`await ${name}({ order: "${session.sessionId}" });`, { yes: false });
    expect(result.state).toBe(state);
  });
});

describe("limits", () => {
  const many = (call: string, count: number) =>
    `await Promise.all(Array.from({ length: ${count} }, (_, n) => ${call}));`;

  /** Runs a script's calls all at once, shared between two workers. */
  async function onTwoWorkers(session, source: string) {
    const second = { ...driver.services, store: await openStore(driver.services.env) };
    finalizers.push(() => second.store.database.close());
    const ids = await released(session, source);
    await Promise.all(ids.map((id, n) => retried(id, n % 2 ? second : driver.services)));
    return session.drive();
  }

  function shortestSpan(times: number[], calls: number) {
    return Math.min(...times.slice(calls).map((time, index) => time - times[index]));
  }

  test("concurrency holds across workers", async () => {
    let running = 0;
    let most = 0;
    const session = await fresh(async () => {
      most = Math.max(most, ++running);
      await until(() => most > 1);
      await store.events.append(session.sessionId, []);
      running--;
    });
    expect((await onTwoWorkers(session, many("narrow({ order: `${n}` })", 12))).state).toBe("completed");
    expect([most, made.length]).toEqual([2, 12]);
  });

  test("a rate holds across workers", async () => {
    const starts: number[] = [];
    const take = store.places.constructor.prototype.take;
    const session = await fresh();
    // A loaded machine can delay a call after its turn has come, so this looks at when the turns are given.
    store.places.constructor.prototype.take = async function (holder, wanted) {
      const isTaken = await take.call(this, holder, wanted);
      if (isTaken) starts.push(wanted[0].expiresAt);
      return isTaken;
    };
    const result = await onTwoWorkers(session, many("paced({ order: `${n}` })", 12));
    store.places.constructor.prototype.take = take;
    expect([result.state, made.length]).toEqual(["completed", 12]);
    expect(
      shortestSpan(
        starts.sort((a, b) => a - b),
        3,
      ),
    ).toBeGreaterThanOrEqual(100);
  });

  test("a host's limit holds for requests to it", async () => {
    let requests = 0;
    const server = createServer((_, response) => response.end(`${++requests}`));
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    finalizers.push(() => stopServer(server));
    const host = `127.0.0.1:${(server.address() as any).port}`;
    const host_limits = { [host]: { rate_limit: { calls: 1, seconds: 3600 } } };
    const session = await fresh(undefined, { host_limits, policy: { allow: [`web_fetch(${host})`] } });
    const [first, second] = await released(session, many(`web_fetch({ url: "http://${host}/" + n })`, 2));
    await callTool(driver.services, first, NEVER);
    await expect(callTool(driver.services, second, NEVER)).rejects.toMatchObject({ type: "TransientFault" });
    expect(requests).toBe(1);
  });

  test("a long wait is announced, and ends with no effect when its script fails", async () => {
    const session = await fresh();
    const source = `void hourly({ order: "2" }); await hourly({ order: "1" }); throw new Error("bug");`;
    const [waiting, first] = await released(session, source);
    await callTool(driver.services, first, NEVER);
    await expect(callTool(driver.services, waiting, NEVER)).rejects.toMatchObject({ nextRetryDelay: 60_000 });
    expect(await session.events("notice")).toMatchObject([{ text: expect.stringContaining("goes on in 60 min") }]);
    const { step } = (await store.sessions.get(session.sessionId))!;
    await runScript(driver.services, { sessionId: session.sessionId, after: step, finished: [first] }, NEVER);
    expect((await session.drive()).error.message).toContain("bug");
    expect(made).toMatchObject([{ order: "1" }]);
  });

  test("being told to wait uses up no attempt, and other faults still do", async () => {
    const faults = Array(10).fill(new TransientError("busy", { beforeEffect: true, retryAfterMs: 1 }));
    const session = await fresh(() =>
      Promise.reject(faults.pop() ?? new TransientError("down", { beforeEffect: true })),
    );
    await retried((await released(session, `await plain({ order: "n" });`))[0]);
    expect((await session.drive()).error.message).toContain("down");
    expect(made).toHaveLength(13);
  });
});
