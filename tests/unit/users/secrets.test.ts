import { spawnSync } from "node:child_process";
import { copyFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "@jest/globals";
import { offererOf } from "../../../activities/tools/extensions/offer.ts";
import { defineTool } from "../../../core/define-tool.ts";
import { releaseEnvironment } from "../../../core/host/environment/release.ts";
import { runRegister } from "../../../core/host/extensions/register.ts";
import { createLogger } from "../../../core/host/logger.ts";
import { createSources } from "../../../worker/sources.ts";
import { systemPrompt } from "../../../activities/engine/toolbox/system-prompt.ts";
import { tempFolder } from "../../support/basics.ts";
import { serveLedger } from "../../support/driver.ts";
import { createSite } from "./support.ts";

const KEY = { PERDURE_ENCRYPTION_KEY: "k".repeat(32) };
const ALICE = { user: "alice", context: { tenant: 7 }, secrets: { TOKEN: "alices-own-token" } };
const calls: any[] = [];
const hooked: any[] = [];
const workspace = tempFolder({ "AGENTS.md": "The server's own guide", "server.ts": "the server's source" });
let site: Awaited<ReturnType<typeof createSite>>;
let keyed: typeof site;

beforeAll(async () => {
  const registration = await runRegister((api) => {
    const run = ({ fail }: any, { user, context, env }: any) => {
      if (fail) throw new Error(`401 for ${env.TOKEN}`);
      return calls.push({ user, context, token: env.TOKEN, extra: env.EXTRA, key: env.PERDURE_ENCRYPTION_KEY });
    };
    api.addTool(defineTool({ name: "act", description: "Acts.", input: { type: "object" }, effects: ["write"], run }));
    api.on("turn_start", (_, { user, context }) => hooked.push({ user, context }));
  });
  const own = { offer: offererOf("program:test", registration) };
  site = await createSite([...createSources(undefined as any, undefined as any), own]);
  keyed = await createSite([own], KEY);
});

/** The tokens with which `act` was called while the turn was driven. */
async function tokensOf(turn: Promise<{ sessionId: string }>, on = site, ...workers: any[]) {
  calls.length = 0;
  await on.drive((await turn).sessionId, ...workers);
  return calls.map(({ token }) => token);
}

async function started(options: object, env = {}, source = "await act({})") {
  const turn = (await site.client(env)).startScript(source, { workspace, yes: true, ...options });
  await tokensOf(turn);
  return (await turn).sessionId;
}

describe("a call runs as its own user", () => {
  test("on workers with separate homes, with its secrets and with what the program added", async () => {
    const client = await keyed.client({ EXTRA: "added" });
    const source = "for (const n of [1, 2, 3, 4]) await act({ n })";
    const turn = client.startScript(source, { workspace, yes: true, ...ALICE });
    await tokensOf(turn, keyed, keyed.otherWorker(), keyed.worker);
    const expected = { user: "alice", context: { tenant: 7 }, token: "alices-own-token", extra: "added" };
    expect(calls).toEqual(Array(4).fill(expected));
    expect(hooked.at(-1)).toEqual({ user: "alice", context: { tenant: 7 } });
    expect(await client.list()).toMatchObject([{ user: "alice" }]);
  });

  test("with the worker's environment in a turn that another home sent, whatever earlier turns left there", async () => {
    const client = await keyed.client();
    const { sessionId } = await client.startScript("await act({})", { workspace, yes: true, user: "alice" });
    await keyed.drive(sessionId);
    await releaseEnvironment(keyed.store, keyed.home, sessionId, true);
    const elsewhere = await keyed.client();
    Object.assign(elsewhere.backend, { home: tempFolder() });
    for (const id of [sessionId, (await client.fork(sessionId)).sessionId]) {
      const turn = elsewhere.startScript("// @repeat\nawait act({})", { sessionId: id, yes: true });
      await tokensOf(turn, keyed, keyed.workerWith({ EXTRA: "the worker's" }));
      expect(calls).toMatchObject([{ user: "alice", extra: "the worker's" }]);
    }
  });

  test("in a subagent and in a fork", async () => {
    const sessionId = await started(ALICE, {}, 'await act({}); await subagent({ prompt: "Help" })');
    const [subagent] = await site.store.sessions.subagentsOf(sessionId);
    const expected = { user: "alice", context: { tenant: 7 }, env: { TOKEN: "alices-own-token" } };
    expect(await site.worker.toolboxes.contextOf(subagent!)).toMatchObject(expected);
    const fork = await (await site.client()).fork(await started(ALICE));
    expect(await site.worker.toolboxes.contextOf((await site.store.sessions.get(fork.sessionId))!)).toMatchObject(
      expected,
    );
  });

  test("or not at all: a worker without the key runs nothing, says why, and goes on once it has the key", async () => {
    const client = await site.client();
    const turn = client.startScript("await act({})", { workspace, yes: true, ...ALICE });
    const stranger = site.otherWorker();
    for (let n = 0; n < 2; n++) await expect(tokensOf(turn, site, stranger)).rejects.toThrow("Copy secrets.key");
    expect(calls).toEqual([]);
    const events = await site.store.events.page((await turn).sessionId, 0);
    expect(events).toMatchObject([{ type: "notice", text: expect.stringContaining("waits for a worker") }]);

    copyFileSync(join(site.home, "secrets.key"), join(stranger.env.PERDURE_HOME!, "secrets.key"));
    expect(await tokensOf(turn, site, stranger)).toEqual(["alices-own-token"]);
  });

  test.each([
    ["a user's secrets", ALICE, {}],
    ["variables that a program added", {}, { TOKEN: "alices-own-token" }],
  ])("an operator's resume or amend does not replace %s", async (_, options, env) => {
    const sessionId = await started(options, env, 'throw new Error("a bug")');
    const operator = await site.client({ TOKEN: "the-operators", EXTRA: "the-operators" });
    const source = (n: number) => `for (let n = 0; n < ${n}; n++) await act({ n }); throw new Error("another")`;
    expect(await tokensOf(operator.amend(sessionId, source(1), { yes: true }))).toEqual(["alices-own-token"]);
    expect(calls[0].extra).toBeUndefined();
    await operator.resume(sessionId);
    const { env: now } = await site.worker.toolboxes.contextOf((await site.store.sessions.get(sessionId))!);
    expect(now.TOKEN).toBe("alices-own-token");
    await expect(operator.amend(sessionId, source(2), { secrets: { TOKEN: "the-operators" } })).rejects.toThrow(
      /Only its own user|keeps the secrets/,
    );
  });

  test("a session with no secrets still takes a corrected variable from whoever resumes it", async () => {
    const sessionId = await started({}, {}, 'throw new Error("a bug")');
    const operator = await site.client({ TOKEN: "corrected" });
    expect(await tokensOf(operator.amend(sessionId, "await act({})", { yes: true }))).toEqual(["corrected"]);
  });

  test("its user renews a token, also in the middle of a turn, and the program's own never takes its place", async () => {
    const client = await site.client({ TOKEN: "the-programs" });
    const waiting = client.startScript("await act({})", { workspace, ...ALICE });
    expect(await tokensOf(waiting)).toEqual([]);
    const { sessionId } = await waiting;
    await client.resume(sessionId, undefined, { user: "alice", secrets: { TOKEN: "renewed" }, yes: true });
    expect(await tokensOf(waiting)).toEqual(["renewed"]);
    const later = client.startScript("await act({})", { sessionId, user: "alice", yes: true });
    expect(await tokensOf(later)).toEqual(["renewed"]);
  });

  test("with no user, a new turn brings its own variables, but not while another runs", async () => {
    const sessionId = await started({}, { TOKEN: "first" });
    const second = (await site.client({ TOKEN: "second" })).startScript("await act({})", { sessionId, yes: true });
    await second;
    const third = (await site.client({ TOKEN: "third" })).startScript("await act({})", { sessionId });
    await expect(third).rejects.toThrow("keeps the secrets and variables");
    expect(await tokensOf(second)).toEqual(["second"]);
  });

  test("another user, another context and a secret that is none are refused", async () => {
    const [client, sessionId] = [await site.client(), await started(ALICE)];
    const send = (options: object) => client.startScript("1", { sessionId, ...options });
    await expect(send({ user: "bob" })).rejects.toThrow("belongs to another user");
    await expect(send({ context: { tenant: 8 } })).rejects.toThrow("keeps the context");
    await expect(send({ context: { at: new Date() } })).rejects.toThrow("expected plain JSON");
    await expect(send({ user: "" })).rejects.toThrow('the option "user"');
    await expect(send({ ...ALICE, secrets: { TOKEN: undefined } })).rejects.toThrow('"secrets.TOKEN"');
    await expect(send({ ...ALICE, secrets: { PERDURE_STORE: "x" } })).rejects.toThrow("cannot name a secret");
  });

  test("two users who send one idempotency key get a session each", async () => {
    const [alice, bob] = [
      await started({ user: "a", idempotencyKey: "k" }),
      await started({ user: "b", idempotencyKey: "k" }),
    ];
    expect(alice).not.toBe(bob);
    expect(await started({ user: "a", idempotencyKey: "k" })).toBe(alice);
  });
});

test("no secret is in an error, a log, an export or any file, and an import does not stand another in for it", async () => {
  const client = await site.client();
  const sessionId = await started(ALICE, {}, "await act({ fail: true })");
  expect((await client.result(sessionId)).error?.message).toContain("act: 401 for [redacted]");
  let logged = "";
  createLogger("warn", { write: (line) => void (logged += line) }).warn({ err: new Error("alices-own-token!") });
  expect(logged).toContain("[redacted]!");

  let exported = "";
  for await (const line of client.export(sessionId)) exported += `${JSON.stringify(line)}\n`;
  const file = join(site.home, "export.jsonl");
  writeFileSync(file, exported);
  const files = readdirSync(site.home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = files.map((entry: any) => join(entry.parentPath ?? entry.path, entry.name));
  expect(paths).toContain(join(site.home, "store.db"));
  // In a process of its own: closing the store's file here would drop this process's locks on it.
  expect(spawnSync("grep", ["-l", "alices-own-token", ...paths], { encoding: "utf8" })).toMatchObject({ status: 1 });

  const { warnings } = await client.import(file, { id: "imported" });
  expect(warnings.join()).toContain("with its next turn: TOKEN");
  const run = (options = {}) =>
    client.startScript("// @repeat\nawait act({})", { sessionId: "imported", yes: true, ...options });
  expect(await tokensOf(run(), site, site.workerWith({ TOKEN: "the-service-account" }))).toEqual([undefined]);
  expect(await tokensOf(run(ALICE))).toEqual(["alices-own-token"]);
});

test("SQLite's files hold a session's content in clear only if there is no key", async () => {
  const holdsCanary = async (on: typeof site) => {
    const options = { workspace, yes: true, user: "alice", context: "CANARY", idempotencyKey: "canary" };
    await tokensOf((await on.client()).startScript('await act({ iban: "CANARY" }); return "CANARY"', options), on);
    expect(calls).toHaveLength(1);
    return spawnSync("grep", ["-r", "CANARY", on.home]).status === 0;
  };
  expect([await holdsCanary(site), await holdsCanary(keyed)]).toEqual([true, false]);
});

describe("a session with a user", () => {
  async function offered(options: object) {
    const { sessionId } = await (await site.client()).start("Read @server.ts", { workspace, ...options });
    const toolbox = await site.worker.toolboxes.of((await site.store.sessions.get(sessionId))!);
    const [input] = await site.store.inputs.after(sessionId, 0);
    const told = systemPrompt(toolbox, () => {}) + JSON.stringify(await site.store.records.get((input as any).content));
    const runnable = [...toolbox.tools].filter(([, { tool }]) => "run" in tool && !tool.optional);
    return { tools: runnable.map(([name]) => name), told, missing: toolbox.missing };
  }

  test("has no tool that reaches the host, and is told nothing of it, whatever the owner's own files say", async () => {
    const manifest = "name: list\ndescription: Lists.\nimplementation: { command: ls }";
    writeFileSync(join(site.home, "list.yaml"), manifest);
    for (const config of ["{}", "tools: [shell, read_file]\nmanifests: [list.yaml]"]) {
      writeFileSync(join(site.home, "config.yaml"), config);
      const { tools, told, missing } = await offered({ user: "alice" });
      expect(tools).toEqual(["act"]);
      expect(told).not.toMatch(new RegExp(`server's|${workspace}`));
      expect(missing.filter(({ broken }) => broken)).toEqual([]);
      expect(missing.find(({ name }) => name === "shell")?.reason).toContain("the setting `tools`");
    }
    expect((await offered({})).tools).toContain("shell");
    writeFileSync(join(site.home, "config.yaml"), "{}");
  });

  test("gets what it is given, and with read_file the guide and mentions", async () => {
    const { tools, told } = await offered({ user: "alice", settings: { tools: ["read_file"] } });
    expect(tools).toEqual(["act", "read_file"]);
    expect(told).toMatch(/own guide.*the server's source/s);
  });

  test("has no address fetched for its prompt", async () => {
    const bank = await serveLedger();
    const prompt = [{ type: "image_url", image_url: { url: bank.url } }] as any;
    await expect((await site.client()).start(prompt, { workspace, user: "a" })).rejects.toThrow(
      "Nothing is downloaded",
    );
  });
});
