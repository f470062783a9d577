// The client's own rules, on a real store with no Temporal.
import { describe, expect, jest, test } from "@jest/globals";
import { connect, type Perdure } from "../support/client.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { noChanges } from "../../core/host/store/sessions.ts";
import { type Checkpoint, firstCheckpoint, type Request } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { tempFolder } from "../support/basics.ts";
import { IdempotencyKeyReused, openInstallation, SessionNotFound, UsageError } from "../../client/index.ts";

async function offlineClient() {
  const perdure = await connect({ env: { PERDURE_HOME: tempFolder() } });
  jest.spyOn(perdure.backend, "signal").mockResolvedValue();
  jest.spyOn(perdure.backend, "temporal").mockRejectedValue(new Error("No Temporal"));
  jest.spyOn(perdure.backend, "ready").mockResolvedValue(undefined);
  return perdure;
}

function approval(expiresAt?: number): Request {
  const call = { sessionId: "s", callId: "c", tool: "shell", arguments: {} };
  return { id: "r", kind: "approval", ...call, preview: "ls", rules: ["shell(ls *)"], expiresAt };
}

async function addSession({ backend: { store } }: Perdure, state: Checkpoint["state"], requests: Request[]) {
  const settings = recordOf(settingsSchema.parse({}));
  const origin = { id: "s", workspace: "/w", taskQueue: "q", traceId: "t", createdAt: 1 };
  const checkpoint = { ...firstCheckpoint(settings.hash, ""), state };
  await store.sessions.create({ origin, checkpoint, records: [settings] });
  await store.sessions.commit((await store.sessions.get("s"))!, { ...noChanges(checkpoint), requests });
}

test.each([
  ["running", "nothing", "running"],
  ["running", "an approval", "waiting"],
  ["paused", "an approval", "paused"],
  ["completed", "nothing", "completed"],
  ["completed", "an input", "running"],
] as const)("a session stored as %s, with %s pending, is listed and shown as %s", async (stored, pending, state) => {
  await using perdure = await offlineClient();
  await addSession(perdure, stored, pending === "an approval" ? [approval()] : []);
  if (pending === "an input") await perdure.backend.store.inputs.add("s", "i", { kind: "compact" }, []);
  expect([(await perdure.list())[0]!.state, (await perdure.show("s")).state]).toEqual([state, state]);
});

test("an approval that expired unnoticed cannot be granted, and does not keep --yes from attaching", async () => {
  await using perdure = await offlineClient();
  await addSession(perdure, "running", [approval(1)]);
  await expect(perdure.approve("s", { always: true })).rejects.toThrow("That request has expired");
  expect((await perdure.backend.store.sessions.get("s"))!.rules).toEqual([]);
  expect((await perdure.attach("s", { yes: true })).sessionId).toBe("s");
  expect(await perdure.backend.store.requests.answered("s")).toEqual([]);
});

test("a folder that was refused trust is not asked about again when the model's key is missing", async () => {
  await using perdure = await offlineClient();
  const workspace = tempFolder({ ".perdure/config.json": '{ "policy": { "allow": ["shell"] } }' });
  const confirmTrust = jest.fn(async () => false);
  const listing = perdure.tools({ workspace, confirmTrust, settings: { provider: "anthropic" } });
  await expect(listing).rejects.toThrow("No Temporal");
  expect(confirmTrust).toHaveBeenCalledTimes(1);
});

test("an answer on which its question's pattern is slow is refused, and another is taken", async () => {
  await using perdure = await offlineClient();
  const call = { id: "r", sessionId: "s", callId: "c", tool: "ask_user", arguments: {} };
  const schema = { type: "string", pattern: "^(\\w+ ?)+$" };
  await addSession(perdure, "running", [{ ...call, kind: "question", message: "Your name?", schema }]);
  await expect(perdure.answer("s", `${"a".repeat(40)}!`)).rejects.toThrow("schema is slow");
  expect(await perdure.answer("s", "Ada")).toMatchObject([{ id: "r" }]);
});

test("a prompt with too many files is refused before any is sent to the host", async () => {
  await using perdure = await offlineClient();
  const files = Array.from(
    { length: 101 },
    (_, index) => ({ type: "file", name: `${index}.bin`, data: "AA==" }) as const,
  );
  await expect(perdure.start(files, { workspace: tempFolder() })).rejects.toThrow("at most 100 attachments");
});

describe("ids", () => {
  test("the library takes them only whole, those of requests too", async () => {
    await using perdure = await offlineClient();
    const workspace = tempFolder();
    await addSession(perdure, "running", [{ ...approval(), id: "call-12" }]);
    await expect(perdure.approve("s", { request: "call-1" })).rejects.toThrow('no pending approval "call-1"');
    for (const id of ["cust-42", undefined]) {
      const { sessionId } = await perdure.startScript("return 1", { id, workspace });
      const start = sessionId.slice(0, -1);
      await expect(perdure.delete(start)).rejects.toThrow(SessionNotFound);
      await expect(perdure.startScript("return 2", { sessionId: start })).rejects.toThrow(SessionNotFound);
    }
    await expect(perdure.send(undefined as never, "Hello", { workspace })).rejects.toThrow(SessionNotFound);
    expect(await perdure.list()).toHaveLength(3);
  });

  test("a person may shorten a generated one, and no other", async () => {
    await using perdure = await offlineClient();
    const start = async (id?: string) => (await perdure.startScript("", { id, workspace: tempFolder() })).sessionId;
    const generated = await start();
    expect(await perdure.completeId(generated.slice(0, 8))).toBe(generated);
    for (const id of ["cust-42", "400012345678", `${generated.slice(0, 8)}-copy`]) {
      expect(await perdure.completeId(await start(id))).toBe(id);
      await expect(perdure.completeId(id.slice(0, -1))).rejects.toThrow(`Type more of the id: ${id}.`);
    }
    await expect(perdure.completeId(generated.slice(0, 8))).rejects.toThrow("Type more of the id");
  });
});

describe("an idempotency key", () => {
  const inputsOf = async (perdure: Perdure, id: string) => (await perdure.backend.store.inputs.after(id, 0)).length;

  test("makes one session and one turn of its repeats, in each workspace", async () => {
    await using perdure = await offlineClient();
    const options = { workspace: tempFolder(), idempotencyKey: "order-7" };
    const start = async (more = {}) => (await perdure.startScript("return 1", { ...options, ...more })).sessionId;
    const ids = [...(await Promise.all([start(), start()])), await start()];
    expect(new Set(ids).size).toBe(1);
    expect(await inputsOf(perdure, ids[0])).toBe(1);
    expect(await start({ workspace: tempFolder() })).not.toBe(ids[0]);
    await expect(start({ input: 2 })).rejects.toThrow(IdempotencyKeyReused);
    await expect(perdure.startScript("return 2", options)).rejects.toThrow(IdempotencyKeyReused);
  });

  test("lets one of two different requests in when they arrive together", async () => {
    await using perdure = await offlineClient();
    const { sessionId } = await perdure.startScript("", { workspace: tempFolder() });
    const both = ["1", "2"].map((source) => perdure.startScript(source, { sessionId, idempotencyKey: "k" }));
    const refusals = (await Promise.allSettled(both)).flatMap((one) => ("reason" in one ? one.reason.name : []));
    expect(refusals).toEqual(["IdempotencyKeyReused"]);
    expect(await inputsOf(perdure, sessionId)).toBe(2);
  });

  test("does not open a session whose id is taken", async () => {
    await using perdure = await offlineClient();
    const options = { id: "job", workspace: tempFolder() };
    await perdure.startScript("", options);
    await expect(perdure.startScript("", { ...options, idempotencyKey: "k" })).rejects.toThrow("already a session");
  });

  test("that format 1 stored still counts", async () => {
    await using perdure = await offlineClient();
    await addSession(perdure, "completed", []);
    await perdure.backend.store.inputs.add("s", "k", { kind: "compact" }, []);
    await perdure.compact("s", { idempotencyKey: "k" });
    expect(await inputsOf(perdure, "s")).toBe(1);
  });
});

test.each<[string, (perdure: any) => Promise<unknown>]>([
  ['no option "maxCost"', (perdure) => perdure.run("Hello", { maxCost: 1 })],
  ['no option "session"', (perdure) => perdure.startScript("", { session: "s" })],
  ['no option "dry_run"', (perdure) => perdure.rewind("s", { dry_run: true })],
  ['no option "requestId"', (perdure) => perdure.approve("s", { requestId: "other" })],
  ['no option "olderThan"', (perdure) => perdure.gc({ olderThan: 1 })],
  ['no option "model"', (perdure) => perdure.capabilities({ model: "other" })],
  ['no option "home"', () => openInstallation({ home: "/h" } as never)],
  ['option "yes": expected boolean', (perdure) => perdure.send("s", "Hello", { yes: "false" })],
  ["the options: expected object", (perdure) => perdure.approve("s", "other")],
  ["names another session", (perdure) => perdure.send("s", "Hello", { sessionId: "t" })],
])("a wrong option is refused, and nothing is done: %s", async (message, call) => {
  await using perdure = await offlineClient();
  await addSession(perdure, "running", [approval()]);
  await expect(call(perdure)).rejects.toThrow(UsageError);
  await expect(call(perdure)).rejects.toThrow(message);
  expect(await perdure.list()).toMatchObject([{ state: "waiting" }]);
});
