import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "@jest/globals";
import { createMcpSource } from "../../../activities/tools/mcp/index.ts";
import { tempFolder, until } from "../../support/basics.ts";
import { createHost } from "../../support/host.ts";
import { modernHttpServer, officialServer, plainHttpServer } from "../../support/mcp/servers.ts";
import { openSession } from "../../support/mcp/source.ts";
import { releaseCall } from "../../support/released-call.ts";
import { callContext, sessionContext } from "../../support/tool-context.ts";

type Server = { settings: object; notes(): string[] };

const callsTo = (server: Server) => server.notes().filter((note) => note === "call job").length;

/** Starts a task on a worker of its own, and stops that worker once the claim holds the task's id. */
async function interruptedJob(server: Server, settings = {}) {
  const file = join(tempFolder(), "result");
  const servers = { s: { ...server.settings, ...settings } };
  const session = sessionContext({ settings: { mcp_servers: servers as any } });
  const worker = createMcpSource();
  const job = (await worker.offer(session)).tools.find(({ path }) => path[2] === "job")!;
  const stop = new AbortController();
  const first = callContext(session, { signal: stop.signal });
  const running = job.run({ file }, first);
  await until(() => first.claim.note);
  stop.abort(new Error("Stopped"));
  await expect(running).rejects.toThrow("Stopped");
  await worker.close!();

  const next = await openSession(servers);
  const retry = { claim: first.claim, recovering: true };
  return {
    finish: () => writeFileSync(file, "done"),
    retry: () => next.call("job", { file }, retry),
    cancel: () => next.tool("job").interrupt!({ file }, callContext(next.session, retry)),
  };
}

describe.each([
  ["2025-11-25, with tasks for each session", () => plainHttpServer()],
  ["2026-07-28", modernHttpServer],
])("%s", (_title, start) => {
  test("another worker finds the task again, and the tool runs once", async () => {
    const server = await start();
    const { finish, retry } = await interruptedJob(server);
    const result = retry();
    finish();
    expect([await result, callsTo(server)]).toEqual(["done", 1]);
  });

  test("a user's cancel ends the task, and a worker's stop does not", async () => {
    const server = await start();
    const { cancel, retry } = await interruptedJob(server);
    expect(await cancel()).toBeUndefined();
    expect(server.notes()).toContain("cancelled");
    await expect(retry()).rejects.toThrow("The MCP server cancelled the task");
  });

  test("a task asks its questions, and reports its failure", async () => {
    const { call } = await openSession({ s: (await start()).settings });
    const answer = await call("job", {}, { ask: async () => ({ name: "Ada" }) });
    expect(answer).toEqual({ action: "accept", content: { name: "Ada", size: 3 } });
    const failure = { name: "ToolError", message: "No quota", code: -32000 };
    await expect(call("job", { fails: "No quota" })).rejects.toMatchObject(failure);
  });

  test("a call that was interrupted before its task's id was kept is not made again", async () => {
    const server = await start();
    const { call } = await openSession({ s: server.settings });
    await expect(call("job", {}, { recovering: true })).rejects.toMatchObject({ name: "OutcomeUnknown" });
    expect(callsTo(server)).toBe(0);
  });
});

test("a session that is taken up again gets no request id twice", async () => {
  const server = await plainHttpServer();
  const { finish, retry } = await interruptedJob(server);
  finish();
  await retry();
  expect(server.requestIds.at(-1)).toBeGreaterThan(1_000_000);
});

test("a task that outlives its session is found in a new one", async () => {
  const server = await plainHttpServer(undefined, new Map());
  const { finish, retry } = await interruptedJob(server);
  server.sessions.delete([...server.sessions.keys()][0]!);
  finish();
  expect([await retry(), callsTo(server)]).toEqual(["done", 1]);
});

test("a task that the server has lost ends as OutcomeUnknown, or runs again if that is safe", async () => {
  const tasks = new Map();
  const server = await plainHttpServer(undefined, tasks);
  const [once, again] = [await interruptedJob(server), await interruptedJob(server, { safe_to_repeat: true })];
  tasks.clear();
  again.finish();
  await expect(once.retry()).rejects.toMatchObject({ name: "OutcomeUnknown" });
  await expect(again.retry()).rejects.toMatchObject({ name: "TransientError" });
  expect([await again.retry(), callsTo(server)]).toEqual(["done", 3]);
});

test("the engine keeps the id with the claim, and a task outlasts an outage", async () => {
  let refusals = 0;
  const server = await plainHttpServer(
    (_request, response) => refusals > 0 && refusals-- && response.writeHead(503).end(),
  );
  const host = await createHost((await openSession({ s: server.settings })).offer.tools);
  const file = join(tempFolder(), "result");
  const call = await releaseCall(host, `mcp.s.job({ file: ${JSON.stringify(file)} })`);
  const stop = new AbortController();
  const first = call.attempt(stop.signal);
  await until(() => server.notes().includes("poll"));
  stop.abort(new Error("Stopped"));
  await expect(first).rejects.toThrow("Stopped");
  expect((await call.entry())?.note).toMatchObject({ taskId: expect.any(String) });

  refusals = 3;
  writeFileSync(file, "done");
  await call.attempt();
  expect([await call.outcome(), callsTo(server)]).toEqual([{ ok: true, value: "done" }, 1]);
});

test("the official server's task asks a question, and its instructions are quoted", async () => {
  const { call, offer } = await openSession({ s: officialServer("everything") });
  const args = { topic: "python", ambiguous: true };
  const report = await call("simulate-research-query", args, { ask: async () => ({ interpretation: "snake" }) });
  expect(report).toContain("Research Report: python (snake)");
  expect(offer.instructions).toEqual([expect.stringMatching(/^The MCP server "s" says .*\n> # Everything/)]);
});
