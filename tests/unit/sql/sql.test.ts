import { execFileSync, spawn } from "node:child_process";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, jest, test } from "@jest/globals";
import { Pool } from "../../../activities/tools/files/pool.ts";
import { createSqlSource } from "../../../activities/tools/sql/index.ts";
import { builtFile } from "../../../core/host/paths.ts";
import { policyContextOf } from "../../../activities/engine/policy-context.ts";
import { decide } from "../../../core/policy/index.ts";
import { claimIn } from "../files/fixtures/claim.js";
import { tempFolder, until } from "../../support/basics.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

const source = createSqlSource();
const tool = (await source.offer(sessionContext())).tools[0]!;
afterAll(() => source.close!());

const ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c)";
const RUNAWAY_WRITE = `INSERT INTO t VALUES (1); INSERT INTO t ${ENDLESS} SELECT count(*) FROM c`;

function open(files = {}) {
  const session = sessionContext({ workspace: tempFolder(files) });
  const sql = async (query: string, rest = {}, options = {}): Promise<any> =>
    tool.run({ query, ...rest }, callContext(session, options));
  return { session, sql, at: (path: string) => join(session.workspace, path) };
}

test.each([
  ["SELECT ? AS n", [1], [{ n: 1 }]],
  ["SELECT ? AS t, '?;' AS q -- ?", ["'); DROP TABLE t; --"], [{ t: "'); DROP TABLE t; --", q: "?;" }]],
  ["SELECT :a + @b AS n", { a: 1, "@b": 0.5 }, [{ n: 1.5 }]],
  ["SELECT ?2 - ?1 AS n", [1, 3], [{ n: 2 }]],
  [
    "SELECT CAST(? AS TEXT) AS t, ? AS b, ? ->> 'k' AS j, ? AS z",
    [1, true, { k: 2 }, null],
    [{ t: "1", b: 1, j: 2, z: null }],
  ],
  [
    "SELECT 9007199254740993 AS big, x'00ff' AS blob, 9e999 AS inf",
    [],
    [{ big: "9007199254740993", blob: { $blob: "AP8=" }, inf: "Infinity" }],
  ],
  [
    "SELECT quote(?) AS b, typeof(?) AS i, quote(?) AS r, typeof(?) AS j",
    [{ $blob: "AP8=" }, { $integer: "9007199254740993" }, { $real: "5" }, { $blob: "AP8=", more: 1 }],
    [{ b: "X'00FF'", i: "integer", r: "5.0", j: "text" }],
  ],
  ["SELECT 1 AS id, 2 AS id", [], [{ id: 1, "id:1": 2 }]],
  [
    "\ufeffBEGIN;\r\nCREATE TABLE t (n); INSERT INTO t VALUES (?); SELECT n + ? AS n FROM t; COMMIT;",
    [1, 2],
    [{ n: 3 }],
  ],
  [
    `CREATE TABLE t (n); CREATE TRIGGER g AFTER INSERT ON t BEGIN UPDATE t SET n = CASE n WHEN 1 THEN 2 END; END;
     INSERT INTO t VALUES (1); SELECT n FROM t`,
    [],
    [{ n: 2 }],
  ],
])("%s", async (query, params, rows) => expect(await open().sql(query, { params })).toEqual(rows));

test.each([
  ["SELEC 1", {}, "syntax error"],
  [" ; -- nothing", {}, "empty"],
  ["SELECT ?", {}, "1 placeholder (?) but params has 0 values"],
  ["SELECT ?", { params: [{ $blob: "no!" }] }, "in base64"],
  ["BEGIN", {}, "one transaction"],
  ["CREATE TEMP TABLE t (n)", {}, "last for one call"],
  ["PRAGMA foreign_keys = OFF", {}, "last for one call"],
  ["PRAGMA case_sensitive_like = 1; PRAGMA foreign_keys = ON", {}, "last for one call"],
  ["VACUUM INTO 'backups/'", {}, "names a folder"],
  ["CREATE TABLE t (n)", { db_path: "data/" }, "names a folder"],
  ["DROP TABLE '_perdure_calls'", {}, "Leave it as it is"],
  ["PRAGMA temp_store_directory = '.'", {}, "not available"],
  ["PRAGMA journal_mode = MEMORY", {}, "not available"],
  ["EXPLAIN PRAGMA writable_schema = 1", {}, "Leave out EXPLAIN"],
  ["ATTACH '..' || '/a.db' AS a; SELECT 1", {}, "plain path"],
  ["VACUUM INTO 'file:../a.db'", {}, "plain path"],
  ["VACUUM INTO (SELECT '../a.db')", {}, "plain path"],
  ["SELECT load_extension('x')", {}, "not authorized"],
  ["SELECT 1", { db_path: "none.db" }, "ENOENT"],
  ["SELECT 1", { db_path: "fifo" }, "FIFO"],
  ["SELECT * FROM t", { db_path: "text" }, "not a database"],
  [`${ENDLESS} SELECT hex(zeroblob(500000)) FROM c`, {}, "limit of 32 MB"],
])("%s %j is refused", async (query, rest, message) => {
  const { sql, at } = open({ text: "This is no database. ".repeat(10) });
  execFileSync("mkfifo", [at("fifo")]);
  await expect(sql(query, rest)).rejects.toMatchObject({
    name: "ToolError",
    message: expect.stringContaining(message),
  });
});

test("sessions have their own databases, whose listings show only the user's tables", async () => {
  const { sql, session } = open();
  await sql("CREATE TABLE t (n); CREATE TEMP TABLE s (n); INSERT INTO t VALUES (1)");
  expect(existsSync(join(session.folder, "session.sqlite"))).toBe(true);
  expect(await sql("SELECT name FROM sqlite_master ORDER BY rowid")).toEqual([{ name: "t" }]);
  expect(await sql("select count(*) as n from sqlite_schema s")).toEqual([{ n: 1 }]);
  expect(JSON.stringify(await sql("PRAGMA table_list"))).not.toContain("perdure");
  await expect(sql("SELECT * FROM s")).rejects.toThrow("no such table");
  await expect(open().sql("SELECT * FROM t")).rejects.toThrow("no such table");
});

test("ATTACH reads and VACUUM INTO writes files of the workspace", async () => {
  const { sql } = open();
  await sql("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (5)", { db_path: "my data/a.db" });
  await sql("ATTACH ? AS a; CREATE TABLE copy AS SELECT * FROM a.t; DETACH a", { params: ["my data/a.db"] });
  await expect(sql("ATTACH 'my data/a.db' AS a; DELETE FROM t")).rejects.toThrow("read-only");
  await expect(sql("SELECT * FROM a.t")).rejects.toThrow("no such table");
  await sql("VACUUM INTO 'it''s.db'");
  await sql("VACUUM", { db_path: "it's.db" });
  expect(await sql("SELECT n FROM copy", { db_path: "it's.db" })).toEqual([{ n: 5 }]);
  await expect(sql("VACUUM INTO 'it''s.db'")).rejects.toMatchObject({ code: "EEXIST" });
});

test.each([
  ["allow", "/* DELETE */ WITH a AS (SELECT replace('update', 'a', 'b')) SELECT * FROM a", {}],
  ["allow", "PRAGMA table_info(t)", { db_path: "a.db" }],
  ["ask", "WITH a AS (SELECT 1) DELETE FROM t", {}],
  ["ask", "SELECT 1; drop table t", {}],
  ["ask", "PRAGMA user_version = 2", {}],
  ["ask", "VACUUM INTO 'b.db'", {}],
  ["deny", "SELECT 1", { db_path: "../a.db" }],
  ["deny", "ATTACH DATABASE 'out/a.db' AS a; SELECT 1", {}],
  ["deny", "VACUUM INTO '../a.db'", {}],
  ["deny", "vacuum/**/main into ?", { params: ["out/a.db"] }],
])("policy says %s to %s %j", async (verdict, query, rest) => {
  const { session, at } = open();
  symlinkSync(tempFolder(), at("out"));
  const { effects = tool.effects, subjects = [], recovery } = await tool.inspect!({ query, ...rest }, session);
  expect(decide({ name: "sql", effects, subjects }, policyContextOf(session)).verdict).toBe(verdict);
  expect(recovery === "repeat").toBe(!effects.includes("write"));
});

describe("exactly once", () => {
  const same = { callId: "call" };

  test("repeated and overlapping attempts give the first result", async () => {
    const { sql, session } = open();
    const other = createSqlSource();
    const otherTool = (await other.offer(session)).tools[0]!;
    await sql("CREATE TABLE t (id INTEGER PRIMARY KEY)");
    const query = "INSERT INTO t DEFAULT VALUES RETURNING id";
    const attempts = Array.from({ length: 30 }, async (_, index) => {
      const claimFile = join(tempFolder(), "claim");
      const attempt = () => callContext(session, { callId: `call${index}`, claim: claimIn(claimFile) });
      const both = [tool, otherTool].map(async (one) => one.run({ query }, attempt()));
      const endings = await Promise.all(both.map((run) => run.catch((error) => error.message)));
      expect(endings).toEqual(expect.arrayContaining(["The claim was lost", await tool.run({ query }, attempt())]));
    });
    await Promise.all(attempts).finally(() => other.close!());
    expect(await sql("SELECT count(*) AS n FROM t")).toEqual([{ n: 30 }]);
  });

  test("rows that a write returned do not stay in the database", async () => {
    const { sql, at } = open();
    const file = { db_path: "a.db" };
    await sql("CREATE TABLE t (secret); INSERT INTO t VALUES ('hunter2')", file);
    expect(await sql("DELETE FROM t RETURNING *", file)).toEqual([{ secret: "hunter2" }]);
    expect(readFileSync(at("a.db")).includes("hunter2")).toBe(false);
  });

  test("a failed call changes nothing, and a late attempt cannot turn it into a success", async () => {
    const { sql } = open();
    await sql("CREATE TABLE t (n UNIQUE); INSERT INTO t VALUES (1)");
    const query = "INSERT INTO t VALUES (2); INSERT OR ROLLBACK INTO t VALUES (1)";
    await expect(sql(query, {}, same)).rejects.toMatchObject({ code: "SQLITE_CONSTRAINT_UNIQUE" });
    expect(await sql("DELETE FROM t RETURNING n")).toEqual([{ n: 1 }]);
    await expect(sql(query, {}, same)).rejects.toMatchObject({ code: "SQLITE_CONSTRAINT_UNIQUE" });
  });

  test("a cancel finds a finished write, and shuts out one that has not begun", async () => {
    const { sql, session } = open();
    const query = "CREATE TABLE t (n)";
    expect(await tool.interrupt!({ query }, callContext(session, { callId: "late" }))).toBeUndefined();
    await expect(sql(query, {}, { callId: "late" })).rejects.toMatchObject({ name: "Cancelled" });
    await sql(query, {}, same);
    expect(await tool.interrupt!({ query }, callContext(session, same))).toEqual({ value: [] });
  });
});

describe("a runaway query", () => {
  const file = { db_path: "a.db" };

  test("holds up no other database, and is rolled back by a cancel", async () => {
    const { sql, session, at } = open();
    await sql("CREATE TABLE t (n)", file);
    const call = callContext(session);
    const running = sql(RUNAWAY_WRITE, file, call).catch((error) => error.name);
    await until(() => existsSync(at("a.db-journal")));
    expect(await sql("SELECT 1 AS n")).toEqual([{ n: 1 }]);
    expect(await tool.interrupt!({ query: RUNAWAY_WRITE, ...file }, call)).toBeUndefined();
    expect(await running).toBe("AbortError");
    expect(await sql("SELECT * FROM t", file)).toEqual([]);
  });

  test("ends at its time limit", async () => {
    const { sql } = open();
    const limit = { signal: AbortSignal.timeout(200) };
    await expect(sql(`${ENDLESS} SELECT count(*) FROM c`, {}, limit)).rejects.toMatchObject({ name: "TimeoutError" });
    expect(await sql("SELECT 1 AS n")).toEqual([{ n: 1 }]);
  });

  test("dies with a killed worker", async () => {
    const { sql, session, at } = open();
    await sql("CREATE TABLE t (n)", file);
    const code = `
      const [module, workspace, args] = process.argv.slice(1);
      const call = { workspace, callId: "call", signal: new AbortController().signal, claim: { async update() {} } };
      await (await import(module)).createSqlSource().offer().tools[0].run(JSON.parse(args), call);`;
    const args = [
      builtFile("activities/tools/sql/index.js"),
      session.workspace,
      JSON.stringify({ query: RUNAWAY_WRITE, ...file }),
    ];
    const worker = spawn(process.execPath, ["--input-type=module", "-e", code, ...args]);
    // The query's process shares this pipe, so it closes only when both have gone.
    const closed = new Promise((resolve) => worker.stderr.resume().on("close", resolve));
    await until(() => existsSync(at("a.db-journal"))).finally(() => worker.kill("SIGKILL"));
    await closed;
    expect(await sql("INSERT INTO t VALUES (2); SELECT n FROM t", file, { callId: "call" })).toEqual([{ n: 2 }]);
  });
});

test("the pool reuses a member, and stops it once it has been idle", async () => {
  jest.useFakeTimers();
  try {
    const pool = new Pool(1, () => ({
      alive: true,
      stop() {
        this.alive = false;
      },
    }));
    const borrow = () => pool.use(new AbortController().signal, async (member) => member);
    const [first, second] = await Promise.all([borrow(), borrow()]);
    expect([second === first, first.alive]).toEqual([true, true]);
    jest.advanceTimersByTime(30_000);
    expect([first.alive, (await borrow()).alive]).toEqual([false, true]);
  } finally {
    jest.useRealTimers();
  }
});

test("a pragma for the connection holds for the statements after it", async () => {
  const { sql } = open();
  await sql("PRAGMA foreign_keys = ON");
  await sql("CREATE TABLE a (id INTEGER PRIMARY KEY); CREATE TABLE b (id REFERENCES a ON DELETE CASCADE)");
  await sql("PRAGMA defer_foreign_keys = ON; INSERT INTO b VALUES (1); INSERT INTO a VALUES (1)");
  expect(await sql("PRAGMA foreign_keys = OFF; DROP TABLE a; SELECT * FROM b")).toEqual([{ id: 1 }]);
});
