import { afterAll, afterEach, describe, expect, jest, test } from "@jest/globals";
import { z } from "zod";
import { openSession } from "../../activities/engine/control/open.ts";
import { runScript } from "../../activities/engine/script/run-script.ts";
import { builtIn } from "../../activities/engine/tool.ts";
import { callModel } from "../../activities/engine/turn/model.ts";
import { outputSchemaOf, parseOutput } from "../../client/sessions/output.ts";
import { pack, scriptWork } from "../../client/sessions/submit.ts";
import { breaks, fails, runs, says, serveScriptedModel, thinks } from "../../client/testing/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { createHost, NEVER } from "../support/host.ts";

// Each test has prompts of its own, since the scripted model goes on declining what it has declined once.

let answer;
const WINDOW = 6000;
const model = await serveScriptedModel((request) => answer(request), { contextWindow: WINDOW });
const { requests } = model;
const look = builtIn({
  name: "look",
  description: "Looks.",
  input: z.object({}),
  effects: [],
  inline: true,
  recovery: "repeat",
  run: () => "a finding",
});
const host = await createHost([look], model.env);
const { services, store } = host;
afterAll(() => model.close());
afterEach(() => {
  requests.length = 0;
  jest.useRealTimers();
});

const inOrder = (...replies) => (answer = () => replies.shift());
const isSummary = (request) => request.tools.length === 0;
const declines = { ...says("No"), stop: "refusal" };
let inputs = 0;

/** A session whose workflow is this test: it retries at once, where Temporal would wait. */
async function session(settings = {}) {
  const base = { provider: "anthropic", model: "claude-opus-5-6", snapshots: false, ...settings };
  const sessionId = await host.newSession(base);

  async function run() {
    let position = await openSession(services, { sessionId });
    for (let attempt = 1; (await store.sessions.get(sessionId)).checkpoint.state === "running";) {
      const ref = { sessionId, after: position.step };
      try {
        position = await (position.next.kind === "model"
          ? callModel(services, ref, attempt, NEVER)
          : runScript(services, { ...ref, finished: [] }, NEVER));
        attempt = 1;
      } catch (error) {
        if (error.type !== "TransientFault" || attempt++ > 50) throw error;
      }
    }
    const events = [];
    for await (const event of store.events.read(sessionId)) events.push(event);
    const notices = events.filter(({ type }) => type === "notice").map(({ text }) => text);
    return { ...events.findLast(({ type }) => type === "session"), notices };
  }

  async function add(kind, changes = {}) {
    const record = recordOf(settingsSchema.parse({ ...base, ...changes }));
    await store.inputs.add(sessionId, `input ${inputs++}`, { kind, settings: record.hash }, [record]);
    return run();
  }

  const ask = (prompt) => host.addPrompt(sessionId, prompt).then(run);
  return { sessionId, run, ask, resume: (changes) => add("resume", changes), compact: () => add("compact") };
}

describe("a turn with an output schema", () => {
  const output = z.object({ total: z.number(), note: z.string().optional() });

  async function askFor(prompt: string) {
    const started = await session();
    const { input, records } = await pack({ kind: "prompt", prompt }, host.workspace, { output });
    await store.inputs.add(started.sessionId, `input ${inputs++}`, input, records);
    return { ...started, result: await started.run() };
  }

  test("tells the model the schema and what missed it, and binds no later turn", async () => {
    inOrder(says("It is 3."), says('{"total":"3"}'), says('Here:\n```json\n{"total":3,"note":"```"}\n```'), says("Hi"));
    const { result, ask } = await askFor("Add them up");
    expect(result).toMatchObject({ state: "completed", value: { total: 3, note: "```" } });
    expect(requests[0].text).toContain('"required":["total"]');
    expect(requests[2].text).toContain('"total" must be number');
    expect(await ask("Say hi")).toMatchObject({ state: "completed", text: "Hi", value: null });
  });

  test("fails when the answers keep missing it, and a resume tries again", async () => {
    answer = () => says("{}");
    const { result, resume } = await askFor("Add these up");
    expect(result).toMatchObject({ state: "failed", value: null, error: { name: "InvalidOutput" } });
    expect(requests).toHaveLength(4);
    inOrder(says('{"total":1}'));
    expect(await resume()).toMatchObject({ state: "completed", value: { total: 1 } });
  });

  test("holds a script's result to it", async () => {
    const { sessionId, run } = await session();
    const { input, records } = await pack(scriptWork("return { total: 'many' };", {}), host.workspace, { output });
    await store.inputs.add(sessionId, `input ${inputs++}`, input, records);
    expect(await run()).toMatchObject({ state: "failed", value: null, error: { name: "InvalidOutput" } });
  });

  test.each([
    [{ type: "objekt" }],
    [{ total: "number" }],
    [{ total: z.number() }],
    [z.date()],
    [{ $ref: "#/nowhere" }],
  ])("refuses the unusable schema %#", async (schema) => {
    await expect(outputSchemaOf(schema)).rejects.toThrow("The output schema is not usable");
  });

  test("applies what only zod can", async () => {
    const refined = z.object({
      day: z.string().transform((text) => new Date(text)),
      n: z.number().refine((n) => n > 1),
    });
    expect(await outputSchemaOf(refined)).toMatchObject({ properties: { day: { type: "string" } } });
    const parse = (n: number) => parseOutput(refined, { state: "completed", value: { day: "2026-01-02", n } } as any);
    expect((await parse(2)).value).toEqual({ day: new Date("2026-01-02"), n: 2 });
    expect(await parse(1)).toMatchObject({ state: "failed", value: null, error: { name: "InvalidOutput" } });
  });
});

describe("a refusal", () => {
  test("takes its prompt out of the model's view, and keeps what came before", async () => {
    const { ask } = await session();
    inOrder(thinks("Hm", says("Hello")), declines, says("Fine"));
    await ask("Greetings");
    expect(await ask("A forbidden thing")).toMatchObject({ state: "failed", error: { name: "Refusal" } });
    expect(await ask("Something else")).toMatchObject({ state: "completed", text: "Fine" });
    expect(requests.at(-1).text).toMatch(/^Greetings\nHm\nHello\n\(A request was declined[^\n]*\nSomething else$/);
  });

  test("in the middle of a turn takes its results too, and says that calls were made", async () => {
    const { ask } = await session();
    inOrder(runs('return "toxic" + " result"'), declines, says("Fine"));
    await ask("Fetch it");
    expect((await ask("Never mind")).text).toBe("Fine");
    expect(requests.at(-1).text).toMatch(
      /^\(A request was declined and removed here\. You had made 1 call.*\nNever mind$/,
    );
  });

  test("takes an earlier turn's results that the model had not yet seen", async () => {
    const { ask } = await session({ max_steps: 1 });
    inOrder(thinks("Hm", runs('return "vile" + " result"')), declines, says("Fine"));
    await ask("Fetch this");
    await ask("Go on with that");
    expect((await ask("Never mind")).text).toBe("Fine");
    expect(requests.at(-1).results).toMatchObject([{ text: expect.stringContaining("Removed") }]);
  });

  test("leaves a summary in place", async () => {
    const { ask, compact } = await session();
    inOrder(says("Hello"), says("We met."), declines, says("Fine"));
    await ask("Greetings");
    await compact();
    await ask("A wicked thing");
    await ask("Something else");
    expect(requests.at(-1).text).toContain("We met.");
  });
});

describe("faults", () => {
  test("an outage is waited out, however long", async () => {
    inOrder(...Array(30).fill(fails(529)), breaks(says("Half")), says("Back"));
    expect((await (await session()).ask("Go")).text).toBe("Back");
  });

  test("the same fault again and again pauses the turn with its cause, and counts what was billed", async () => {
    const { ask, resume } = await session();
    const tokens = { inputTokens: 1000, outputTokens: 50 };
    answer = () => breaks({ ...says("12345678"), tokens });
    const paused = await ask("Go");
    expect(requests).toHaveLength(5);
    expect(paused).toMatchObject({
      state: "paused",
      pauseCause: "model",
      reason: expect.stringContaining("request to anthropic"),
    });
    expect(paused.usage).toMatchObject({
      steps: 0,
      inputTokens: 5000,
      outputTokens: 10,
      cost: expect.closeTo(0.0202, 6),
    });
    inOrder(breaks({ ...says("12345678"), tokens }), { ...says("Whole"), tokens });
    expect(await resume()).toMatchObject({ text: "Whole", usage: { steps: 1, inputTokens: 7000, outputTokens: 62 } });
  });

  test("a frozen tool that is refused is replaced once the configuration is corrected", async () => {
    const { ask, resume } = await session({ direct_tools: ["look"] });
    answer = ({ tools }) =>
      tools.some(({ name }) => name === "look") ? fails(400, "That tool is not allowed") : says("Hi");
    expect((await ask("Go")).state).toBe("failed");
    expect((await resume({ direct_tools: [] })).text).toBe("Hi");
  });
});

describe("an abnormal end is no success", () => {
  test.each([
    [{}, "empty"],
    [thinks("Hm", says(" \n")), "empty"],
    [{ ...says("Some"), endsWith: "MALFORMED_FUNCTION_CALL" }, "MALFORMED_FUNCTION_CALL"],
  ])("%j is asked for again, and then fails", async (reply, cause) => {
    answer = () => reply;
    const { error, text } = await (await session({ provider: "openai-chat", model: "m" })).ask("Go");
    expect([error.name, text, requests.length]).toEqual(["UnusableReply", "", 3]);
    expect(error.message).toContain(cause);
  });

  test("a model that falls silent after its calls is asked for its answer", async () => {
    inOrder(runs("return 1"), {}, says("It is 1"));
    expect((await (await session()).ask("Go")).text).toBe("It is 1");
    expect(requests[2].prompt).toContain("was empty");
  });

  test("an answer that was cut off fails, keeps its text, and can be resumed", async () => {
    const { ask, resume } = await session();
    inOrder({ ...says("The first half"), stop: "truncated" }, says("and the second"));
    expect(await ask("Go")).toMatchObject({ state: "failed", error: { name: "OutputLimit" }, text: "The first half" });
    expect((await resume()).state).toBe("completed");
    expect(requests[1].prompt).toContain("cut off");
  });
});

describe("fallback_model", () => {
  const settings = { fallback_model: "gpt-6.2-sol" };
  const asked = () => requests.map((request) => request.api);

  test("takes over after three faults, for the rest of the turn", async () => {
    const { ask } = await session(settings);
    inOrder(fails(529), fails(529), fails(529), runs("return 1"), says("Stood in"), says("Back"));
    expect(await ask("Go")).toMatchObject({
      text: "Stood in",
      notices: [expect.stringMatching(/529.*gpt-6.2-sol takes over/)],
    });
    await ask("More");
    expect(asked()).toEqual(["anthropic", "anthropic", "anthropic", "openai", "openai", "anthropic"]);
  });

  test("answers what the model declines, and both are paid for", async () => {
    const tokens = { inputTokens: 1000, outputTokens: 0 };
    inOrder({ ...declines, tokens }, { ...says("Stood in"), tokens });
    expect(await (await session(settings)).ask("A borderline thing")).toMatchObject({
      text: "Stood in",
      usage: { cost: expect.closeTo(0.006, 6) },
    });
  });

  test("that declines too leaves the refusal, and one that is broken does not end the wait", async () => {
    const { ask } = await session(settings);
    inOrder(declines, declines, fails(529), fails(529), fails(529), fails(401), says("Back"));
    expect((await ask("A dreadful thing")).error.name).toBe("Refusal");
    expect((await ask("Go")).text).toBe("Back");
  });
});

test("a subagent runs on the model that it is given, at the same provider", async () => {
  const sessionId = await host.newSession({ provider: "anthropic", model: "claude-opus-5-6", context_window: 9000 });
  await host.addScript(sessionId, 'await subagent({ prompt: "Count", model: "claude-haiku-5-5" });');
  await runScript(
    services,
    { sessionId, after: (await openSession(services, { sessionId })).step, finished: [] },
    NEVER,
  );
  const [child] = await store.sessions.subagentsOf(sessionId);
  inOrder(says("Three"));
  await callModel(
    services,
    { sessionId: child.id, after: (await openSession(services, { sessionId: child.id })).step },
    1,
    NEVER,
  );
  expect(requests).toMatchObject([{ api: "anthropic", model: "claude-haiku-5-5" }]);
});

test("OpenAI gets one cache key for each session", async () => {
  answer = () => says("Hi");
  const settings = { provider: "openai", model: "gpt-6.2-sol" };
  const [one, other] = [await session(settings), await session(settings)];
  for (const { ask } of [one, one, other]) await ask("Go");
  const [first, second, third] = requests.map(({ body }) => body.prompt_cache_key);
  expect([typeof first, first === second, first === third]).toEqual(["string", true, false]);
});

test("today is the user's date, and the model is told when it changes", async () => {
  const { ask } = await session({ timezone: "America/Los_Angeles" });
  answer = () => thinks("Hm", says("Hi"));
  jest.useFakeTimers({ now: new Date("2030-03-16T03:00:00Z"), advanceTimers: true });
  await ask("One");
  await ask("Two");
  jest.setSystemTime(new Date("2030-03-16T12:00:00Z"));
  await ask("Three");
  expect(requests.map(({ system, prompt }) => [/Today: (\S+)\./.exec(system)[1], prompt])).toEqual([
    ["2030-03-15", "One"],
    ["2030-03-15", "Two"],
    ["2030-03-15", "Today: 2030-03-16."],
  ]);
});

describe("a prompt that is too large", () => {
  const huge = "word ".repeat(400_000);

  test.each([
    ["the provider refuses", {}, 1],
    ["context_window rules out", { context_window: WINDOW }, 0],
  ])("and that %s fails, and is not summed up", async (_, settings, sent) => {
    const { ask } = await session(settings);
    answer = (request) => says(isSummary(request) ? "We met." : "Noted");
    await ask("Greetings");
    const { error } = await ask(sent ? huge.slice(0, 40_000) : huge);
    expect(error).toMatchObject({ name: "PromptTooLarge", message: expect.stringContaining("Attach") });
    expect(requests.filter(isSummary).filter(({ text }) => text.includes("word word"))).toEqual([]);
    expect(requests.some(({ text }) => text.includes("word word"))).toBe(sent > 0);
    expect((await ask("Still there?")).text).toBe("Noted");
    expect(requests.at(-1).text).toMatch(sent ? /We met/ : /Greetings/);
  });

  test("as the first of a session costs no summary", async () => {
    expect((await (await session()).ask(huge)).error.name).toBe("PromptTooLarge");
    expect(requests).toHaveLength(1);
  });
});

describe("a summary", () => {
  test.each([
    [{ ...says("The user"), stop: "truncated" }, "cut off"],
    [{ ...says("The user"), stop: "refusal" }, "declined"],
    [{ ...says("The user"), endsWith: "something_new" }, "something_new"],
    [{}, "no whole summary"],
  ])("like %j does not replace the conversation", async (reply, cause) => {
    const { ask, compact } = await session();
    inOrder(says(`Noted ${cause}`), reply, says("Still here"));
    await ask(`Remember ${cause}`);
    expect((await compact()).error).toMatchObject({
      name: "CompactionFailed",
      message: expect.stringContaining(cause),
    });
    await ask("Next");
    expect(requests.at(-1).text).toBe(`Remember ${cause}\nNoted ${cause}\nNext`);
  });

  test("that fails before the window is full does not stop the turn", async () => {
    const { ask } = await session({ context_window: WINDOW });
    inOrder(
      { ...says("Noted"), tokens: { inputTokens: 5000 } },
      { ...says("The user"), stop: "truncated" },
      says("Went on"),
    );
    await ask("Remember this");
    expect(await ask("Next")).toMatchObject({ text: "Went on", notices: [expect.stringContaining("left as it is")] });
    expect(requests.at(-1).text).toContain("Remember this");
  });

  test("by the offline planner loses nothing", async () => {
    const { ask, compact, resume } = await session({ provider: "offline", model: undefined });
    await ask("Remember the blue door");
    await compact();
    inOrder(says("Hi"));
    await resume({ provider: "anthropic", model: "claude-opus-5-6" });
    await ask("Next");
    expect(requests[0].text).toContain("Remember the blue door");
  });

  test("is made from every word of a long conversation", async () => {
    const { ask, compact } = await session({ context_window: WINDOW });
    let parts = 0;
    answer = (request) => says(isSummary(request) ? `Summary ${++parts}.` : "Noted");
    const words = Array.from({ length: 2500 }, (_, index) => `w${index}`).join(" ");
    await ask(words);
    await compact();
    const [first, second] = requests.filter(isSummary).map(({ prompt }) => prompt);
    expect(second).toContain("Summary 1.");
    expect(first + second.split("goes on:\n\n")[1]).toContain(words);
    await ask("Next");
    expect(requests.at(-1).text).toContain("Summary 2.");
  });
});
