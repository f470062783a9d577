import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { runs, says, type ScriptedReply, type ScriptedRequest } from "../../client/testing/index.ts";
import { identify } from "../../core/host/processes/identity.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();

/** Each agent runs the script that its task names, then says what came of it. */
const byTask =
  (scripts: Record<string, string>) =>
  (request: ScriptedRequest): ScriptedReply =>
    request.lastResult === undefined ? runs(scripts[request.prompt.split("\n")[0]]) : says(request.lastResult);

test("subagents run in parallel as child workflows, give typed results, and roll their usage up", async () => {
  const meet = (me: string, other: string) =>
    `await shell({ command: "touch ${me}; until [ -e ${other} ]; do sleep 0.02; done" });`;
  const script = byTask({
    root: 'return await Promise.all([subagent({ prompt: "a" }), subagent({ prompt: "b", schema: { type: "object", properties: { n: { type: "number" } }, required: ["n"] } })])',
    a: `${meet("a", "b")} return "from a"`,
    b: `${meet("b", "a")} return { n: "two" }`,
  });
  const { model, client } = await stack.model((request) =>
    request.prompt.startsWith("That is not JSON") ? says('```json\n{"n": 2}\n```') : script(request),
  );
  const { sessionId, text, usage } = await client.run("root", { workspace: tempFolder(), yes: true });
  expect(JSON.parse(text)).toEqual(["from a", { n: 2 }]);
  expect(usage.steps).toBe(7);
  expect(model.requests).toHaveLength(7);
  const history = await (await client.backend.temporal()).workflow.getHandle(sessionId).fetchHistory();
  expect(history.events!.filter((event) => event.childWorkflowExecutionStartedEventAttributes)).toHaveLength(2);
  expect((await client.list()).map((session) => session.sessionId)).toEqual([sessionId]);
});

test("a subagent can only have a tighter policy, and nests only so deep", async () => {
  const workspace = tempFolder();
  const { client } = await stack.model(
    byTask({
      root: 'return await subagent({ prompt: "child", read_only: true })',
      child: 'return await subagent({ prompt: "grandchild", read_only: false })',
      grandchild:
        'return (await settle([mkdir({ path: "d" }), subagent({ prompt: "deeper" })])).map((each) => each.ok || each.error.message)',
    }),
  );
  const { text } = await client.run("root", { workspace, yes: true });
  const [returned, refusals] = text.split("\n\n");
  expect(refusals).toMatch(/^1 call of this script was refused[^]*mkdir/);
  expect(JSON.parse(returned)).toEqual([
    expect.stringContaining("denied by policy"),
    expect.stringContaining("may nest 2 deep"),
  ]);
  expect(existsSync(join(workspace, "d"))).toBe(false);
});

test("a subagent's approval shows on its parent, and cancelling the parent stops it", async () => {
  const workspace = tempFolder();
  const { client } = await stack.model(
    byTask({
      root: 'await subagent({ prompt: "child" })',
      child: 'await shell({ command: "echo $$ > pid; sleep 300" })',
    }),
  );
  const { sessionId, state, pending } = await client.run("root", { workspace });
  expect([state, pending[0].tool]).toEqual(["waiting", "shell"]);
  await client.approve(sessionId);
  const pid = Number(await until(() => linesOf(join(workspace, "pid"))[0]));
  expect((await client.cancel(sessionId)).usage.steps).toBe(2);
  await until(async () => (await client.show(pending[0].sessionId)).state === "cancelled");
  expect(identify(pid)).toBeUndefined();
});

test("a limit that a subagent reaches pauses the whole turn, and a higher one lets both go on", async () => {
  const { model, client } = await stack.model(
    byTask({ root: 'return await subagent({ prompt: "child" })', child: 'return "deep"' }),
  );
  const paused = await client.run("root", { workspace: tempFolder(), settings: { max_steps: 2 } });
  expect(paused).toMatchObject({ state: "paused", reason: expect.stringContaining("2 steps") });
  expect(model.requests).toHaveLength(2);
  const resumed = await client.resume(paused.sessionId, undefined, { settings: { max_steps: 10 } });
  expect(await resumed.result()).toMatchObject({ state: "completed", text: "deep", usage: { steps: 4 } });
});

test("a pause reaches a subagent's script, and a new prompt then ends the subagent", async () => {
  const workspace = tempFolder();
  const child = 'for (;;) await shell({ command: "echo x >> ledger" })';
  const { client } = await stack.model(byTask({ root: 'await subagent({ prompt: "child" })', child }));
  const { sessionId } = await client.start("root", { workspace, yes: true });
  await until(() => existsSync(join(workspace, "ledger")));
  const { subagent } = (await stack.events(sessionId)).find((event) => event.subagent);
  await client.pause(sessionId);
  await until(async () => (await client.show(subagent)).state === "paused");
  expect((await (await client.send(sessionId, "Never mind")).result()).text).toContain(
    `subagent ${subagent} (Interrupted)`,
  );
  await until(async () => (await client.show(subagent)).state === "cancelled");
});

test("a cancel that races the start of subagents ends the turn, and them", async () => {
  const root = 'await Promise.all([1, 2, 3, 4, 5, 6].map(() => subagent({ prompt: "child" })))';
  const { client } = await stack.model(byTask({ root, child: "await sleep(86_400_000)" }));
  const turn = await client.start("root", { workspace: tempFolder() });
  for await (const event of turn) if (event.type === "tool_call" && event.subagent) break;
  expect((await client.cancel(turn.sessionId)).state).toBe("cancelled");
  const states = async () =>
    (await client.backend.store.sessions.subagentsOf(turn.sessionId)).map(({ checkpoint }) => checkpoint.state);
  await until(async () => (await states()).join() === Array(6).fill("cancelled").join());
});

test("subagents that were still queued when their script was cancelled read as cancelled", async () => {
  const root = 'await Promise.all(Array.from({ length: 18 }, () => subagent({ prompt: "child" })))';
  const { client } = await stack.model(byTask({ root, child: "await sleep(86_400_000)" }));
  const turn = await client.start("root", { workspace: tempFolder() });
  for await (const event of turn) if (event.type === "tool_call" && event.subagent) break;
  await client.cancel(turn.sessionId);
  const queued = (await stack.events(turn.sessionId)).filter((event) => event.subagent).slice(16);
  const shown = await Promise.all(queued.map(({ subagent }) => client.show(subagent)));
  expect(shown.map(({ state }) => state)).toEqual(["cancelled", "cancelled"]);
});
