import { afterEach, expect, test } from "@jest/globals";
import { checkEncryption } from "../../../client/stack/doctor/databases.ts";
import { dataConverterOf } from "../../../core/host/encryption/codec.ts";
import { keyringOf } from "../../../core/host/encryption/keyring.ts";
import { statement } from "../../../core/host/store/database.ts";
import { openStore, type Store } from "../../../core/host/store/index.ts";
import { recordOf } from "../../../core/host/store/records.ts";
import { Retention } from "../../../core/host/store/retention.ts";
import { noChanges } from "../../../core/host/store/sessions.ts";
import { firstCheckpoint } from "../../../core/session.ts";
import { tempFolder } from "../../support/basics.ts";

const [OLD, NEW] = ["o".repeat(32), "n".repeat(32)];
const idOf = (key: string) => keyringOf({ PERDURE_ENCRYPTION_KEY: key }).current!.id;
const opened: Store[] = [];
afterEach(() => Promise.all(opened.splice(0).map((store) => store.database.close())));

function storeWithKeys() {
  const PERDURE_HOME = tempFolder();
  return async (PERDURE_ENCRYPTION_KEY?: string) => {
    opened.push(await openStore({ PERDURE_HOME, PERDURE_ENCRYPTION_KEY }));
    return opened.at(-1)!;
  };
}

async function addSession(store: Store, id = "s", user?: string) {
  const origin = { id, user, workspace: "/w", taskQueue: "q", traceId: "t", createdAt: 1 };
  await store.sessions.create({ origin, checkpoint: firstCheckpoint("settings", id), records: [] });
  return (await store.sessions.get(id))!;
}

test("a session goes on from clear rows through two keys, and is deleted whole", async () => {
  const open = storeWithKeys();
  const session = await addSession(await open());
  const call = { id: "c", sessionId: "s", ordinal: 0, name: "t", args: {}, summary: "", releasedAt: 1, priorFaults: 0 };
  await (await open()).sessions.commit(session, { ...noChanges(session.checkpoint), released: [call as any] });
  const chain: any[] = [];
  const stages = [undefined, OLD, `${NEW}, ${OLD}`];
  for (const [stage, keys] of stages.entries()) {
    const store = await open(keys);
    for (let n = 0; n < 2; n++) chain.push(recordOf(chain.length, chain.at(-1)?.hash));
    // One that is there already, under another key, is written again.
    await store.records.put("s", [chain[0], ...chain.slice(-2)]);
    await store.permissions.add({ rootId: "s" }, [`rule${stage}`]);
    await store.permissions.add({ workspace: "/w" }, [`rule${stage}`]);
    expect(await store.calls.claim((await store.calls.get("c"))!)).toBe(true);
    expect(await store.calls.keepNote((await store.calls.get("c"))!, stage)).toBe(true);
  }

  const store = opened.at(-1)!;
  const hashes = chain.map(({ hash }) => hash);
  expect(await store.records.chain(hashes[5])).toEqual({ hashes, continues: false });
  for (const known of [0, 1, 2, 3, 4])
    expect(await store.records.chain(hashes[5], hashes[known])).toEqual({
      hashes: hashes.slice(known + 1),
      continues: true,
    });
  expect(await Promise.all(hashes.map((hash) => store.records.get(hash)))).toEqual([0, 1, 2, 3, 4, 5]);
  const rules = ["rule0", "rule1", "rule2"];
  expect(await store.sessions.get("s")).toMatchObject({ rules, projectRules: rules });

  const retention = new Retention(store.database);
  expect(await retention.heldBy("s")).toEqual(new Set(hashes));
  const message = await store.records.post("in flight");
  expect(await retention.sweep(0)).toBe(0);
  await store.records.discard(message);
  await retention.remove("s");
  expect(await store.database.rows("SELECT hash FROM records")).toEqual([]);
});

test("a missing or wrong key is refused by name, and the right one still opens everything", async () => {
  const open = storeWithKeys();
  // A key that has sealed nothing locks nobody out.
  await (await open(NEW)).sessions.list();
  await addSession(await open(OLD));
  const sealed = `The store is sealed with the key ${idOf(OLD)}, and PERDURE_ENCRYPTION_KEY`;
  await expect(open()).rejects.toThrow(`${sealed} is not set`);
  await expect(open(NEW)).rejects.toThrow(`${sealed} holds only ${idOf(NEW)}`);
  await expect(open("short")).rejects.toThrow("openssl rand");

  await addSession(await open(`${NEW},${OLD}`), "later");
  await expect((await open(NEW)).sessions.get("s")).rejects.toThrow(`sealed with the key ${idOf(OLD)}`);
  expect(await (await open(`${NEW},${OLD}`)).sessions.list()).toHaveLength(2);
});

test("a changed row is an error, and clear text that looks sealed is only text", async () => {
  for (const key of [undefined, OLD]) {
    const store = await storeWithKeys()(key);
    const user = `sealed:${idOf(OLD)}:AAAA`;
    await addSession(store, "s", user);
    expect(await store.database.rows("SELECT owner FROM sessions WHERE owner = ?", [user])).toEqual([{ owner: user }]);
  }
  const store = opened.at(-1)!;
  await store.database.transact([
    statement("UPDATE sessions SET origin = substr(origin, 1, 40) || 'AAAA' || substr(origin, 45)"),
  ]);
  await expect(store.sessions.get("s")).rejects.toThrow("changed or damaged");
});

test("a payload names its key, opens under a later list of keys, and a clear one passes", async () => {
  const codecOf = (PERDURE_ENCRYPTION_KEY = "") =>
    dataConverterOf(keyringOf({ PERDURE_ENCRYPTION_KEY })).payloadCodecs![0]!;
  const clear = { metadata: { encoding: Buffer.from("json/plain") }, data: Buffer.from('"an IBAN"') };
  const [sealed] = await codecOf(OLD).encode([clear]);
  expect(String(sealed!.metadata!["encryption-key-id"])).toBe(idOf(OLD));
  expect(String(sealed!.data)).not.toContain("IBAN");
  expect(await codecOf(`${NEW},${OLD}`).decode([sealed!, clear])).toEqual([clear, clear]);
  await expect(codecOf().decode([sealed!])).rejects.toThrow(`sealed with the key ${idOf(OLD)}`);
});

test("doctor names the key that the store needs", async () => {
  const PERDURE_HOME = tempFolder();
  const check = (PERDURE_ENCRYPTION_KEY?: string) => checkEncryption({ PERDURE_HOME, PERDURE_ENCRYPTION_KEY });
  expect([await check(), await check("short")]).toMatchObject([{ detail: "off" }, { status: "error" }]);
  for (const key of [OLD, `${NEW},${OLD}`]) {
    opened.push(await openStore({ PERDURE_HOME, PERDURE_ENCRYPTION_KEY: key }));
    await opened.at(-1)!.shapes.set("tool", {});
  }
  expect([await check(), await check(NEW), await check(`${NEW},${OLD}`)]).toMatchObject([
    { status: "error", detail: expect.stringContaining(idOf(NEW)) },
    { status: "warning", detail: expect.stringContaining(idOf(OLD)) },
    { status: "ok" },
  ]);
});
