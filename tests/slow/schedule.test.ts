import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { turnEnvironment } from "../../core/host/environment/saved.ts";
import { serveHttp } from "../../client/http/server.ts";
import { calls, holds, runs, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { serveLedger } from "../support/driver.ts";
import { linesOf, useOwnStack } from "../support/harness.ts";
import { officialServer } from "../support/mcp/servers.ts";

const stack = useOwnStack();
const schedules = () => stack.client.listSchedules();
const only = async () => (await schedules())[0]!;
const sessionsIn = (workspace: string) => stack.client.list({ workspace });

afterEach(async () => {
  for (const { scheduleId } of await schedules()) await stack.client.removeSchedule(scheduleId);
});

test("a script that the model wrote is kept, and runs on a schedule with input and no model", async () => {
  const workspace = tempFolder();
  const code = 'await shell({ command: `echo ${input?.word ?? "first"} $GREETING >> runs.txt` });';
  const { model, client } = await stack.model([runs(code), says("Written")]);
  const { sessionId } = await client.run("Note a word", { workspace: tempFolder(), yes: true });
  const file = stack.scriptFile((await stack.cli(["show", sessionId, "--script"])).stdout);

  const args = ["schedule", "add", file, "--every", "1s", "--id", "notes", "--input", '{"word":"again"}', "--yes"];
  const added = await stack.cli(args, { cwd: workspace, env: { ...model.env, GREETING: "hello" } });
  expect(added).toMatchObject({ code: 0, stdout: "notes\n" });
  writeFileSync(file, "throw new Error('the file is read only once')");
  await until(() => linesOf(join(workspace, "runs.txt")).length >= 2);
  expect((await stack.cli(["schedule", "list"])).stdout).toMatch(
    /^notes {2}every 1s .*\n {2}next at .* last: notes-\d{8}T/,
  );

  expect((await stack.cli(["schedule", "remove", "notes", "--json"])).json).toEqual({ scheduleId: "notes" });
  expect((await stack.cli(["schedule", "list", "--json"])).json).toEqual([]);
  expect(readdirSync(join(stack.home, "schedules/sessions"))).toEqual([]);
  await until(async () => !(await stack.temporal("workflow", "list")).match(/Running.*schedule:/));
  const sessions = await sessionsIn(workspace);
  expect(linesOf(join(workspace, "runs.txt"))).toEqual(sessions.map(() => "again hello"));
  for (const session of sessions) expect(session).toMatchObject({ state: "completed", turns: 1, usage: { steps: 0 } });
  expect(model.requests).toHaveLength(2);
});

test("a prompt's firings are skipped while one runs, and go on once it has ended or been cancelled", async () => {
  const workspace = tempFolder();
  const slow = holds(says("Slow"));
  let asked = 0;
  const { client } = await stack.model(() => (asked++ === 0 ? slow : says("Quick")));
  await client.addSchedule({ prompt: "Report" }, { workspace, every: "1s" });
  await slow.reached;
  const { lastSession } = await until(async () => (await schedules()).find(({ skipped }) => skipped >= 1));
  expect(await sessionsIn(workspace)).toMatchObject([{ ...lastSession, state: "running", title: "Report" }]);

  await stack.client.cancel(lastSession!.sessionId);
  slow.release();
  await until(
    async () =>
      (await sessionsIn(workspace)).filter(({ state, turns }) => turns === 1 && state === "completed").length >= 2,
  );
  expect(await stack.client.show(lastSession!.sessionId)).toMatchObject({ state: "cancelled", turns: 1 });
});

test("it outlasts gc and a new worker, and its secrets reach the run but not Temporal or the store", async () => {
  const workspace = tempFolder();
  const secrets = ["key-of-the-command", "token-of-the-server"];
  const { command, args: start } = officialServer("everything", "stdio");
  const seen = join(workspace, "seen.txt");
  const noting = ["-c", 'printenv API_TOKEN > "$0"; exec "$@"', seen, command, ...start];
  const server = { command: "sh", args: noting, env: { API_TOKEN: secrets[1] } };
  const config = join(tempFolder({ "mcp.json": JSON.stringify({ mcpServers: { tools: server } }) }), "mcp.json");
  const file = stack.scriptFile('return await mcp.tools["get-sum"]({ a: 20, b: 22 })');
  const timing = ["--cron", "0 0 29 2 *", "--timezone", "Asia/Tokyo"];
  const args = ["schedule", "add", file, ...timing, "--id", "rare", "--mcp-config", config, "--yes", "--json"];
  const { json } = await stack.cli(args, { cwd: workspace, env: { ANTHROPIC_API_KEY: secrets[0] } });
  expect(json).toMatchObject({ state: "active", nextRunAt: expect.stringMatching(/-02-28T15:00:00/) });

  await stack.client.gc();
  await stack.kill("worker");
  await stack.temporal("schedule", "trigger", "--schedule-id", "rare");
  const { lastSession } = await until(async () =>
    (await schedules()).find((each) => each.lastSession?.state === "completed"),
  );
  expect((await stack.client.show(lastSession!.sessionId)).value).toContain("42");
  expect(linesOf(seen)).toEqual([secrets[1]]);

  await until(() => !turnEnvironment(stack.home, lastSession!.sessionId));
  const files = readdirSync(stack.home, { recursive: true, encoding: "utf8" }).map((name) => join(stack.home, name));
  const holders = files.filter(
    (path) =>
      statSync(path, { throwIfNoEntry: false })?.isFile() &&
      secrets.some((secret) => readFileSync(path).includes(secret)),
  );
  expect(holders.map((path) => [path.split("/").at(-1), statSync(path).mode & 0o777]).sort()).toEqual([
    ["between-turns.json", 0o600],
    ["environment.json", 0o600],
  ]);
});

test("what is done to a schedule in Temporal shows in the list", async () => {
  const script = { language: "typescript", source: "return 1", input: null, name: "one" } as const;
  const options = {
    id: "daily",
    workspace: tempFolder(),
    cron: "@daily",
  };
  const add = () => stack.client.addSchedule(script, options);
  await add();
  await expect(add()).rejects.toThrow("There is already a schedule daily");
  await stack.temporal("schedule", "toggle", "--schedule-id", "daily", "--pause");
  expect(await schedules()).toMatchObject([{ state: "paused", nextRunAt: null }]);
  await stack.temporal("schedule", "delete", "--schedule-id", "daily");
  await until(async () => (await only()).state === "missing");
});

test.each([
  [["add", "--every", "1h"], "Give one thing to run"],
  [["add", "--prompt", "Hi"], "Say when it runs"],
  [["add", "--prompt", "Hi", "--every", "10"], "a number and a unit"],
  [["add", "--prompt", "Hi", "--cron", "61 * * * *"], "Temporal refused the schedule"],
  [["add", "--prompt", "Hi", "--cron", "0 0 31 2 *"], "would never run"],
  [["add", "--prompt", "Hi", "--cron", "@daily", "--timezone", "Mars/Olympus"], "Mars/Olympus"],
  [["add", "--prompt", "Hi", "--every", "1h", "--id", "a/b"], "cannot be a schedule's id"],
  [["remove", "absent"], "There is no schedule"],
  [["add", "--prompt", "Hi", "--every", "1h", "--repair"], "this job runs a prompt"],
])("schedule %j is wrong usage, and leaves nothing", async (args, message) => {
  expect(await stack.cli(["schedule", ...args])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  expect(await schedules()).toEqual([]);
});

test("a cron expression with both kinds of day fires on either, as cron does", async () => {
  const file = stack.scriptFile("return 1");
  const timing = ["--cron", "0 0 29 2 MON", "--timezone", "UTC"];
  await stack.cli(["schedule", "add", file, ...timing, "--id", "either"]);
  const { info } = JSON.parse(await stack.temporal("schedule", "describe", "--schedule-id", "either", "-o", "json"));
  const days: Date[] = info.futureActionTimes.map((time) => new Date(time));
  expect(days.filter((day) => day.getUTCDate() !== 29).map((day) => day.getUTCDay())).toContain(1);
  expect(days.every((day) => day.getUTCMonth() === 1 && (day.getUTCDay() === 1 || day.getUTCDate() === 29))).toBe(true);
});

test("a script that could not run is refused when it is added, and so is a repair with no model", async () => {
  const options = { workspace: tempFolder(), every: "1h" };
  const add = (source: string, more = {}) => stack.client.addSchedule({ source }, { ...options, ...more });
  await expect(add("await mcp.shop.sync({})")).rejects.toThrow(/mcp/);
  await expect(add("return 1", { repair: true })).rejects.toThrow("needs a model");
  expect(await schedules()).toEqual([]);
});

test("a session's amended script becomes a job with its settings, gets versions, and is started over HTTP", async () => {
  const { client } = stack;
  const workspace = tempFolder();
  const append = 'await write_file({ path: "out.txt", content: input + "\\n", append: true });';
  const settings = { policy: { allow: ["write_file"] } };
  const { sessionId } = await client.runScript(`${append} throw new Error("bug")`, { workspace, settings, input: "a" });
  await client.runScript(`// @amend\n${append}`, { sessionId });
  await client.addSchedule({ sessionId }, { id: "named", onDemand: true });

  const server = await serveHttp(client, { workspace, token: "t".repeat(32) });
  const send = async (path: string, body?: object, key?: string) => {
    const headers = { authorization: `Bearer ${"t".repeat(32)}`, ...(key && { "idempotency-key": key }) };
    const reply = await fetch(server.url + path, {
      method: body ? "POST" : "GET",
      headers,
      body: JSON.stringify(body),
    });
    return { status: reply.status, ...((await reply.json()) as any) };
  };
  try {
    const start = (input?: string, key?: string) => send("/jobs/named/runs", { input }, key);
    const [first, again] = await Promise.all([start("b", "key"), start("b", "key")]);
    expect([first.state, again.sessionId]).toEqual(["completed", first.sessionId]);
    expect([(await start("c", "key")).status, (await send("/jobs/absent/runs", {})).status]).toEqual([422, 404]);

    await expect(client.updateSchedule("named", { job: { source: "absent()" } })).rejects.toThrow("absent");
    await expect(client.updateSchedule("named", { cron: "0 0 31 2 *" })).rejects.toThrow("would never run");
    const job = { source: append.replace("input", '"new " + input') };
    await client.updateSchedule("named", { job, keep: 1, cron: "0 0 29 2 *" });
    await start();
    await until(async () => (await client.showSchedule("named")).recentRuns.length === 1);
    // The run with that key is gone, and the key still starts no second one.
    expect((await start("b", "key")).status).toBe(422);
    await client.updateSchedule("named", { version: 1 });
    expect(await send("/jobs/named")).toMatchObject({
      runs: 2,
      nextRunAt: expect.stringContaining("-02-2"),
      versions: [append, job.source, append].map((source) => ({ script: { source, input: "a" } })),
      recentRuns: [{ version: 2, state: "completed" }],
    });
    expect(linesOf(join(workspace, "out.txt"))).toEqual(["a", "b", "new a"]);

    await client.updateSchedule("named", { settings: { policy: { deny: ["write_file(out.txt)"] } } });
    await start();
    const denied = { state: "failed", denied: true };
    expect(await send("/jobs/named")).toMatchObject({ lastSession: denied, recentRuns: [denied, { version: 2 }] });
  } finally {
    await server.close();
  }
});

test("a job that fails on its schedule is repaired through the webhook and an approval, across a worker's death", async () => {
  const batches: unknown[][] = [[1], [2, "3", 4], [5]];
  const api = await serveLedger((_, path) => (path === "/orders" ? (batches.shift() ?? []) : 200));
  const hook = await serveLedger();
  const source = `for (const order of await (await fetch(input + "/orders")).json())
  await fetch(input + "/sync", { method: "POST", body: order.toFixed() });`;
  const good = source.replace("order.toFixed", "Number(order).toFixed");
  const proposing = (patch: string) => calls("propose_patch", { source: patch, explanation: "Ids can be text." });
  const { model, client } = await stack.model([
    proposing(good.replace("toFixed()", "toFixed(1)")),
    proposing(good),
    says("Done."),
  ]);
  const settings = { policy: { allow: [`web_fetch(${api.host})`] }, webhook: { url: hook.url } };
  const options = { id: "orders", workspace: tempFolder(), settings, every: "1s", repair: true };
  await client.addSchedule({ source, input: api.url }, options);

  const { sessionId, pending } = await until(() => hook.received.find(({ state }) => state === "waiting"));
  expect(model.requests[1].lastResult).toContain("would have changed earlier runs");
  expect(pending).toMatchObject([{ tool: "repair.apply", preview: expect.stringContaining("1 of 1 run the same") }]);
  const { skipped, proposal, recentRuns } = await client.showSchedule("orders");
  expect(proposal).toMatchObject({ sessionId, source: good, reused: 1, plan: { calls: [{}, {}] } });
  await expect(client.startJob("orders")).rejects.toThrow("being repaired");
  await stack.kill("worker");
  await until(async () => (await only()).skipped > skipped);
  expect(api.received).toEqual([1, 2]);

  await client.approve(sessionId);
  await until(() => api.received.length >= 5);
  expect([api.received, model.requests.length]).toEqual([[1, 2, 3, 4, 5], 3]);
  expect(await client.backtest(good, { scheduleId: "orders", runs: 2 })).toMatchObject({ verdict: "same" });

  // As in a user's CI: an exported run, and a home that does not exist.
  const env = { PERDURE_HOME: join(tempFolder(), "none") };
  const exported = join(tempFolder(), "run.jsonl");
  let lines = "";
  for await (const line of client.export(recentRuns[0].sessionId)) lines += `${JSON.stringify(line)}\n`;
  writeFileSync(exported, lines);
  const backtest = (edit: string) => stack.cli(["backtest", stack.scriptFile(edit), exported], { env });
  expect(await backtest(good.replace("/sync", "/v2"))).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("3 differences"),
  });
  expect(await backtest(good.replace("/orders", "/v2"))).toMatchObject({
    code: 3,
    stdout: expect.stringContaining("cannot be judged"),
  });
  expect(existsSync(env.PERDURE_HOME)).toBe(false);
});
