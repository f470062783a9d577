import { readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { turnEnvironment } from "../../core/host/environment/saved.ts";
import { holds, runs, says } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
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
