import { existsSync, mkdirSync, readdirSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "@jest/globals";
import Sqlite from "better-sqlite3";
import fc from "fast-check";
import { connect, type Perdure } from "../../support/client.ts";
import { inheritedEvents } from "../../../client/history/inherited.ts";
import { recordingInStore } from "../../../client/insight/recording.ts";
import { newOrigin } from "../../../client/sessions/lookup.ts";
import { UsageError } from "../../../core/errors.ts";
import { timed } from "../../../core/events.ts";
import { readEnvironment, writeEnvironment } from "../../../core/host/environment/saved.ts";
import { parseExport } from "../../../client/history/export-format.ts";
import { databaseFile } from "../../../core/host/history/session-files.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { Retention } from "../../../core/host/store/retention.ts";
import { noChanges } from "../../../core/host/store/sessions.ts";
import { conversationOf, emptyTurn, firstCheckpoint } from "../../../core/session.ts";
import { type SettingsInput, settingsSchema } from "../../../core/settings/index.ts";
import { tempFolder } from "../../support/basics.ts";
import { postgresPrograms, startPostgres } from "../../support/postgres.js";

const clients: Perdure[] = [];
afterEach(() => Promise.all(clients.splice(0).map((client) => client.close())));

/** A home with no stack, in which sessions are written as their steps would write them. */
async function openHome(storeUrl?: string) {
  const home = tempFolder();
  const client = await connect({ env: { PERDURE_HOME: home, PERDURE_STORE: storeUrl } });
  clients.push(client);
  const { store, taskQueue } = client.backend;
  const get = async (id: string) => (await store.sessions.get(id))!;

  async function say(id: string, text: string) {
    const session = await get(id);
    const number = session.checkpoint.turn.number + 1;
    const message = recordOf({ role: "user", content: [{ type: "text", text }] }, session.checkpoint.transcript);
    const checkpoint = { ...session.checkpoint, transcript: message.hash, turn: emptyTurn(number, "prompt", 0) };
    const turn = { number, step: session.step + 1, conversation: conversationOf(checkpoint) };
    const past = recordOf(turn, checkpoint.pastTurns);
    const changes = noChanges({ ...checkpoint, pastTurns: past.hash });
    for (const record of [message, past]) changes.records.set(record.hash, record);
    changes.events.push(timed({ type: "user_message", text, media: [] }));
    await store.sessions.commit(session, changes);
  }

  /** Ends turn `number`, or ends it again after a resume, with a script named `summary`. */
  async function runScript(id: string, number: number, summary: string) {
    const session = await get(id);
    const checkpoint = { ...session.checkpoint, turn: emptyTurn(number, "script", session.lastEvent) };
    const turn = { number, step: session.step + 1, conversation: conversationOf(checkpoint) };
    const [past, journal] = [recordOf(turn, checkpoint.pastTurns), recordOf({ summary })];
    const changes = noChanges({ ...checkpoint, pastTurns: past.hash });
    for (const record of [past, journal]) changes.records.set(record.hash, record);
    const call = { id: summary, name: "execute_code", summary };
    const events: any[] = [
      { type: "tool_call", ...call, script: { language: "typescript", source: "" } },
      { type: "tool_result", ...call, preview: "", journal: journal.hash },
      { type: "session", state: "failed", turn: number, text: "", value: null, usage: checkpoint.usage, error: null },
    ];
    changes.events.push(...events.map((event) => timed(event)));
    await store.sessions.commit(session, changes);
  }

  async function start(id: string, texts: string[], input: SettingsInput = {}) {
    const settings = recordOf(settingsSchema.parse(input));
    const origin = newOrigin(id, tempFolder(), taskQueue);
    await store.sessions.create({ origin, checkpoint: firstCheckpoint(settings.hash, id), records: [settings] });
    for (const text of texts) await say(id, text);
  }

  async function said(id: string) {
    const texts: string[] = [];
    for await (const message of store.records.readChain<any>((await get(id)).checkpoint.transcript))
      texts.push(message.content[0].text);
    return texts;
  }

  async function exported(id: string) {
    let text = "";
    for await (const line of client.export(id)) text += `${JSON.stringify(line)}\n`;
    return text;
  }

  const rows = async (table: string) => (await store.database.rows(`SELECT * FROM ${table}`)).length;
  const load = (content: string | Buffer, options = {}) =>
    client.import(join(tempFolder({ "my session.jsonl": content }), "my session.jsonl"), options);
  return { home, client, store, get, say, runScript, start, said, exported, rows, load };
}

describe.each(postgresPrograms() ? ["SQLite", "PostgreSQL"] : ["SQLite"])("fork, delete and gc on %s", (kind) => {
  let server: Awaited<ReturnType<typeof startPostgres>> | undefined;
  beforeAll(async () => void (server = kind === "PostgreSQL" ? await startPostgres() : undefined), 60_000);
  afterAll(() => server?.stop());
  const newHome = async () => openHome((await server?.create())?.concat("?options=-c%20search_path%3Dpublic"));

  test("a fork writes the same few rows however long its parent is, and has its parent's lifted secrets", async () => {
    const { home, client, start, rows } = await newHome();
    await start("long", Array.from({ length: 40 }, String));
    writeEnvironment(home, "long", { PERDURE_SECRET_A: "s" });
    const [records, holds] = [await rows("records"), await rows("holds")];
    const { sessionId } = await client.fork("long");
    expect([await rows("records"), await rows("holds")]).toEqual([records, holds + 1]);
    expect(readEnvironment(home, sessionId)).toEqual({ PERDURE_SECRET_A: "s" });
  });

  test("a fork of a turn that is not there, or under a taken id, is refused", async () => {
    const { client, start } = await newHome();
    await start("a", ["one"]);
    await start("empty", []);
    await expect(client.fork("a", { turn: 2 })).rejects.toThrow("from 1 to 1");
    await expect(client.fork("empty")).rejects.toThrow("no finished turn");
    await expect(client.fork("a", { id: "empty" })).rejects.toThrow("already a session");
  });

  test("whatever is forked and deleted, each session stays whole, and the last delete empties the store", async () => {
    const action = fc.tuple(fc.constantFrom("say", "fork", "fork", "delete"), fc.nat(), fc.nat());
    const property = fc.asyncProperty(fc.array(action, { minLength: 8, maxLength: 14 }), async (actions) => {
      const { client, start, say, said, exported, rows } = await newHome();
      await start("s", ["a", "b", "c"]);
      const model = new Map([["s", ["a", "b", "c"]]]);
      for (const [index, [what, which, where]] of actions.entries()) {
        const [id, texts] = [...model][which % model.size]!;
        if (what === "say") {
          await say(id, `text ${index}`);
          texts.push(`text ${index}`);
        } else if (what === "fork") {
          const turn = 1 + (where % texts.length);
          const free = ["s", "t", `f${index}`].find((name) => !model.has(name))!;
          model.set((await client.fork(id, { turn, id: free })).sessionId, texts.slice(0, turn));
        } else if (model.size > 1) model.delete((await client.delete(id)).sessionId);
      }
      await client.gc();
      for (const [id, texts] of model) {
        expect(await said(id)).toEqual(texts);
        expect((await exported(id)).match(/"type":"message"/g)).toHaveLength(texts.length);
        await client.delete(id);
      }
      for (const table of ["records", "holds", "events", "sessions"]) expect(await rows(table)).toBe(0);
    });
    await fc.assert(property, { seed: 3, numRuns: server ? 4 : 10 });
  });

  test("deleting a parent frees the turns that came after its fork", async () => {
    const { client, store, start } = await newHome();
    await start("parent", ["shared", "only the parent's"]);
    await client.fork("parent", { turn: 1 });
    await client.delete("parent");
    expect(JSON.stringify(await store.database.rows("SELECT body FROM records"))).not.toContain("only the");
  });

  test("gc frees leftovers, and spares messages in flight, what is new, and the files of another store's sessions", async () => {
    const { home, client, store, start, said } = await newHome();
    await start("kept", ["hello"]);
    const orphan = recordOf("orphan");
    await store.records.put("gone", [orphan]);
    const message = await store.records.post("in flight");
    await start("gone", []);
    await client.delete("gone");
    for (const name of readdirSync(join(home, "deleted"))) utimesSync(join(home, "deleted", name), 1, 1);
    const folders = [".command-new", "kept", "unknown", "gone", ".command-old"].map((id) => join(home, "sessions", id));
    for (const folder of folders) mkdirSync(folder, { recursive: true });
    for (const folder of folders.slice(1)) utimesSync(folder, 1, 1);

    expect(await client.gc()).toEqual({ deletedSessions: [], records: 1, folders: 2, sandboxes: [] });
    expect(folders.filter(existsSync)).toEqual(folders.slice(0, 3));
    expect(await client.gc({ olderThanMs: 60_000 })).toMatchObject({ deletedSessions: [], records: 0, folders: 0 });
    expect(await store.records.peek(message)).toBe("in flight");
    expect(await new Retention(store.database).sweep(Date.now() + 1)).toBe(1);
    expect(await said("kept")).toEqual(["hello"]);
    expect((await client.gc({ olderThanMs: 0 })).deletedSessions).toEqual(["kept"]);
  });
});

describe("a fork's past", () => {
  async function forked() {
    const home = await openHome();
    await home.start("parent", []);
    await home.runScript("parent", 1, "shared");
    await home.runScript("parent", 2, "the parent's");
    await home.client.fork("parent", { turn: 1, id: "fork" });
    await home.runScript("fork", 2, "own");
    return home;
  }

  test("is replayed", async () => {
    const { scripts } = await recordingInStore((await forked()).store, "fork");
    expect(scripts.map(({ summary }) => summary)).toEqual(["shared", "own"]);
  });

  test("is exported with its journals, and the last turn still starts where it did", async () => {
    const { load, store, get } = await openHome();
    await load(await (await forked()).exported("fork"));
    const { scripts } = await recordingInStore(store, "fork");
    const journals = await Promise.all(scripts.map(({ journal }) => store.records.get(journal)));
    expect(journals).toEqual([{ summary: "shared" }, { summary: "own" }]);
    const [first] = await store.events.page("fork", (await get("fork")).checkpoint.turn.afterEvent);
    expect(first).toMatchObject({ type: "tool_call", summary: "own" });
  });

  test("is not sought in a session that took the id of its deleted parent", async () => {
    const { client, store, get } = await forked();
    await client.delete("parent");
    await client.fork("fork", { turn: 1, id: "parent" });
    expect(await inheritedEvents(store, await get("fork"))).toEqual([]);
  });

  test("stays as it was when the parent resumes that turn", async () => {
    const { client, store, get, runScript } = await forked();
    await client.fork("parent", { id: "late" });
    await runScript("parent", 2, "resumed");
    const calls = (await inheritedEvents(store, await get("late"))).filter((event) => event.type === "tool_call");
    expect(calls.map(({ summary }) => summary)).toEqual(["shared", "the parent's"]);
  });
});

describe("import", () => {
  async function sample(settings?: SettingsInput) {
    const { start, exported } = await openHome();
    await start("trip", ["première", "second"], settings);
    return exported("trip");
  }

  test.each<[string, (text: string) => string | Buffer]>([
    ["a byte order mark and CRLF", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
    ["UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["UTF-16, big end first", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    ["Windows-1252", (text) => Buffer.from(text, "latin1")],
    ["comments and blank lines", (text) => `# mine\n// too\n${text.replaceAll("\n", "  \n\n")}`],
    ["commas after lines and no last line end", (text) => text.trim().replaceAll("\n", ",\n")],
  ])("a file with %s gives the same session", async (_, save) => {
    const { load, said } = await openHome();
    await load(save(await sample()));
    expect(await said("trip")).toEqual(["première", "second"]);
  });

  const asFormat1 = (text: string) => text.replace('"format":2', '"format":1').replace(/,"lines":\d+/, "");

  /** Its database takes two lines. */
  async function sampleWithTables() {
    const { home, store, start, exported } = await openHome();
    await start("trip", ["one"]);
    const call = { id: "c", name: "sql", summary: "", arguments: { query: "CREATE TABLE t" } };
    await store.events.append("trip", [timed({ type: "tool_call", ...call })]);
    mkdirSync(join(home, "sessions/trip"), { recursive: true });
    new Sqlite(databaseFile(home, "trip")).exec("CREATE TABLE t AS SELECT zeroblob(1100000) AS x").close();
    return exported("trip");
  }

  test("a file that has lost any one line, or half of one, is refused", async () => {
    const lines = (await sampleWithTables()).trim().split("\n");
    expect(parseExport(lines.join("\n"), "file").database).toHaveLength(2);
    for (const [index, line] of lines.entries())
      for (const rest of ["", line.slice(0, line.length / 2)])
        expect(() => parseExport(lines.with(index, rest).join("\n"), "file")).toThrow(UsageError);
  });

  test("a file of format 1 is imported, and the loss of its database does not go unseen", async () => {
    const { home, load } = await openHome();
    const text = asFormat1(await sampleWithTables());
    expect((await load(text)).warnings).toEqual([]);
    const database = new Sqlite(databaseFile(home, "trip"));
    expect(database.prepare("SELECT length(x) FROM t").pluck().get()).toBe(1100000);
    database.close();
    const cut = text.replace(/\{"type":"database".*\n(?=\{"type":"end")/, "");
    await expect(load(cut, { id: "cut" })).rejects.toThrow("a line of its SQL database is missing");
    const { warnings } = await load(text.replace(/\{"type":"database".*/g, ""), { id: "bare" });
    expect(warnings).toEqual([expect.stringContaining("SQL database")]);
  });

  const without = (pattern: RegExp) => (text: string) => text.replace(pattern, "");
  test.each<[RegExp, (text: string) => string]>([
    [/holds no session/, () => ""],
    [/cut short/, without(/\{"type":"end".*/)],
    [/line 1: each line must be one whole JSON/, (text) => JSON.stringify(JSON.parse(text.split("\n")[0]!), null, 2)],
    [/line 1: format: .*another release/, (text) => text.replace('"format":2', '"format":3')],
    [/line 1: type: /, (text) => text.replace('"session"', '"Session"')],
    [/line 3: event 1 should be here/, without(/\{"type":"event".*/)],
    [/line 2: event.text: /, (text) => text.replace('"text":"première"', '"text":1')],
    [/line 4: .* does not match its hash/, (text) => text.replaceAll("première", "edited")],
    [/lacks the record .*a message/, (text) => asFormat1(text).replace(/\{"type":"message".*/, "")],
    [/holds only one/, (text) => text + text],
    [/cannot be a session id/, (text) => text.replace('"id":"trip"', '"id":"../trip"')],
  ])("a damaged file is refused with %s, and nothing is stored", async (message, damage) => {
    const { load, rows } = await openHome();
    await expect(load(damage(await sample()))).rejects.toThrow(message);
    expect((await rows("sessions")) + (await rows("records"))).toBe(0);
  });

  test("no change to a file makes the reader fail with anything but a usage error", async () => {
    const text = await sample();
    const edit = fc.tuple(fc.nat(text.length), fc.nat(40), fc.oneof(fc.string(), fc.json()));
    const property = fc.property(edit, ([at, length, insert]) => {
      try {
        return parseExport(text.slice(0, at) + insert + text.slice(at + length), "file").records.size > 0;
      } catch (error) {
        return error instanceof UsageError;
      }
    });
    expect(fc.check(property, { seed: 1, numRuns: 300 }).counterexample).toBeNull();
  });

  test("a taken id is refused, and another id and workspace can be given", async () => {
    const { load, get } = await openHome();
    const text = await sample();
    await load(text);
    await expect(load(text)).rejects.toThrow("--id");
    const workspace = tempFolder();
    await load(text, { id: "copy", workspace });
    expect((await get("copy")).workspace).toBe(workspace);
    expect((await get("copy")).traceId).not.toBe((await get("trip")).traceId);
  });

  test("the file's servers, code and grants stay out of every turn, while its restrictions come along", async () => {
    const { home, client, store, load, get } = await openHome();
    writeFileSync(join(home, "config.json"), JSON.stringify({ policy: { deny: ["web_fetch"] } }));
    const text = await sample({
      model: "some-model",
      mcp_servers: { files: { command: "some-server" } },
      extensions: ["a.ts"],
      manifests: ["a.yaml"],
      webhook: { url: "http://127.0.0.1/hook" },
      policy: { allow: ["shell"], allowed_paths: ["/"], deny: ["sql"] },
    });
    const { warnings } = await load(text);
    for (const name of ["mcp_servers", "extensions", "manifests", "webhook", "policy.allow", "policy.allowed_paths"])
      expect(warnings.join()).toContain(name);
    await client.fork("trip", { turn: 1, id: "early" });
    for (const id of ["trip", "early"]) {
      const settings = await store.records.get((await get(id)).checkpoint.settings);
      const expected = settingsSchema.parse({ model: "some-model", policy: { deny: ["web_fetch", "sql"] } });
      expect(settings).toEqual({ ...expected, timezone: expect.any(String) });
    }
  });
});
