import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test } from "@jest/globals";
import { runs, says } from "../../client/testing/index.ts";
import { PACKAGE_ROOT, sessionFolder } from "../../core/host/paths.ts";
import { identify } from "../../core/host/processes/identity.ts";
import { listProcesses, stopProcesses } from "../../core/host/processes/index.ts";
import { tryOsSandbox } from "../../core/host/processes/os-sandbox.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();
const hasSandbox = "path" in (await tryOsSandbox(process.env));

const sessions: string[] = [];
afterEach(() => Promise.all(sessions.splice(0).map((id) => stopProcesses(sessionFolder(stack.home, id)))));

const processesOf = (id: string) => listProcesses(sessionFolder(stack.home, id));
const pidIn = async (path: string) => Number(await until(() => linesOf(path)[0]));

async function runScript(id: string, source: string, flags: string[], cwd = tempFolder(), env = {}) {
  sessions.push(id);
  const result = await stack.cli(["run-script", stack.scriptFile(source), "--id", id, "--json", ...flags], {
    cwd,
    env,
  });
  return { ...result, cwd };
}

test("a manifest tool runs with its value whole, and a broken manifest is named", async () => {
  const cwd = tempFolder({
    "it's; here": "a\nb\n",
    "tools.yaml": `{ name: count_lines, description: Count lines, parameters: { path: { type: string, required: true } },
      implementation: { type: shell, command_template: 'wc -l < "{path}"' } }`,
    "broken.yaml": "name: nothing_else",
    "good.json": '{ "manifests": ["tools.yaml"] }',
    "bad.json": '{ "manifests": ["broken.yaml"] }',
  });
  const source = `return Number((await count_lines({ path: "it's; here" })).stdout);`;
  expect((await runScript("manifest", source, ["--yes", "--config", "good.json"], cwd)).json).toMatchObject({
    value: 2,
  });
  const { stdout, stderr } = await stack.cli(["tools", "--config", "bad.json"], { cwd });
  expect(stdout + stderr).toContain("broken.yaml: description: missing");
});

(hasSandbox ? test : test.skip)("a sandboxed command needs no approval, and an unconfined one does", async () => {
  const source = `return (await shell({ command: "echo made > file; cat file .env; find $PERDURE_HOME -type f" })).stdout;`;
  const confined = await runScript("confined", source, ["--sandbox"], tempFolder({ ".env": "secret" }));
  expect(confined.json).toMatchObject({ state: "completed", value: "made\n" });
  expect(await runScript("unconfined", source, [])).toMatchObject({ code: 3, json: { pending: [{ tool: "shell" }] } });
});

test("--sandbox is refused where there is none", async () => {
  const source = `await shell({ command: "echo ran > ledger" });`;
  const { code, stdout, stderr, cwd } = await runScript("refused", source, ["--sandbox", "--yes"], tempFolder(), {
    PATH: tempFolder(),
  });
  expect(stdout + stderr).toContain("OS sandbox is unavailable");
  expect(code).toBe(2);
  expect(linesOf(join(cwd, "ledger"))).toEqual([]);
});

test("a cancel ends the foreground command and spares a background one", async () => {
  const source = `await shell({ command: "sleep 100", background: true });
    await shell({ command: "trap '' TERM; sleep 100 & echo $! > child; wait" });`;
  const { cwd } = await runScript("cancelled", source, ["--yes", "--detach"]);
  const child = await pidIn(join(cwd, "child"));
  await stack.cli(["cancel", "cancelled"]);
  await until(() => !identify(child), "the command to end", 20_000);
  await until(async () => (await processesOf("cancelled")).length === 1);
  expect(await processesOf("cancelled")).toMatchObject([{ command: "sleep 100", status: "running" }]);
});

test("the model is told what still runs, and how to wait for it", async () => {
  const { model, client } = await stack.model([runs(`await shell({ command: "sleep 100 &" });`), says("Started")]);
  const { sessionId } = await client.run("Start it", { yes: true, workspace: tempFolder() });
  sessions.push(sessionId);
  const [running] = await processesOf(sessionId);
  const told = JSON.stringify(model.requests[1]!.parts);
  expect(told).toContain(`Still running as ${running!.id}: sleep 100 &`);
  expect(told).toContain("Wait with process.wait(");
});

const impatient = { settings: { foreground_seconds: 0.05 } };
const UNTIL_GO = "until [ -e go ]; do sleep 0.05; done; echo done";

test.each([
  [
    "typescript",
    `const slow = await shell({ command: "${UNTIL_GO}" }).catch((error) => error);
    await write_file({ path: "go", content: "" });
    return [slow.name, (await process.wait({ process_id: slow.code, timeout: 60 })).stdout];`,
  ],
  [
    "python",
    [
      "result = None",
      "try:",
      `    await shell(command="${UNTIL_GO}")`,
      "except (ToolError, OutcomeUnknown):",
      "    pass",
      "except StillRunning as e:",
      '    await write_file(path="go", content="")',
      '    result = [e.name, (await process.wait(process_id=e.code, timeout=60))["stdout"]]',
      "result",
    ].join("\n"),
  ],
] as const)("a %s script catches StillRunning, and waits for the command", async (language, source) => {
  expect(await stack.script(source, { language, ...impatient })).toMatchObject({ value: ["StillRunning", "done\n"] });
});

test("the model is told of cut output that its script did not look at", async () => {
  const script = `return (await shell({ command: "seq 1000000" })).stdout.split("\\n").length;`;
  const { model, client } = await stack.model([runs(script), says("Counted")]);
  await client.run("Count", { yes: true, workspace: tempFolder() });
  expect(model.requests[1]!.lastResult).toContain("its middle was left out");
});

test("a script gets OutcomeUnknown when its command's supervisor is killed, and goes on", async () => {
  const source = `const command = "echo $PPID >> ledger; until [ -e go ]; do sleep 0.05; done";
    const error = await shell({ command }).catch((thrown) => thrown);
    return [error.name, (await shell({ command: "wc -l < ledger" })).stdout.trim()];`;
  const workspace = tempFolder();
  const turn = stack.script(source, { workspace });
  process.kill(await pidIn(join(workspace, "ledger")), "SIGKILL");
  writeFileSync(join(workspace, "go"), "");
  expect(await turn).toMatchObject({ state: "completed", value: ["OutcomeUnknown", "1"] });
});

test("the example's web server is reachable and stoppable after a worker kill, and after down and up", async () => {
  sessions.push("web");
  await stack.cli(["run-script", join(PACKAGE_ROOT, "examples/web-server.ts"), "--id", "web", "--yes", "--detach"]);
  const url = await until(async () => (await processesOf("web"))[0]?.urls[0]);
  const visit = async (path: string) => (await fetch(url + path, { headers: { connection: "close" } })).text();
  expect((await stack.cli(["show", "web"])).stdout).toContain(url);

  await stack.kill("worker");
  expect(await visit("after-kill")).toContain("Hello");
  expect((await stack.cli(["down"])).code).toBe(0);
  expect(await visit("while-down")).toContain("Hello");
  expect((await stack.cli(["up"])).code).toBe(0);

  await visit("stop");
  const { json } = await stack.cli(["attach", "web", "--json"]);
  expect(json.value).toEqual({ visits: ["/after-kill", "/while-down", "/stop"], status: "stopped" });
  await expect(visit("")).rejects.toThrow("fetch failed");
});
