import { execSync, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { connect, type Perdure } from "../support/client.ts";
import { ensureStack, stopStack } from "../../client/stack/index.ts";
import { runs, says, thinks } from "../../client/testing/index.ts";
import { chainOf, readExportFile } from "../../client/history/export-format.ts";
import { Repository } from "../../core/host/history/repository.ts";
import { tempFolder, until } from "../support/basics.ts";
import { cleanEnv, linesOf, useOwnStack } from "../support/harness.ts";

const stack = useOwnStack();

const READ_BOTH = `return [await load("n"), await sql({ query: "SELECT x FROM t" })]`;
const filesIn = (folder: string) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), "utf8")]));
const valueOf = async (sessionId: string, source: string) => {
  const { value, error } = await stack.script(source, { sessionId });
  return error ?? value;
};

async function exportToFile(client: Perdure, sessionId: string) {
  let text = "";
  for await (const line of client.export(sessionId)) text += `${JSON.stringify(line)}\n`;
  return join(tempFolder({ "s.jsonl": text }), "s.jsonl");
}

test("a fork has the past, the stored values and a copy of the database, and outlives its parent", async () => {
  const { model, client } = await stack.model([
    runs(`await store("n", 1); await sql({ query: "CREATE TABLE t AS SELECT 7 AS x" })`),
    thinks("hm", says("first answer")),
    runs(`await store("n", 2)`),
    says("second answer"),
    says("from the fork"),
  ]);
  const { sessionId } = await client.run("first prompt", { workspace: tempFolder(), yes: true });
  await client.run("second prompt", { sessionId });
  const fork = (await stack.cli(["fork", sessionId, "--turn", "1", "--json"])).json;
  expect(fork).toEqual({ sessionId: expect.any(String) });
  await valueOf(sessionId, `await sql({ query: "DELETE FROM t" })`);
  await client.delete(sessionId);

  expect((await client.run("third prompt", fork)).text).toBe("from the fork");
  expect(JSON.stringify(model.requests.at(-1))).toContain("first answer");
  expect(JSON.stringify(model.requests.at(-1))).not.toContain("second prompt");
  expect(await valueOf(fork.sessionId, READ_BOTH)).toEqual([1, [{ x: 7 }]]);
  expect((await stack.events(fork.sessionId))[0].text).toContain(`Forked from ${sessionId} after turn 1`);
});

test("rewind takes back messages, values and a command's files, only when told to, and can be undone", async () => {
  const workspace = tempFolder({ "a.txt": "a", "b.txt": "b", ".gitignore": "*.log" });
  const { model, client } = await stack.model([
    runs(`await store("n", 1)`),
    says("kept answer"),
    runs(`await store("n", 2); await shell({ command: "echo x > a.txt; rm b.txt; echo c > c.txt; echo l > x.log" })`),
    says("dropped answer"),
    says("afterwards"),
  ]);
  const { sessionId } = await client.run("kept prompt", { workspace, yes: true });
  expect(new Repository(stack.home, workspace).exists).toBe(false);
  await client.run("dropped prompt", { sessionId, yes: true });
  writeFileSync(join(workspace, "mine.txt"), "a person's");
  const changed = filesIn(workspace);

  const unasked = await stack.cli(["rewind", sessionId, "--turns", "1"]);
  expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining("--yes") });
  expect(unasked.stdout).toMatch(/restore +a.txt\n +create +b.txt\n +delete +c.txt\nIt cannot .*\n +x.log \(ignored\)/);
  expect(filesIn(workspace)).toEqual(changed);

  expect((await stack.cli(["rewind", sessionId, "--yes", "--json"])).json).toMatchObject({ applied: true, toTurn: 1 });
  const { "c.txt": _, ...others } = changed;
  expect(filesIn(workspace)).toEqual({ ...others, "a.txt": "a", "b.txt": "b" });
  await client.rewind(sessionId, { undo: true });
  expect(filesIn(workspace)).toEqual(changed);
  expect(await client.show(sessionId)).toMatchObject({ turns: 2, text: "dropped answer" });

  const { step } = await client.rewind(sessionId, { dryRun: true });
  await client.rewind(sessionId, { step });
  await expect(client.rewind(sessionId, { step })).rejects.toThrow("changed meanwhile");
  await client.run("next prompt", { sessionId });
  expect(JSON.stringify(model.requests.at(-1))).toContain("kept answer");
  expect(JSON.stringify(model.requests.at(-1))).not.toContain("dropped");
  expect(await valueOf(sessionId, `return load("n")`)).toBe(1);
  await expect(client.rewind(sessionId, { undo: 9 })).rejects.toThrow("no rewind 9 to undo");
  await expect(client.rewind(sessionId, { turns: 9 })).rejects.toThrow("from 1 to 3");
});

test("each rewind can be undone, also after another rewind and after later turns", async () => {
  const workspace = tempFolder({ a: "0" });
  const write = (path: string, content: string) => `await write_file(${JSON.stringify({ path, content })})`;
  const { sessionId } = await stack.script(write("a", "1"), { workspace });
  await valueOf(sessionId, write("b", "2"));
  const rewind = (options = {}) => stack.client.rewind(sessionId, options);
  expect([(await rewind()).number, (await rewind()).number]).toEqual([1, 2]);
  expect(filesIn(workspace)).toEqual({ a: "0" });
  expect([(await rewind({ undo: true })).toTurn, (await rewind({ undo: true })).toTurn]).toEqual([1, 2]);
  await expect(rewind({ undo: true })).rejects.toThrow("no rewind to undo");

  writeFileSync(join(workspace, "b"), "a person's");
  const { stdout } = await stack.cli(["rewind", sessionId, "--turns", "2", "--force", "--yes"]);
  await valueOf(sessionId, write("a", "later"));
  const command = /perdure (rewind .*)/.exec(stdout)![1]!.split(" ");
  const undone = (await stack.cli([...command, "--yes", "--json"])).json;
  expect(undone).toMatchObject({ fromTurn: 1, toTurn: 1, kept: [expect.stringContaining("the conversation")] });
  expect(filesIn(workspace)).toEqual({ a: "1", b: "a person's" });
  await rewind({ undo: undone.number });
  expect(filesIn(workspace)).toEqual({ a: "later" });
});

test("what others wrote while a turn waited for an approval stays, and the plan says that a commit does", async () => {
  const workspace = tempFolder({ a: "old", b: "old", both: "old" });
  execSync("git init -q", { cwd: workspace });
  const commit = "git -c user.name=n -c user.email=n@localhost commit -q --allow-empty -m m";
  const source = `for (const path of ["a", "both"]) await write_file({ path, content: "turn" });
    await shell({ command: "echo turn > c; ${commit}" })`;
  const turn = await stack.client.startScript(source, { workspace, settings: { policy: { allow: ["write_file"] } } });
  const { sessionId } = turn;
  await until(async () => (await stack.client.show(sessionId)).state === "waiting");
  for (const path of ["b", "both"]) writeFileSync(join(workspace, path), "person");
  await stack.script(`await write_file({ path: "other", content: "session" })`, { workspace });
  await stack.client.approve(sessionId);
  await until(async () => (await stack.client.show(sessionId)).state === "completed");

  const { kept } = await stack.client.rewind(sessionId);
  rmSync(join(workspace, ".git"), { recursive: true });
  expect(filesIn(workspace)).toEqual({ a: "old", b: "person", both: "person", other: "session" });
  expect(kept).toEqual([
    expect.stringMatching(/^the git commit \w{12}/),
    ...["b", "both", "other"].map((path) => `${path} (changed while none of the session's calls ran)`),
  ]);
});

test("a subagent's files and remote calls are its root's, and a fork can rewind after its parent is gone", async () => {
  const workspace = tempFolder();
  const server = createServer((_, response) => response.writeHead(200, { connection: "close" }).end());
  await new Promise<void>((resolve) => server.unref().listen(0, "127.0.0.1", resolve));
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/orders`;
  const { model, client } = await stack.model([
    runs(`await subagent({ prompt: "write" })`),
    runs(`await write_file({ path: "sub.txt", content: "x" }); await fetch("${url}", { method: "POST" })`),
    says("written"),
    says("done"),
  ]);
  const { sessionId } = await client.run("delegate", { workspace, yes: true });
  server.close();
  expect([model.requests.length, filesIn(workspace)]).toEqual([4, { "sub.txt": "x" }]);
  const fork = await client.fork(sessionId);
  await client.delete(sessionId);
  expect(await client.backend.store.sessions.subagentsOf(sessionId)).toEqual([]);
  const repository = new Repository(stack.home, workspace);
  await repository.git(["prune", "--expire=now"]);

  expect(await client.rewind(fork.sessionId)).toMatchObject({
    toTurn: 0,
    kept: [expect.stringMatching(/orders.*remote call in turn 1/)],
  });
  expect(filesIn(workspace)).toEqual({});
  await client.delete(fork.sessionId);
  expect(existsSync(repository.folder)).toBe(false);
});

test("where no snapshot can be taken, the turn runs and says that rewind is off", async () => {
  const workspace = tempFolder();
  mkdirSync(join(stack.home, "snapshots"), { recursive: true });
  writeFileSync(new Repository(stack.home, workspace).folder, "not a folder");
  const { sessionId } = await stack.script(`await write_file({ path: "a", content: "a" })`, { workspace });
  const notices = (await stack.events(sessionId)).filter((event) => event.type === "notice");
  expect(notices).toMatchObject([{ text: expect.stringContaining("Rewind is off") }]);
  expect((await stack.client.rewind(sessionId)).kept).toEqual([expect.stringContaining("file changes of turn 1")]);
  expect(filesIn(workspace)).toEqual({ a: "a" });
});

test("with snapshots switched off none is taken, and a rewind says so", async () => {
  const options = { workspace: tempFolder(), settings: { snapshots: false } };
  const { sessionId } = await stack.script(`await write_file({ path: "a", content: "a" })`, options);
  expect(new Repository(stack.home, options.workspace).exists).toBe(false);
  expect((await stack.client.rewind(sessionId)).kept).toEqual([expect.stringContaining("`snapshots` was off")]);
});

test("a rewind is finished after the worker is killed in the middle of it", async () => {
  const workspace = tempFolder();
  const command = "i=0; while [ $i -lt 1500 ]; do echo > f$i; i=$((i+1)); done";
  const { sessionId } = await stack.script(`await store("n", 1)`, { workspace });
  await valueOf(sessionId, `await shell({ command: ${JSON.stringify(command)} })`);
  const { workerPid } = await stack.status();
  const rewinding = stack.client.rewind(sessionId);
  const { sessions } = stack.client.backend.store;
  while ((await sessions.get(sessionId))?.checkpoint.turn.number === 2) await new Promise(setImmediate);
  process.kill(workerPid!, "SIGKILL");

  expect((await rewinding).files).toHaveLength(1500);
  expect(readdirSync(workspace)).toEqual([]);
  expect((await stack.client.show(sessionId)).turns).toBe(1);
});

test("a running session can be exported but not rewound, and deleting it stops its commands and its workflow", async () => {
  const workspace = tempFolder();
  const source = `await shell({ command: "echo $$ > pid; exec sleep 600" })`;
  const { sessionId } = await stack.client.startScript(source, { workspace, yes: true });
  const pid = Number(await until(() => linesOf(join(workspace, "pid"))[0]));
  await expect(stack.client.rewind(sessionId)).rejects.toThrow("in the middle of a turn");
  expect((await stack.client.gc()).deletedSessions).toEqual([]);
  const { warnings } = await stack.client.import(await exportToFile(stack.client, sessionId), { id: "midway" });
  expect(warnings).toEqual([expect.stringContaining("Turn 1 had not ended")]);
  expect(await valueOf("midway", "return 1")).toBe(1);

  expect((await stack.cli(["delete", sessionId, "--json"])).json).toEqual({ sessionId });
  expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  expect(existsSync(join(stack.home, "sessions", sessionId))).toBe(false);
  await expect(stack.client.show(sessionId)).rejects.toThrow("no session");
  await expect(stack.temporal("workflow", "describe", "-w", sessionId)).rejects.toThrow("not found");
});

test("a session goes through another home and back, and carries on where it was", async () => {
  const { model, client } = await stack.model([
    runs(
      `await store("n", [1]); await sql({ query: "CREATE TABLE t AS SELECT 7 AS x" }); await subagent({ prompt: "help" })`,
    ),
    says("helped"),
    thinks("signed", says("the answer")),
    says("carried on"),
  ]);
  const { sessionId } = await client.run("the question", { workspace: tempFolder(), yes: true });
  const first = join(tempFolder({ "s.jsonl": (await stack.cli(["export", sessionId])).stdout }), "s.jsonl");
  const messages = linesOf(first)
    .map((line) => JSON.parse(line))
    .filter((line) => line.type === "message");
  expect(messages.at(-1).value.content.at(-1).text).toBe("the answer");

  await using other = await connect({ env: cleanEnv({ PERDURE_HOME: tempFolder() }) });
  expect(await other.import(first)).toMatchObject({ sessionId, warnings: [] });
  expect(await other.show(sessionId)).toMatchObject({ state: "completed", text: "the answer", turns: 1 });
  const second = await exportToFile(other, sessionId);
  const file = readExportFile(second);
  expect(file.session.events).toEqual(await stack.events(sessionId));
  const [journal] = file.session.events.flatMap((event) => (event.type === "tool_result" && event.journal) || []);
  expect(chainOf(file, journal)[0]?.body).toContain("CREATE TABLE");

  const workspace = tempFolder();
  expect((await stack.cli(["import", second, "--id", "copy", "--workspace", workspace])).stdout).toBe("copy\n");
  expect((await client.run("go on", { sessionId: "copy" })).text).toBe("carried on");
  expect(JSON.stringify(model.requests.at(-1))).toMatch(new RegExp(`the answer.*now ${workspace}.*go on`));
  expect(await valueOf("copy", READ_BOTH)).toEqual([[1], [{ x: 7 }]]);
  const { subagent } = (await stack.events("copy")).find((event) => event.subagent);
  expect(await client.show(subagent)).toMatchObject({ sessionId: expect.stringMatching(/^copy/), text: "helped" });
  expect((await client.rewind("copy", { turns: 3 })).kept).toEqual([
    expect.stringContaining("was not imported"),
    expect.stringContaining("SQL database"),
  ]);
});

/** In another process, since closing a file here would drop this one's locks on the store. */
const filesWith = (text: string) =>
  spawnSync("grep", ["-rlF", text, "."], { cwd: stack.home, encoding: "utf8" }).stdout.split("\n").filter(Boolean);
const workflowIds = async (): Promise<string[]> =>
  JSON.parse(await stack.temporal("workflow", "list", "-o", "json")).map((run: any) => run.execution.workflowId);

test("delete leaves no byte of a session's text in the home, and no workflow of its subagents or webhooks", async () => {
  let reports = 0;
  const receiver = createServer(
    (_, response) => void (reports++, response.writeHead(200, { connection: "close" }).end()),
  );
  await new Promise<void>((resolve) => receiver.unref().listen(0, "127.0.0.1", resolve));
  const settings = { webhook: { url: `http://127.0.0.1:${(receiver.address() as AddressInfo).port}` } };
  const { client } = await stack.model([
    runs(`await write_file({ path: "a", content: "marmalade" }); await subagent({ prompt: "marmalade" })`),
    says("marmalade from the subagent"),
    says("marmalade at last"),
  ]);
  const { sessionId } = await client.run("marmalade", { workspace: tempFolder(), yes: true, settings });
  await until(() => reports);
  const webhook = await until(async () => (await workflowIds()).find((id) => id.startsWith("webhook-")));
  expect(filesWith("marmalade").join()).toMatch(/temporal\.db.*store\.db|store\.db.*temporal\.db/);

  expect(await client.delete(sessionId)).toEqual({ sessionId });
  expect(filesWith("marmalade")).toEqual([]);
  expect((await workflowIds()).filter((id) => id.startsWith(sessionId) || id === webhook)).toEqual([]);
  const next = await stack.script("return 1");
  await until(async () => (await workflowIds()).includes(next.sessionId));
});

test("the history of a session that was deleted while the stack was down goes when it starts", async () => {
  const { sessionId } = await stack.script(`return "quince jelly"`);
  await stopStack(stack.env);
  expect((await stack.client.delete(sessionId)).warning).toContain("Temporal keeps the history");
  expect(filesWith("quince jelly").join()).toMatch(/^(\.\/stack\/temporal\.db[^,]*,?)+$/);
  await ensureStack(stack.env);
  await until(() => readdirSync(join(stack.home, "histories-to-delete")).length === 0);
  expect(filesWith("quince jelly")).toEqual([]);
});

test("gc also deletes the history of the schedule's firing, which holds the session's last answer", async () => {
  const workspace = tempFolder();
  const { schedule } = await stack.client.addSchedule(
    { source: `return "damson" + " jam"` },
    { workspace, every: "1s" },
  );
  await until(async () =>
    (await stack.client.list({ workspace })).some(({ state, turns }) => turns && state === "completed"),
  );
  await stack.client.removeSchedule(schedule.scheduleId);
  await until(async () => !/Running.*schedule:/.test(await stack.temporal("workflow", "list")));
  expect(await stack.client.gc({ olderThanMs: 0 })).not.toHaveProperty("warning");
  expect(filesWith("damson jam")).toEqual([]);
  expect((await workflowIds()).filter((id) => id.includes(schedule.scheduleId))).toEqual([]);
});
