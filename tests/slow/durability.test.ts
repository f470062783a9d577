import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import { holds, runs, says } from "../../client/testing/index.ts";
import { identify } from "../../core/host/processes/identity.ts";
import { tempFolder, until } from "../support/basics.ts";
import { linesOf, useStack } from "../support/harness.ts";

const stack = useStack();

const signal = (id: string, name: string, ...more: string[]) =>
  stack.temporal("workflow", "signal", "-w", id, "--name", name, ...more);
const stateOf = async (id: string) => (await stack.client.show(id)).state;
const untilExists = (name: string) => `until [ -e ${name} ]; do sleep 0.02; done`;
const numbers = (count: number) => Array.from({ length: count }, (_, index) => String(index));

test("60 effects happen once and in order, through three kills of the worker and one of the server", async () => {
  const workspace = tempFolder();
  const ledger = () => linesOf(join(workspace, "ledger"));
  const source = `
    const seen = [Date.now(), Math.random(), await Promise.race([sleep(50).then(() => "slow"), sleep(1).then(() => "quick")])];
    await write_file({ path: "seen", content: JSON.stringify(seen) });
    for (let i = 0; i < 60; i++) await shell({ command: "echo " + i + " >> ledger; sleep 0.05" });
    return seen;`;
  const turn = await stack.client.startScript(source, { workspace, yes: true });
  for (const part of ["worker", "worker", "server", "worker"] as const) {
    const before = ledger().length;
    await until(() => ledger().length >= before + 6);
    await stack.kill(part);
  }
  const { state, value } = await turn.result();
  expect(state).toBe("completed");
  expect(ledger()).toEqual(numbers(60));
  expect(value).toEqual(JSON.parse(linesOf(join(workspace, "seen"))[0]));
  expect((await stack.events(turn.sessionId)).filter((event) => event.type === "replay").length).toBeGreaterThanOrEqual(
    3,
  );
}, 240_000);

test("a reply that a kill cut off is retracted and asked for again, and a recorded one is not", async () => {
  const cut = holds(says("This reply never ends."));
  const { model, client } = await stack.model([runs("return 1"), cut, says("Whole.")]);
  const turn = await client.start("Go", { workspace: tempFolder() });
  await until(async () => (await stack.events(turn.sessionId)).some((event) => event.channel === "text"));
  await stack.kill("worker");
  expect((await turn.result()).text).toBe("Whole.");
  expect(model.requests.map((request) => request.lastResult)).toEqual([undefined, "1", "1"]);
  const events = await stack.events(turn.sessionId);
  const kept = events.slice(events.findLastIndex((event) => event.type === "retract"));
  expect(
    kept
      .filter((event) => event.type === "delta")
      .map((event) => event.text)
      .join(""),
  ).toBe("Whole.");
});

test.each([
  ["the cancel signal", (id: string) => signal(id, "cancel")],
  ["cancelling the workflow", (id: string) => stack.temporal("workflow", "cancel", "-w", id)],
])("%s kills the command's group, keeps finished results, and the session goes on", async (_, cancel) => {
  const workspace = tempFolder();
  const { model, client } = await stack.model([
    runs(
      'await shell({ command: "echo first" });\nawait shell({ command: "sleep 300 & echo $! > pid; wait" });\nawait shell({ command: "touch never" });',
    ),
    runs("return (await previous_results()).map((call) => call.uncertain ?? call.value.stdout)"),
    says("Understood"),
  ]);
  const turn = await client.start("Go", { workspace, yes: true });
  const pid = Number(await until(() => linesOf(join(workspace, "pid"))[0]));
  await cancel(turn.sessionId);
  expect((await turn.result()).state).toBe("cancelled");
  expect(identify(pid)).toBeUndefined();

  expect((await (await client.resume(turn.sessionId, "What happened?")).result()).text).toBe("Understood");
  expect(model.requests[1].text).toMatch(
    /cancelled[^]*Uncertain.*\n- shell: sleep 300.*\[Interrupted[^]*previous_results/,
  );
  expect(model.requests[2].lastResult).toBe('["first\\n","Interrupted"]');
  expect(existsSync(join(workspace, "never"))).toBe(false);
});

test("pause lets the running call finish and starts no more; resume goes on mid-script", async () => {
  const workspace = tempFolder();
  const ledger = () => linesOf(join(workspace, "ledger"));
  const source = `for (let i = 0; i < 3; i++) await shell({ command: "touch started; ${untilExists("go")}; echo " + i + " >> ledger" });`;
  const turn = await stack.client.startScript(source, { workspace, yes: true });
  await until(() => existsSync(join(workspace, "started")));
  await signal(turn.sessionId, "pause");
  writeFileSync(join(workspace, "go"), "");
  expect((await turn.result()).state).toBe("paused");
  expect(ledger()).toEqual(["0"]);

  await signal(turn.sessionId, "resume");
  await until(async () => (await stateOf(turn.sessionId)) === "completed");
  expect(ledger()).toEqual(numbers(3));
});

test("the resume signal with a prompt closes a paused script and starts a new turn", async () => {
  const { model, client } = await stack.model([runs("await sleep(86_400_000)"), says("Changed course")]);
  const { sessionId } = await client.start("Go", { workspace: tempFolder() });
  await until(async () => (await stack.events(sessionId)).some((event) => event.name === "sleep"));
  await client.pause(sessionId);
  await signal(sessionId, "resume", "--input", '"Do something else"');
  await until(async () => (await stateOf(sessionId)) === "completed");
  expect(model.requests[1]).toMatchObject({
    prompt: "Do something else",
    lastResult: expect.stringContaining("cancelled"),
  });
});

test("a cancel right after the start keeps the prompt, and a prompt right after a cancel is not cancelled", async () => {
  const { model, client } = await stack.model((request) =>
    request.prompt === "First" ? runs("await sleep(86_400_000)") : says("Second done"),
  );
  const turn = await client.start("First", { workspace: tempFolder() });
  await client.backend.signal((await client.backend.store.sessions.get(turn.sessionId))!, "cancel");
  expect((await (await client.send(turn.sessionId, "Second")).result()).text).toBe("Second done");
  expect((await turn.result()).state).toBe("cancelled");
  expect(model.requests.at(-1)!.text).toContain("First");
});

test("a session whose workflow was terminated mid-script, or is gone, resumes from the store", async () => {
  const workspace = tempFolder();
  const script = `await shell({ command: "echo a >> ledger; ${untilExists("go")}" }); await shell({ command: "echo b >> ledger" });`;
  const { model, client } = await stack.model([runs(script), says("Done"), says("Still here")]);
  const { sessionId } = await client.start("Go", { workspace, yes: true });
  await until(() => existsSync(join(workspace, "ledger")));
  await stack.temporal("workflow", "terminate", "-w", sessionId);
  writeFileSync(join(workspace, "go"), "");
  expect((await (await client.resume(sessionId)).result()).text).toBe("Done");
  expect(linesOf(join(workspace, "ledger"))).toEqual(["a", "b"]);

  await stack.temporal("workflow", "terminate", "-w", sessionId);
  expect((await (await client.send(sessionId, "Again")).result()).text).toBe("Still here");
  expect(model.requests[2].text).toMatch(/Go[^]*Done[^]*Again/);
});

test("forty steps with 5 KB results leave a small history that reads like the conversation", async () => {
  const steps = numbers(40).map((step) =>
    runs(`return (await shell({ command: "head -c 5000 /dev/zero | tr '\\\\0' x; echo ${step}" })).stdout`),
  );
  const big = runs(
    `const { bytes } = await write_file({ path: "big", content: "y".repeat(4_200_000) }); return await read_file({ path: "big" })`,
  );
  const { model, client } = await stack.model([...steps, big, says("Done")]);
  const { sessionId, state } = await client.run("Forty steps", {
    workspace: tempFolder(),
    yes: true,
    settings: { inline: [] },
  });
  expect(state).toBe("completed");
  expect(model.requests[40].lastResult!.length).toBeGreaterThan(5000);

  const handle = (await client.backend.temporal()).workflow.getHandle(sessionId);
  const description = await handle.describe();
  expect(description.historySize).toBeLessThan(600_000);
  expect(await description.staticSummary()).toBe("Forty steps");
  const scheduled = (await handle.fetchHistory()).events!.filter((event) => event.activityTaskScheduledEventAttributes);
  const summaries = scheduled.map((event) => JSON.parse(Buffer.from(event.userMetadata!.summary!.data!).toString()));
  expect(summaries.slice(1, 4)).toEqual([
    "Model, step 1",
    "Check and start the script",
    expect.stringMatching(/^shell: head/),
  ]);
});

test("resume with a prompt also closes a script whose workflow was terminated", async () => {
  const { client } = await stack.model([runs("await sleep(86_400_000)"), says("Changed course")]);
  const turn = await client.start("Go", { workspace: tempFolder() });
  for await (const event of turn) if (event.type === "tool_call" && event.name === "sleep") break;
  await stack.temporal("workflow", "terminate", "-w", turn.sessionId);
  expect((await (await client.resume(turn.sessionId, "Instead")).result()).text).toBe("Changed course");
});
