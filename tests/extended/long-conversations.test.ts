import { describe, expect, test } from "@jest/globals";
import { runs, says, type ScriptedRequest, thinks } from "../../client/testing/index.ts";
import { tempFolder, until } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();
const isCompaction = (request: ScriptedRequest) => request.tools.length === 0;
const refusals = (requests: ScriptedRequest[]) => requests.flatMap((request) => request.refused ?? []);

describe("compaction", () => {
  test("300 turns in a small context window never send an invalid request", async () => {
    const { model, client } = await stack.model(
      (request) => {
        if (isCompaction(request)) return says("We counted.");
        const wantsScript = /^Turn \d*0\b/.test(request.prompt) && request.results.length === 0;
        return thinks("Thinking.", wantsScript ? runs('return "x".repeat(1500)') : says(`Answer to ${request.prompt}`));
      },
      { contextWindow: 6000 },
    );
    const { sessionId } = await client.run("Begin", { workspace: tempFolder(), settings: { context_window: 6000 } });
    for (let turn = 1; turn < 300; turn++) {
      const { state } = await (await client.send(sessionId, `Turn ${turn} ${"padding ".repeat(10)}`)).result();
      expect(state).toBe("completed");
    }
    expect(refusals(model.requests)).toEqual([]);
    expect(model.requests.filter(isCompaction).length).toBeGreaterThan(5);
    expect((await stack.events(sessionId)).filter((event) => event.type === "user_message")).toHaveLength(300);
  }, 300_000);

  test('"prompt is too long" compacts in the middle of a turn, carrying processes and stored keys', async () => {
    let step = 0;
    const { model, client } = await stack.model(
      (request) => {
        if (isCompaction(request)) return says("We began.");
        if (request.text.includes("We began.")) return says("Carried on");
        const first = 'await store("notes", 1); await shell({ command: "sleep 200", background: true });';
        return thinks("Hm.", runs(`${step++ === 0 ? first : ""} return "${step}".repeat(6000)`));
      },
      { contextWindow: 6000 },
    );
    const { sessionId, text } = await client.run("Go", { workspace: tempFolder(), yes: true });
    const [{ id }] = (await client.show(sessionId)).processes;
    await stack.script(`await process.stop({ process_id: "${id}" })`, { sessionId });
    expect(text).toBe("Carried on");
    expect(new Set(refusals(model.requests).map((reason) => /too long/.test(reason)))).toEqual(new Set([true]));
    expect(model.requests.at(-1)!.text).toMatch(new RegExp(`We began\\.[^]*notes[^]*${id}`));
  });

  test("`compact` does it on request, and a prompt that can never fit does not wedge the session", async () => {
    const { model, client } = await stack.model(
      (request) => says(isCompaction(request) ? "In short: hello." : "Noted"),
      { contextWindow: 6000 },
    );
    const { sessionId } = await client.run("Remember the long greeting", { workspace: tempFolder() });
    expect((await stack.cli(["compact", sessionId], { env: model.env })).code).toBe(0);
    await (await client.send(sessionId, "Next")).result();
    expect(model.requests.at(-1)!.text).toMatch(/In short: hello\.\nNext$/);
    expect(model.requests.at(-1)!.text).not.toContain("long greeting");

    await (await client.send(sessionId, "word ".repeat(20_000))).result();
    expect((await (await client.send(sessionId, "Still there?")).result()).text).toBe("Noted");
  });
});

describe("budgets", () => {
  const tokens = { inputTokens: 1000, outputTokens: 100, cacheReadTokens: 400, cacheWriteTokens: 500 };
  const prices = { "claude-opus-5-6": { input: 100, output: 1000, cache_read: 250, cache_write: 200 } };

  test.each([
    [{ max_tokens: 3000 }, { max_tokens: 10_000 }, /3,000 tokens/],
    [{ max_cost: 0.5, prices }, { max_cost: 5 }, /\$0\.5/],
  ])("%j pauses the turn, and only a higher limit lets it go on", async (settings, higher, reason) => {
    const { model, client } = await stack.model(
      [runs("return 1"), runs("return 2"), says("End")].map((reply) => ({ ...reply, tokens })),
    );
    const { sessionId, ...paused } = await client.run("Go", { workspace: tempFolder(), settings });
    expect(paused).toMatchObject({
      state: "paused",
      reason: expect.stringMatching(reason),
      usage: { steps: 2, cacheReadTokens: 800 },
    });
    expect(paused.usage.cost).toEqual("prices" in settings ? expect.closeTo(0.8) : expect.closeTo(0.01716, 5));
    expect((await (await client.resume(sessionId)).result()).state).toBe("paused");
    expect(model.requests).toHaveLength(2);
    expect((await (await client.resume(sessionId, undefined, { settings: higher })).result()).text).toBe("End");
  });

  test("a cost limit on a model with no known price is refused at the start", async () => {
    const { model } = await stack.model([]);
    const { code, stderr } = await stack.cli(["start-session", "Go", "--max-cost", "1", "--model", "claude-house"], {
      env: model.env,
    });
    expect([code, model.requests.length]).toEqual([2, 0]);
    expect(stderr).toContain("prices");
  });

  test("the time limit pauses a script in the middle", async () => {
    const turn = await stack.client.startScript('return await ask_user({ question: "Ready?" })', {
      workspace: tempFolder(),
      settings: { max_seconds: 0.3 },
    });
    await until(async () => (await stack.client.show(turn.sessionId)).state === "paused");
    await stack.client.answer(turn.sessionId, "yes");
    const resumed = await stack.client.resume(turn.sessionId, undefined, { settings: { max_seconds: 0 } });
    expect((await resumed.result()).value).toBe("yes");
  });
});

test("--continue takes the workspace's latest session, whose trace id stays while each run gets its own id", async () => {
  const { model, client } = await stack.model([says("One"), says("Two")]);
  const cwd = tempFolder();
  const { sessionId } = await client.run("First", { workspace: cwd });
  await stack.script("return 1");
  const before = await client.show(sessionId);
  const { json } = await stack.cli(["start-session", "Second", "--continue", "--json"], { cwd, env: model.env });
  expect(json).toMatchObject({ sessionId, text: "Two" });
  const after = await client.show(sessionId);
  expect([after.traceId === before.traceId, after.runId === before.runId]).toEqual([true, false]);
});
