import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import pg from "pg";
import { completeId } from "../../client/sessions/lookup.ts";
import { timed } from "../../core/events.ts";
import { builtFile } from "../../core/host/paths.ts";
import { takeEmitted } from "../../core/host/store/emitted.ts";
import { dropLaps, useInLap } from "../../core/host/store/laps.ts";
import { openStore, type Store } from "../../core/host/store/index.ts";
import { claimOf } from "../../core/host/store/calls.ts";
import { claimOperation, takeOverOperation } from "../../core/host/store/operations.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { noChanges } from "../../core/host/store/sessions.ts";
import { firstCheckpoint } from "../../core/session.ts";
import { finalizers, skipped, tempFolder, until } from "../support/basics.ts";
import { PGBOUNCER, startPgBouncer } from "../support/pgbouncer.ts";
import { postgresPrograms, startPostgres } from "../support/postgres.js";
import { queryContract } from "../support/query-contract.ts";

const notice = (text: string) => timed({ type: "notice", level: "info", text });
const done = (value: string) => ({ ok: true as const, value });
const opened: Store[] = [];
afterEach(() => Promise.all(opened.splice(0).map((store) => store.database.close())));

async function open(env: Record<string, string>) {
  opened.push(await openStore(env));
  return opened.at(-1)!;
}

async function addSession(store: Store, id = "s") {
  const origin = { id, workspace: "/w", taskQueue: "q", traceId: "t", createdAt: 1 };
  await store.sessions.create({ origin, checkpoint: firstCheckpoint("settings", id), records: [] });
  return (await store.sessions.get(id))!;
}

async function addCall(store: Store) {
  const session = await addSession(store);
  const call = {
    id: "c",
    sessionId: "s",
    ordinal: 0,
    name: "shell",
    args: {},
    summary: "",
    recovery: "unknown" as const,
    releasedAt: 0,
    priorFaults: 0,
  };
  await store.sessions.commit(session, { ...noChanges(session.checkpoint), released: [call] });
  return (await store.calls.get("c"))!;
}

/** `place` gives the environment of a new, empty store. Two stores opened on it stand for two processes. */
function contract(place: () => Promise<Record<string, string>>) {
  const two = async () => {
    const env = await place();
    return Promise.all([open(env), open(env)]);
  };

  queryContract(async () => open(await place()));

  test("many can open a new store at once", async () => {
    const env = await place();
    const stores = await Promise.all([1, 2, 3, 4].map(() => open(env)));
    await addSession(stores[0]);
    expect(await stores[3].sessions.list()).toHaveLength(1);
  });

  test("a step commits once, and the loser leaves nothing behind", async () => {
    const stores = await two();
    const session = await addSession(stores[0]);
    const records = stores.map((_, index) => recordOf(`record ${index}`));
    const won = await Promise.all(
      stores.map((store, index) =>
        store.sessions.commit(session, {
          ...noChanges(session.checkpoint),
          events: [notice(`${index}`)],
          records: new Map([["", records[index]]]),
        }),
      ),
    );
    const winner = won.indexOf(true);
    expect(won.filter(Boolean)).toHaveLength(1);
    expect(await stores[0].events.page("s", 0)).toMatchObject([{ seq: 1, text: `${winner}` }]);
    expect(await stores[0].records.find(records[1 - winner].hash)).toBeUndefined();
    expect(await stores[0].events.append("s", [notice("stale")], session.step)).toBe(false);
  });

  test("events from many writers are numbered without gaps, and can be read from anywhere", async () => {
    const stores = await two();
    await addSession(stores[0]);
    await Promise.all(
      Array.from({ length: 40 }, (_, n) =>
        stores[n % 2].events.append("s", Array(n === 0 ? 1200 : 3).fill(notice("\0 😀"))),
      ),
    );
    const seen = [];
    for await (const event of stores[1].events.read("s", 7)) seen.push(event);
    expect(seen.map((event) => event.seq)).toEqual(Array.from({ length: 1310 }, (_, n) => n + 8));
    expect(seen[0]).toMatchObject({ text: "\0 😀" });
  });

  test("no more places are taken than a quota has, and one that expires or is left is free again", async () => {
    const stores = await two();
    const quota = { name: "q", size: 3, expiresAt: Date.now() + 3_600_000 };
    const taken = await Promise.all(Array.from({ length: 20 }, (_, n) => stores[n % 2].places.take(`${n}`, [quota])));
    expect(taken.filter(Boolean)).toHaveLength(3);
    expect(await stores[0].places.fullUntil(quota)).toBe(quota.expiresAt);
    const other = { ...quota, name: "other", size: 1 };
    expect(await stores[0].places.take("both", [other, quota])).toBe(false);
    expect(await stores[0].places.fullUntil(other)).toBeUndefined();
    await stores[1].places.move(`${taken.indexOf(true)}`, [{ name: "q", expiresAt: 0 }]);
    expect(await stores[0].places.take("both", [other, quota])).toBe(true);
  });

  test("of two calls under one business key, one claims, and the other's claim is undone", async () => {
    const stores = await two();
    const call = await addCall(stores[0]);
    const claimWith = (key) => stores[0].calls.apply("s", claimOf(call), { statements: [key], events: [] });
    const first = { id: "k", args: "a", sessionId: "s", callId: "elsewhere" };
    expect(await stores[1].database.transact([claimOperation("elsewhere", first)])).toBe(true);
    expect(await claimWith(claimOperation("c", first))).toBe(false);
    expect(await stores[0].calls.get("c")).toMatchObject({ claimed: false });
    const cutOff = await stores[0].operations.get("k");
    expect(cutOff).toMatchObject({ holder: "elsewhere", isRunning: false });
    expect(await claimWith(takeOverOperation(cutOff, "c"))).toBe(true);
    expect(await stores[1].operations.heldBy("c")).toMatchObject({ isRunning: true, callId: "elsewhere" });
  });

  test("a watcher hears of another's change", async () => {
    const [reader, writer] = await two();
    await addSession(writer);
    let calls = 0;
    const stop = reader.database.watch("s", () => calls++);
    await until(() => calls > 0);
    calls = 0;
    await writer.events.append("s", [notice("news")]);
    expect(await until(() => calls)).toBeGreaterThan(0);
    stop();
  });

  test("an input is stored once under its id", async () => {
    const stores = await two();
    await addSession(stores[0]);
    const add = (index: number, id: string) => stores[index].inputs.add("s", id, { kind: "resume" }, []);
    expect((await Promise.all([add(0, "a"), add(1, "a")])).map((receipt) => receipt?.number)).toEqual([1, 1]);
    expect((await add(0, "b"))?.number).toBe(2);
    expect(await stores[1].inputs.after("s", 1)).toEqual([{ kind: "resume", number: 2 }]);
    expect(await stores[0].inputs.add("nobody", "a", { kind: "resume" }, [])).toBeUndefined();
  });

  test("one attempt gets a claim, a stale one keeps no note, and the first outcome is final", async () => {
    const [a, b] = await two();
    const released = await addCall(a);
    expect((await Promise.all([a.calls.claim(released), b.calls.claim(released)])).sort()).toEqual([false, true]);
    const first = (await a.calls.get("c"))!;
    expect(await b.calls.finish(released, done("cancelled"), [], true)).toBe(false);
    expect(await b.calls.claim(first)).toBe(true);
    expect(await a.calls.keepNote(first, "stale")).toBe(false);
    expect(await b.calls.finish(first, done("first"), [notice("first")])).toBe(true);
    expect(await a.calls.finish(first, done("second"), [notice("second")])).toBe(false);
    expect(await a.calls.get("c")).toMatchObject({
      attempts: 2,
      note: undefined,
      finished: { outcome: done("first") },
    });
    expect(await a.events.page("s", 0)).toHaveLength(1);
  });

  test("the first answer to a request is final", async () => {
    const [a, b] = await two();
    const session = await addSession(a);
    const request = (id: string) => ({
      id,
      sessionId: "s",
      callId: id,
      tool: "t",
      arguments: {},
      kind: "question" as const,
      message: "?",
    });
    await a.sessions.commit(session, { ...noChanges(session.checkpoint), requests: [request("z"), request("y")] });
    expect((await b.requests.pending(session)).map((each) => each.id)).toEqual(["z", "y"]);
    const won = await Promise.all(
      [a, b].map((store, n) => store.requests.answer("s", request("z"), { outcome: done(""), by: `${n}`, at: 0 })),
    );
    expect(await a.requests.answered("s")).toMatchObject([{ answer: { by: `${won.indexOf(true)}` } }]);
    expect(await a.requests.pending(session)).toHaveLength(1);
  });

  test("a chain is read whole, or from a known record on", async () => {
    const [store] = await two();
    await addSession(store);
    const chain = [recordOf(0)];
    for (let n = 1; n < 5; n++) chain.push(recordOf(n, chain[n - 1].hash));
    await store.records.put("s", chain);
    const hashes = chain.map((record) => record.hash);
    expect(await store.records.chain(hashes[4])).toEqual({ hashes, continues: false });
    expect(await store.records.chain(hashes[4], hashes[2])).toEqual({ hashes: hashes.slice(3), continues: true });
  });

  test("an outside event is stored once by its key, and taken once", async () => {
    const stores = await two();
    await addSession(stores[0]);
    const added = await Promise.all(stores.map((store) => store.emitted.add("s", { name: "e", value: 1, key: "k" })));
    await stores[0].emitted.add("s", { name: "f" });
    const [first, second] = await stores[1].emitted.untaken("s");
    expect([added.sort(), first.name, second.name]).toEqual([[false, true], "e", "f"]);
    const taken = await Promise.all(stores.map((store) => store.database.transact([takeEmitted("s", first.id)])));
    expect(taken.sort()).toEqual([false, true]);
    const kept: any[] = [];
    for await (const { name, value } of stores[0].emitted.all("s")) kept.push([name, value]);
    expect(kept).toEqual([
      ["f", true],
      ["e", undefined],
    ]);
  });

  test("dropping laps and logs frees only what nothing else uses", async () => {
    const [store] = await two();
    await addSession(store);
    await addSession(store, "other");
    const own = Array.from({ length: 40 }, (_, n) => recordOf(n));
    const [early, shared, reused] = ["early", "shared", "reused"].map((text) => recordOf(text));
    const log = (text: string) => timed({ type: "log", parent: "p", text }, 1);
    const commit = async (records: any[], events: any[], first: any[] = []) => {
      const session = (await store.sessions.get("s"))!;
      const uses = records.map(({ hash }) => useInLap("s", hash, session.step + 1));
      const written = new Map(records.map((record) => [record.hash, record]));
      await store.sessions.commit(session, {
        ...noChanges(session.checkpoint),
        records: written,
        events,
        first: [...first, ...uses],
      });
    };
    await store.records.put("other", [shared]);
    await commit([early], [log("a"), log("b")]);
    await commit([early, shared, reused, ...own], [log("c")]);
    const mark = (step: number, event: number) => ({ lap: step, step, event, logged: 0 });
    const { statements } = await store.events.droppingLogs("s", 0, 1);
    await commit([reused], [log("d")], [...statements, ...dropLaps("s", mark(1, 2), mark(3, 3))]);
    const found = await Promise.all([early, shared, reused, ...own].map(({ hash }) => store.records.find(hash)));
    expect(found.filter(Boolean)).toEqual([early, shared, reused]);
    expect(await store.events.page("s", 0)).toEqual([
      { ...log("b"), seq: 2 },
      { ...log("d"), seq: 4 },
    ]);
  });

  test("a deleted id does not come to mean a longer one", async () => {
    const [store] = await two();
    for (const id of ["abc", "abc123456789"]) await addSession(store, id);
    await new Retention(store.database).remove("abc");
    await expect(completeId(store, "abc")).rejects.toThrow('no session "abc"');
    expect(await completeId(store, "ab")).toBe("abc123456789");
  });

  test("sessions are found by a prefix, in which no character is special, and rules add up", async () => {
    const [a, b] = await two();
    for (const id of ["a_1", "ab1", "A_1"]) await addSession(a, id);
    expect((await b.sessions.list({ idPrefix: "a_" })).map((session) => session.id)).toEqual(["a_1"]);
    expect(await b.sessions.list({ workspace: "/other" })).toEqual([]);
    await Promise.all([a.permissions.add({ rootId: "ab1" }, ["x"]), b.permissions.add({ rootId: "ab1" }, ["y"])]);
    expect((await a.sessions.get("ab1"))!.rules.sort()).toEqual(["x", "y"]);
  });
}

describe("SQLite", () => {
  contract(async () => ({ PERDURE_HOME: tempFolder() }));

  test("a store from a newer version is refused, untouched", async () => {
    const home = tempFolder();
    const file = join(home, "store.db");
    new Sqlite(file).exec("CREATE TABLE future (x); PRAGMA user_version = 999").close();
    const before = readFileSync(file);
    await expect(openStore({ PERDURE_HOME: home })).rejects.toThrow(/format 999, from a newer Perdure/);
    expect(readFileSync(file).equals(before)).toBe(true);
  });

  test("a native module that does not load is not blamed on the disk", () => {
    const source = "import(process.argv[1]).then((store) => store.openSqlite(process.argv[2]))";
    const args = [builtFile("core/host/store/sqlite.js"), join(tempFolder(), "store.db")];
    const { stderr } = spawnSync(process.execPath, ["--no-addons", "-e", source, ...args], { encoding: "utf8" });
    expect(stderr).toContain(`SQLite is not built for Node ${process.version}. Install Perdure again`);
  });

  test("a write waits for another program's lock, without blocking the process", async () => {
    const home = tempFolder();
    const store = await open({ PERDURE_HOME: home });
    await addSession(store);
    const other = new Sqlite(join(home, "store.db")).exec("BEGIN IMMEDIATE");
    const written = store.events.append("s", [notice("late")]);
    setImmediate(() => setImmediate(() => other.exec("COMMIT").close()));
    expect(await written).toBe(true);
  });
});

(postgresPrograms() ? describe : describe.skip)("PostgreSQL (skipped where it is not installed)", () => {
  let server: any;
  beforeAll(async () => void (server = await startPostgres()));
  afterAll(() => server.stop());
  // A role with the schema's name finds the tables even in a query that does not name the schema.
  const asRole = (url: string, role: string) => url.replace("perdure@", `${role}@`);
  beforeAll(() => server.query(server.url, "CREATE ROLE app LOGIN SUPERUSER; CREATE ROLE tenant LOGIN"));
  const create = async () => asRole(await server.create(), "app");
  contract(async () => ({ PERDURE_STORE: await create() }));

  if (!PGBOUNCER) skipped("through PgBouncer", "pgbouncer is not installed");
  else
    describe("through PgBouncer", () => {
      let pooler: Awaited<ReturnType<typeof startPgBouncer>>;
      beforeAll(async () => void (pooler = await startPgBouncer(server.url)));
      afterAll(() => pooler.stop());
      contract(async () => ({ PERDURE_STORE: pooler.through(await create()) }));

      test("a pool that swaps connections between transactions is named as the cause", async () => {
        const swapping = await startPgBouncer(server.url, "pool_mode = transaction\ndefault_pool_size = 1");
        finalizers.push(swapping.stop);
        const env = { PERDURE_STORE: swapping.through(await create()) };
        await addSession(await open(env));
        await expect(open(env).then((store) => addSession(store, "t"))).rejects.toThrow("pooler in session mode");
      });
    });

  test("options in the URL hold, and the tables still go in their own schema", async () => {
    const url = await create();
    await server.query(url, "CREATE TABLE public.sessions (theirs TEXT)");
    const env = { PERDURE_STORE: `${url}?options=-c%20statement_timeout%3D50s` };
    await addSession(await open(env));
    const again = await open(env);
    expect(await again.sessions.list()).toHaveLength(1);
    expect(await again.database.rows("SHOW statement_timeout")).toEqual([{ statement_timeout: "50s" }]);
    expect(await server.query(url, "SELECT 1 FROM pg_tables WHERE schemaname = 'public'")).toHaveLength(1);
  });

  test("a role that cannot create a schema can use one that it owns", async () => {
    const url = await server.create();
    const env = { PERDURE_STORE: asRole(url, "tenant") };
    await expect(openStore(env)).rejects.toThrow("permission denied");
    await server.query(url, "CREATE SCHEMA perdure AUTHORIZATION tenant");
    expect((await addSession(await open(env))).id).toBe("s");
  });

  test("a store from a newer version is refused", async () => {
    const url = await server.create();
    await open({ PERDURE_STORE: url });
    await server.query(url, "UPDATE perdure.format SET version = 999");
    await expect(openStore({ PERDURE_STORE: url })).rejects.toThrow(/format 999, from a newer Perdure/);
  });

  test("a transaction that the server ends, as its client froze just before the commit, is run again", async () => {
    const url = await server.create();
    const store = await open({ PERDURE_STORE: url });
    await addSession(store);
    await server.query(url, "CREATE SEQUENCE perdure.tries");
    const once =
      "SELECT CASE WHEN nextval('perdure.tries') = 1 THEN set_config('idle_in_transaction_session_timeout', '200', true) END";
    const untilEnded = `new (require("pg").Client)("${url}").connect().then(async function poll(client) {
      const { rowCount } = await client.query("SELECT 1 FROM pg_stat_activity WHERE state = 'idle in transaction'");
      return rowCount ? poll(client) : client.end();
    })`;
    let freezes = 1;
    const { query } = pg.Client.prototype;
    const spy = jest.spyOn(pg.Client.prototype, "query").mockImplementation(function (this: any, ...args: any[]) {
      if (args[0] === "COMMIT" && freezes-- > 0)
        execFileSync(process.execPath, ["--input-type=commonjs", "-e", untilEnded]);
      return query.apply(this, args);
    });
    try {
      const statements = [once, "UPDATE sessions SET step = step + 1"].map((sql) => ({ sql, params: [] }));
      expect(await store.database.transact(statements)).toBe(true);
    } finally {
      spy.mockRestore();
    }
    expect(freezes).toBe(-1);
    expect((await store.sessions.get("s"))!.step).toBe(1);
  });

  test("an error does not show the password", async () => {
    const url = server.url.replace("perdure@", "perdure:hunter2@").replace(/postgres$/, "missing");
    const error = await openStore({ PERDURE_STORE: url }).catch((caught) => caught);
    expect(error.message).toMatch(/^Cannot use the store postgres:\/\/127\.0\.0\.1:\d+\/missing: .*does not exist/);
  });
});
