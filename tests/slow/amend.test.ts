import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { calls, runs, says } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";
import { listen } from "../support/mcp/servers.ts";

const stack = useStack();

const append = (line: string) => `await write_file({ path: "log", content: ${line} + "\\n", append: true });`;
const job = (bug: number) =>
  `for (const n of [1, 2, 3, 4]) { if (n === ${bug}) throw new Error("bug"); ${append("n")} }`;

test("of subagents in parallel the amend runs only the one that failed, which inherits its ledger", async () => {
  const root = 'return Promise.all(Array.from({ length: 100 }, (_, n) => subagent({ prompt: "task " + n })));';
  const { model, client } = await stack.model(({ prompt, lastResult }) => {
    const [, task] = /^task (\d+)/.exec(prompt) ?? [];
    if (task === undefined && lastResult === undefined) return runs(root);
    if (task === undefined) return lastResult!.includes("@amend") ? runs(`// @amend\n${root}`) : says(lastResult!);
    if (task !== "3") return says("fine");
    if (prompt.includes("An earlier attempt") && lastResult) return says(lastResult.split(":")[0]);
    // The first attempt makes its append, and then the same call until it fails as a loop.
    return runs(lastResult === undefined ? append('"three"') : "return 1");
  });
  const workspace = tempFolder();
  const { text } = await client.run("root", { workspace, yes: true, settings: { max_steps: 200 } });
  expect(text).toContain('["fine","fine","fine","WouldRepeat","fine"');
  expect(text).toContain("reused 99 finished calls");
  expect(model.requests.filter(({ prompt, lastResult }) => prompt.startsWith("task") && !lastResult)).toHaveLength(101);
  expect(linesOf(join(workspace, "log"))).toEqual(["three"]);
});

test("a direct call that would repeat work is stopped once, also after a compaction", async () => {
  const direct = calls("write_file", { path: "log", content: "1\n", append: true });
  const { client, model } = await stack.model([
    runs(job(2)),
    says("It failed"),
    says("A summary"),
    direct,
    direct,
    says("Done"),
  ]);
  const workspace = tempFolder();
  const { sessionId } = await client.run("Go", { workspace, yes: true, settings: { direct_tools: ["write_file"] } });
  await (await client.compact(sessionId)).result();
  await (await client.send(sessionId, "Again", { yes: true })).result();
  expect(model.requests[4].lastResult).toMatch(/^WouldRepeat[^]*make this exact call again/);
  expect(linesOf(join(workspace, "log"))).toEqual(["1", "1"]);
});

test("a person is told of the uncertain calls of a model's turn, once each, until they are resolved", async () => {
  const { origin } = await listen((_, response) => response.writeHead(504).end());
  const pay = `await web_fetch({ url: "${origin}/pay", method: "POST" });`;
  const { client } = await stack.model([runs(`${pay} throw new Error("bug");`), runs(`// @amend\n${pay}`), says("Hm")]);
  const settings = { policy: { allow: [`web_fetch(${new URL(origin).host})`] } };
  const { sessionId, account } = await client.run("Pay", { workspace: tempFolder(), settings, yes: true });
  expect(account).toMatchObject({ uncertain: [{ tool: "web_fetch" }], uncertainCount: 1 });

  const { stdout } = await stack.cli(["show", sessionId]);
  expect(stdout).toContain(`perdure resolve ${sessionId} ${account!.uncertain[0].id} --retry`);
  expect(stdout).not.toContain("perdure amend");
  expect((await stack.cli(["resolve", sessionId, "--retry"])).code).toBe(0);
  expect((await stack.cli(["show", sessionId])).stdout).not.toContain("perdure resolve");
});

test("the ledger follows a fork, an export and an import, and a rewind drops what it undid", async () => {
  const { client } = stack;
  const workspace = tempFolder();
  const { sessionId } = await stack.script('return "first"', { workspace });
  const failed = await stack.script(job(3), { sessionId });
  expect(failed.account).toMatchObject({ done: [expect.stringContaining("write_file × 2")], uncertainCount: 0 });
  const file = join(tempFolder(), "session.jsonl");
  let lines = "";
  for await (const line of client.export(sessionId)) lines += `${JSON.stringify(line)}\n`;
  writeFileSync(file, lines);

  const fork = await client.fork(sessionId);
  const imported = await client.import(file, { id: `${sessionId}-copy`, workspace: tempFolder() });
  for (const copy of [fork, imported])
    expect(await client.amend(copy.sessionId, job(0), { dryRun: true })).toMatchObject({
      reused: { length: 2 },
      new: { length: 2 },
    });

  await client.rewind(sessionId);
  await stack.script(job(3), { sessionId });
  const amended = await (await client.amend(sessionId, job(0), { yes: true })).result();
  expect([amended.reused, linesOf(join(workspace, "log"))]).toEqual([2, ["1", "2", "3", "4"]]);
});

test("a subagent's plan shows on its caller, and its grants outlive the worker", async () => {
  const { client } = await stack.model(({ prompt, lastResult }) =>
    lastResult === undefined ? runs(prompt === "root" ? 'await subagent({ prompt: "child" })' : job(0)) : says("Done"),
  );
  const workspace = tempFolder();
  const turn = await client.start("root", { workspace });
  await turn.result();
  const plan = await client.plan(turn.sessionId);
  expect((await client.result(turn.sessionId)).pending).toMatchObject([
    { plan: { id: plan.id, counts: [{ count: 4 }] } },
  ]);
  await client.approve(turn.sessionId, { plan: plan.id });
  await stack.kill("worker");
  expect((await turn.result()).state).toBe("completed");
  expect(linesOf(join(workspace, "log"))).toEqual(["1", "2", "3", "4"]);
});
