import { execFileSync } from "node:child_process";
import { copyFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import { Client, Connection } from "@temporalio/client";
import Sqlite from "better-sqlite3";
import { z } from "zod";
import { SLOW_CALL_MS } from "../../activities/engine/calls/pace.ts";
import { defineTool, type Perdure } from "../../client/index.ts";
import { openStore } from "../../core/host/store/index.ts";
import { startWorker } from "../../worker/index.ts";
import { finalizers, tempFolder, until } from "../support/basics.ts";
import { cleanEnv, useStack } from "../support/harness.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";

// The stack lends only its server. Each worker has an empty home of its own.
const stack = useStack();
const running: { close(): Promise<void> }[] = [];
const stopAll = () => Promise.all(running.splice(0).map((each) => each.close()));
afterEach(stopAll);

async function deploy(tools: any[], env: object, name = "shop") {
  const TEMPORAL_ADDRESS = (await stack.status()).temporalAddress!;
  const host = cleanEnv({ TEMPORAL_ADDRESS, PERDURE_HOME: tempFolder(), PERDURE_LOG_LEVEL: "error", ...env });
  const worker = await startWorker({ name, tools, env: host });
  running.push(worker);
  return { ...worker, env: host };
}

async function notices(client: Perdure, id: string) {
  const texts: string[] = [];
  for await (const event of client.events(id)) if (event.type === "notice") texts.push(event.text);
  return texts.join("\n");
}
const waitsFor = (client: Perdure, id: string, what: string) =>
  until(async () => (await notices(client, id)).includes(`The session waits. This needs a worker that has ${what}`));
const settled = async (client: Perdure, id: string) => (await client.attach(id)).result();

/** A payment service that refunds whatever it is sent, and a tool for it. `during` runs inside each call. */
function refunds(during: (order: number) => unknown = () => {}) {
  const sent: { order: number; key: string }[] = [];
  const tool = defineTool({
    name: "refund",
    description: "Refunds an order.",
    input: z.object({ order: z.number() }),
    effects: ["network"],
    async run({ order }, { callId }) {
      sent.push({ order, key: callId });
      await during(order);
      return { refund: `r${order}` };
    },
  });
  return { sent, tool, orders: () => sent.map(({ order }) => order).sort((a, b) => a - b) };
}
const range = (length: number) => Array.from({ length }, (_, index) => index);
const yes = { yes: true, workspace: "/on/no/worker" };

(postgresPrograms() ? describe : describe.skip)("on PostgreSQL (skipped without it)", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
    finalizers.push(() => postgres.stop());
  });
  const program = (name: string, ...args: string[]) =>
    execFileSync(join(realpathSync(join(postgresPrograms()!, "initdb")), "..", name), args);

  test("a worker on an empty disk takes over a session with no local files, and leaves one with files waiting", async () => {
    const env = { PERDURE_STORE: await postgres.create() };
    const { tool, orders } = refunds();
    const first = await deploy([tool], env);
    const around = (work: (n: number) => string) => `${work(1)}; await ask_user({ question: "Go on?" }); ${work(2)};`;
    const insert = (n: number) =>
      `await sql({ query: "CREATE TABLE IF NOT EXISTS t (n); INSERT INTO t VALUES (${n})" })`;
    const plain = await first.client.runScript(
      around((n) => `await refund({ order: ${n} })`),
      yes,
    );
    const table = await first.client.runScript(`${around(insert)} return sql({ query: "SELECT n FROM t" })`, yes);
    const doomed = await first.client.runScript(around(insert), yes);
    await stopAll();

    const { client, taskQueue } = await deploy([tool], env);
    expect(taskQueue).toBe(first.taskQueue);
    for (const { sessionId } of [plain, table, doomed]) await client.answer(sessionId, "yes");
    expect((await settled(client, plain.sessionId)).state).toBe("completed");
    expect(orders()).toEqual([1, 2]);
    await waitsFor(client, table.sessionId, "the session's local files");
    expect((await client.cancel(doomed.sessionId)).state).toBe("cancelled");

    await deploy([tool], first.env);
    expect((await settled(client, table.sessionId)).value).toEqual([{ n: 1 }, { n: 2 }]);
  });

  test("in a rolling deploy, a script waits for the worker that has its tool, and an unknown tool fails", async () => {
    const env = { PERDURE_STORE: await postgres.create(), PERDURE_ENCRYPTION_KEY: "k".repeat(32) };
    const { tool, orders } = refunds();
    const { client } = await deploy([], env);
    await (await deploy([tool], env)).close();
    const { sessionId } = await client.startScript("await refund({ order: 1 }); await refund({ order: 2 })", yes);
    await waitsFor(client, sessionId, "the tool refund");
    expect((await client.runScript("await refnd({})", yes)).error?.message).toContain("refnd");

    await deploy([tool], env);
    expect((await settled(client, sessionId)).state).toBe("completed");
    expect(orders()).toEqual([1, 2]);
  });

  test("a dump from the middle of a script is held when restored, and resumes with one refund for each order", async () => {
    const env = { PERDURE_STORE: await postgres.create(), PERDURE_ENCRYPTION_KEY: "k".repeat(32) };
    const dump = join(tempFolder(), "dump");
    const { tool, sent, orders } = refunds(
      (order) => order === 16 && program("pg_dump", "-Fc", "-f", dump, env.PERDURE_STORE),
    );
    const tools = [tool, { ...tool, name: "keyed", key: ({ order }) => `${order}` }];
    const first = await deploy(tools, env);
    const parked = await first.client.runScript('return ask_user({ question: "Well?" })', yes);
    const source =
      "const all = []; for (let order = 0; order < 40; order++) all.push(await (order % 2 ? refund : keyed)({ order })); return all";
    const { sessionId, value } = await first.client.runScript(source, yes);
    await stopAll();
    program("pg_restore", "--clean", "-d", env.PERDURE_STORE, dump);

    const { client } = await deploy(tools, env);
    for (const id of [sessionId, parked.sessionId])
      await until(async () => (await client.result(id)).pauseCause === "restored");
    expect((await client.result(sessionId)).reason).toContain("Temporal remembers 23 later calls");
    expect(await notices(client, sessionId)).toContain(`refund: {"order":39} [done, ${sent[39].key}]`);
    expect((await client.runScript("return keyed({ order: 38 })", yes)).value).toEqual({ refund: "r38" });
    expect(await (await client.resume(sessionId)).result()).toMatchObject({ state: "completed", value });
    expect(orders()).toEqual(range(40));
    await client.cancel(parked.sessionId);
  });
});

test("a SQLite file that is put back is noticed from Temporal's histories, open or ended", async () => {
  const PERDURE_HOME = tempFolder();
  const [file, saved] = [join(PERDURE_HOME, "store.db"), join(tempFolder(), "store.db")];
  const { tool, orders } = refunds((order) => {
    if (order !== 0) return;
    const store = new Sqlite(file);
    store.prepare("VACUUM INTO ?").run(saved);
    store.close();
  });
  const first = await deploy([tool], { PERDURE_HOME }, "restored");
  const failed = await first.client.runScript("await refund({ order: 100 }); throw new Error('A bug')", yes);
  const batch = "await Promise.all([0, 1, 2].map((order) => refund({ order }))); await refund({ order: 3 });";
  const asking = await first.client.runScript(`${batch} return ask_user({ question: "Done?" })`, yes);
  const fixed = "await refund({ order: 100 }); return refund({ order: 101 })";
  await ((await first.client.amend(failed.sessionId, fixed, { yes: true })) as any).result();
  await stopAll();
  // As if the copy had come between the calls' release and their claims.
  const copy = new Sqlite(saved);
  copy.exec("PRAGMA journal_mode = WAL; UPDATE calls SET claimed = 0, attempts = 0, outcome = NULL");
  copy.close();
  for (const suffix of ["-wal", "-shm"]) rmSync(file + suffix, { force: true });
  copyFileSync(saved, file);

  const { client } = await deploy([tool], { PERDURE_HOME }, "restored");
  await until(async () => (await client.result(asking.sessionId)).pauseCause === "restored");
  expect((await (await client.resume(asking.sessionId)).result()).state).toBe("waiting");
  // It was idle in the copy, so only its own history tells that it has been amended since.
  const amend: any = await client.amend(failed.sessionId, fixed, { yes: true });
  expect((await amend.result()).pauseCause).toBe("restored");
  expect((await (await client.resume(failed.sessionId)).result()).value).toEqual({ refund: "r101" });
  expect(orders()).toEqual([0, 1, 2, 3, 100, 101]);
  await client.cancel(asking.sessionId);
});

test("a restore repeats no call of a sprint, whether or not the sprint told the history of it", async () => {
  const PERDURE_HOME = tempFolder();
  const [file, saved] = [join(PERDURE_HOME, "store.db"), join(tempFolder(), "store.db")];
  const { tool, orders } = refunds(async (order) => {
    if (order === 110) new Sqlite(file).exec(`VACUUM INTO '${saved}'`).close();
    // A slow call ends its sprint, so the calls before it are in the history.
    if (order === 150) await delay(SLOW_CALL_MS + 50);
    if (order === 250) await temporal.workflow.getHandle("sprinter").terminate();
  });
  const first = await deploy([tool], { PERDURE_HOME }, "sprints");
  const connection = await Connection.connect({ address: first.env.TEMPORAL_ADDRESS });
  finalizers.push(() => connection.close());
  const temporal = new Client({ connection });
  const source =
    "await Promise.all(Array.from({ length: 100 }, (_, order) => refund({ order })));" +
    "const failed = []; for (let order = 100; order < 600; order++) await refund({ order }).catch(() => failed.push(order)); return failed";
  await first.client.startScript(source, { ...yes, id: "sprinter" });
  await until(
    async () =>
      (
        await temporal.workflow
          .getHandle("sprinter")
          .describe()
          .catch(() => {})
      )?.status.name === "TERMINATED",
  );
  const { events } = await temporal.workflow.getHandle("sprinter").fetchHistory();
  const names = events.flatMap((event) => event.activityTaskScheduledEventAttributes?.activityType.name ?? []);
  expect(names.slice(0, names.indexOf("sprint")).filter((name) => name === "callTool")).toHaveLength(100);
  await stopAll();
  for (const suffix of ["-wal", "-shm"]) rmSync(file + suffix, { force: true });
  copyFileSync(saved, file);
  new Sqlite(file).exec("PRAGMA journal_mode = WAL").close();

  const { client } = await deploy([tool], { PERDURE_HOME }, "sprints");
  await until(async () => (await client.result("sprinter")).pauseCause === "restored");
  const { value } = await (await client.resume("sprinter")).result();
  expect(orders()).toEqual([...new Set(orders())]);
  expect(new Set([...orders(), ...(value as number[])]).size).toBe(600);
  expect(value).toContain(250);
  expect(value).not.toContain(111);
  expect(value).not.toContain(599);
});

test("a pause does not wait for calls that wait for their limit, and lets none of them start", async () => {
  const made: number[] = [];
  let release = () => {};
  const gate = new Promise<void>((resolve) => (release = resolve));
  const tool = (name: string, limit: object) =>
    defineTool({
      name,
      description: "Pays",
      input: z.object({ n: z.int() }),
      effects: ["write"],
      run: ({ n }) => (made.push(n), gate),
      ...limit,
    });
  const tools = [tool("narrow", { concurrency: 1 }), tool("hourly", { rateLimit: { calls: 1, seconds: 3600 } })];
  const { client, env } = await deploy(tools, {}, "paused");
  const store = await openStore(env);
  finalizers.push(() => store.database.close());
  const isPaused = (id: string) => async () => (await client.result(id)).state === "paused";

  const { sessionId } = await client.startScript("await Promise.all([1, 2, 3].map((n) => narrow({ n })))", yes);
  await until(() => made.length > 0);
  const pausing = client.pause(sessionId);
  await until(() => store.places.fullUntil({ name: `pause ${sessionId}`, size: 1 }));
  expect(await isPaused(sessionId)()).toBe(false);
  release();
  await Promise.all([pausing, until(isPaused(sessionId))]);
  expect(made).toHaveLength(1);
  expect((await (await client.resume(sessionId)).result()).state).toBe("completed");
  expect(made.toSorted()).toEqual([1, 2, 3]);

  const single = (await client.startScript("for (const n of [4, 5]) await hourly({ n })", yes)).sessionId;
  await until(async () => (await notices(client, single)).includes("has reached its rate limit"));
  await client.pause(single);
  await until(isPaused(single));
  await client.cancel(single);
  expect(made.slice(3)).toEqual([4]);
});
