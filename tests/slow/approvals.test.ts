import { existsSync, readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "@jest/globals";
import { runs } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { stdioServer } from "../support/mcp/servers.ts";

const stack = useStack();
const ask = (source: string, options = {}) => stack.script(source, { yes: false, ...options });
const finish = async (id: string) => (await stack.client.attach(id)).result();

test("an effect waits with exit code 3, across a restart, until it is approved from anywhere", async () => {
  const cwd = tempFolder({ "a.txt": "old\n" });
  const file = stack.scriptFile(
    'await read_file({ path: "a.txt" }); await write_file({ path: "a.txt", content: "new\\n" }); return "written";',
  );
  const { code, json } = await stack.cli(["run-script", file, "--json"], { cwd });
  expect([code, json.state]).toEqual([3, "waiting"]);
  expect(json.pending).toMatchObject([
    {
      kind: "approval",
      tool: "write_file",
      arguments: { path: "a.txt" },
      preview: expect.stringContaining("-old\n+new"),
    },
  ]);

  await stack.cli(["down"]);
  const approved = await stack.cli(["approve", json.sessionId, "--by", "release manager", "--json"]);
  expect([approved.code, approved.json.pending]).toEqual([0, []]);
  expect((await stack.cli(["attach", json.sessionId, "--json"])).json.value).toBe("written");
  expect(await stack.events(json.sessionId)).toContainEqual(
    expect.objectContaining({ type: "decision", approved: true, by: "release manager" }),
  );
  expect((await stack.cli(["approve", json.sessionId])).code).toBe(2);
});

test("a denial is a catchable error, and a named request is settled ahead of the oldest", async () => {
  const source =
    'return await Promise.all(["a", "b"].map((path) => mkdir({ path }).then(() => "made", (error) => error.name + ": " + error.message)));';
  const { sessionId, pending } = await ask(source);
  await stack.client.deny(sessionId, { request: pending[1].id, reason: "not that one" });
  expect((await stack.client.show(sessionId)).pending.map((request) => request.id)).toEqual([pending[0].id]);
  await stack.client.approve(sessionId);
  expect((await finish(sessionId)).value).toEqual([
    "made",
    expect.stringMatching(/^Denied: mkdir: .*denied.*not that one$/),
  ]);
});

test("always adds a rule for the session", async () => {
  const workspace = tempFolder();
  const source =
    'for (const n of [1, 2, 3]) await shell({ command: "echo " + n }); await shell({ command: "touch other" });';
  const { sessionId } = await ask(source, { workspace });
  await stack.client.approve(sessionId, { always: true });
  expect((await finish(sessionId)).pending).toMatchObject([{ arguments: { command: "touch other" } }]);
  await stack.client.cancel(sessionId);
  expect(await stack.client.show(sessionId)).toMatchObject({ state: "cancelled", pending: [] });
  expect(existsSync(join(workspace, "other"))).toBe(false);
});

test("always for the project holds in the workspace's next session, and in no other workspace", async () => {
  const workspace = tempFolder();
  const source = 'await shell({ command: "echo x >> ledger" })';
  const { sessionId } = await ask(source, { workspace });
  expect((await stack.cli(["approve", sessionId, "--project"])).code).toBe(0);
  await finish(sessionId);
  expect((await ask(source, { workspace })).state).toBe("completed");
  expect((await ask(source, { workspace: tempFolder() })).state).toBe("waiting");
  expect(linesOf(join(workspace, "ledger"))).toEqual(["x", "x"]);
});

test("a thousand parallel calls are settled with one answer", async () => {
  const workspace = tempFolder();
  const source =
    'return (await settle(Array.from({ length: 1000 }, (_, n) => mkdir({ path: "d" + n })))).filter((each) => each.ok).length;';
  // Requests are filed in batches, and the turn waits from the first.
  async function askAll(count: number) {
    const { sessionId } = await ask(source.replace("1000", String(count)), { workspace });
    await until(async () => (await stack.client.result(sessionId)).pending.length === count);
    return { sessionId };
  }
  const denied = await askAll(1000);
  await stack.client.deny(denied.sessionId, { all: true });
  expect((await finish(denied.sessionId)).value).toBe(0);

  const { sessionId } = await askAll(250);
  expect(await stack.client.approve(sessionId, { all: true })).toHaveLength(250);
  expect((await finish(sessionId)).value).toBe(250);
  expect(readdirSync(workspace)).toHaveLength(250);
});

test("a request can expire as a denial", async () => {
  const { sessionId } = await ask('await mkdir({ path: "late" })', {
    settings: { policy: { approval_timeout_seconds: 0.2 } },
  });
  await until(async () => (await stack.client.show(sessionId)).state === "failed");
  expect((await finish(sessionId)).error).toMatchObject({
    name: "Denied",
    message: expect.stringContaining("Nobody answered"),
  });
});

test("--yes holds for one turn, and never overrides a deny", async () => {
  const workspace = tempFolder({ ".env": "SECRET=1" });
  const source =
    'return (await settle([shell({ command: "rm -r x" }), read_file({ path: ".env" }), read_file({ path: "../x" })])).map((each) => each.ok || each.error.name)';
  const { sessionId, value } = await stack.script(source, {
    workspace,
    settings: { policy: { deny: ["shell(rm *)"] } },
  });
  expect(value).toEqual(["Denied", "Denied", "Denied"]);
  expect((await ask('await shell({ command: "echo x > ledger" })', { sessionId })).state).toBe("waiting");
  expect((await stack.cli(["attach", sessionId, "--yes"])).code).toBe(0);
  expect(linesOf(join(workspace, "ledger"))).toEqual(["x"]);
});

test("--yes on a running script covers its next call, keeps its environment, and lifts no limit", async () => {
  const workspace = tempFolder();
  const script =
    'await shell({ command: "touch started; until [ -e go ]; do sleep 0.02; done" }); await shell({ command: "echo $ANTHROPIC_BASE_URL > url" });';
  const { model, client } = await stack.model([runs(script)]);
  const { sessionId } = await client.run("Go", { workspace, settings: { max_steps: 1 } });
  await client.approve(sessionId);
  await until(() => existsSync(join(workspace, "started")));
  await client.resume(sessionId);
  const turn = await stack.client.attach(sessionId, { yes: true });
  writeFileSync(join(workspace, "go"), "");
  expect((await turn.result()).state).toBe("paused");
  expect(linesOf(join(workspace, "url"))).toEqual([model.env.ANTHROPIC_BASE_URL]);
  await expect(client.compact(sessionId)).rejects.toThrow("Resume or cancel it first");
  expect(model.requests).toHaveLength(1);
});

test("a path is judged again when an approved call runs", async () => {
  const [workspace, outside] = [tempFolder(), tempFolder()];
  const { sessionId } = await ask('await write_file({ path: "out/a", content: "" })', { workspace });
  await stack.script(`await shell({ command: "ln -s ${outside} out" })`, { workspace });
  await stack.client.approve(sessionId);
  expect((await finish(sessionId)).error?.name).toBe("Denied");
  expect(readdirSync(outside)).toEqual([]);
});

test("ask_user waits for an answer that fits", async () => {
  const source =
    'return [await ask_user({ question: "Name?" }), await ask_user({ question: "How many?", schema: { type: "integer" } })]';
  const { sessionId, pending } = await ask(source);
  expect(pending).toMatchObject([{ kind: "question", tool: "ask_user", message: "Name?" }]);
  expect((await stack.cli(["answer", sessionId, "12"])).code).toBe(0);
  await finish(sessionId);
  await expect(stack.client.answer(sessionId, "a few")).rejects.toThrow("does not fit");
  await stack.client.answer(sessionId, "12");
  expect((await finish(sessionId)).value).toEqual(["12", 12]);
});

async function receiveWebhooks(refusals = 0) {
  const reports: any[] = [];
  const server = createServer(async (request, response) => {
    const body = JSON.parse(await text(request));
    if (refusals-- <= 0) reports.push({ ...body, authorization: request.headers.authorization });
    response.writeHead(refusals < 0 ? 204 : 503).end();
  });
  await new Promise<void>((resolve) => server.unref().listen(0, "127.0.0.1", resolve));
  return { reports, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
}

test("a webhook hears of waiting, completion and failure, and is retried", async () => {
  const { reports, url } = await receiveWebhooks(1);
  const settings = { webhook: { url, headers: { authorization: "${PERDURE_HOME}" } } };
  const { sessionId } = await ask('await mkdir({ path: "a" }); return 7', { settings });
  await stack.client.approve(sessionId);
  await finish(sessionId);
  await ask('throw new Error("Broken")', { sessionId });
  await until(() => reports.length === 3);
  for await (const line of stack.client.export(sessionId)) expect(JSON.stringify(line)).not.toContain(url);
  expect(reports.sort((a, b) => a.state.localeCompare(b.state))).toMatchObject([
    { sessionId, state: "completed", value: 7, authorization: stack.home },
    { state: "failed", error: { message: expect.stringContaining("Broken") } },
    { state: "waiting", pending: [{ tool: "mkdir" }] },
  ]);
});

test("a webhook gets a result whole or not at all, and the cause of a pause", async () => {
  const { reports, url } = await receiveWebhooks();
  const run = async (source: string, limits = {}) => {
    const { sessionId } = await ask(source, { settings: { webhook: { url }, ...limits } });
    return until(() => reports.find((report) => report.sessionId === sessionId));
  };
  const rows = Array.from({ length: 5000 }, (_, id) => ({ id }));
  const whole = await run("return Array.from({ length: 5000 }, (_, id) => ({ id }))");
  expect(whole).toMatchObject({ value: rows, resultOmitted: false, pauseCause: null });
  expect(await run('return "x".repeat(2 ** 20)')).toMatchObject({
    state: "completed",
    value: null,
    resultOmitted: true,
  });
  expect(await run("await sleep(3_600_000)", { max_seconds: 0.1 })).toMatchObject({ pauseCause: "max_seconds" });
});

test("a webhook hears of a question that an MCP server asks in the middle of a call", async () => {
  const { reports, url } = await receiveWebhooks();
  const settings = { webhook: { url }, mcp_servers: { s: stdioServer("modern").settings } };
  const { sessionId } = await ask('return await mcp.s.ask({ message: "Who?" })', { settings, yes: true });
  await until(() => reports.length > 0);
  expect(reports).toMatchObject([{ sessionId, state: "waiting", pending: [{ kind: "question", tool: "mcp.s.ask" }] }]);
  await stack.client.answer(sessionId, '{"name": "Ada"}');
  expect((await finish(sessionId)).state).toBe("completed");
});
