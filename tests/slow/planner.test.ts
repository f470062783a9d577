import { describe, expect, test } from "@jest/globals";
import { says } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();
const CHAIN = "What is half of the length of a marathon in miles?";
const run = (prompt: string, settings = {}) => stack.client.run(prompt, { workspace: tempFolder(), settings });

test("with no key, start-session answers and says that the planner stands in", async () => {
  const { code, stdout, stderr } = await stack.cli(["start-session", "What is 12% of 3 miles in km?"]);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^0\.57936384 km\n\nThe offline planner stands in/);
  expect(stderr).toMatch(/http:\/\/\S+\/workflows\//);
});

describe.each([
  ["TypeScript", {}, ["execute_code"], 2],
  ["Python", { language: "python" }, ["execute_python"], 2],
  ["no scripts", { scripts: false }, [], 4],
])("with %s", (_, settings, scripts, steps) => {
  test("it chains three tools, and goes on from the answer", async () => {
    const { sessionId, text, usage } = await run(CHAIN, settings);
    expect(text).toMatch(/^13\.10937873 miles/);
    expect(usage).toMatchObject({ steps, cost: 0 });
    const calls = (await stack.events(sessionId)).filter(({ type }) => type === "tool_call");
    expect(calls.map(({ name }) => name)).toEqual([...scripts, "local_search", "calculator", "unit_convert"]);
    expect((await stack.client.run("Double that, in km", { sessionId })).text).toBe("42.195 km");
  });

  test("it aligns the units of facts, reads the clock, and reports what it cannot find", async () => {
    const prompts = [
      "the length of a marathon divided by the length of an Olympic pool",
      "the height of Everest minus the height of K2",
      "What day is it in Tokyo?",
      "How tall is Mont Blanc in feet?",
    ];
    const results = await Promise.all(prompts.map((prompt) => run(prompt, settings)));
    expect(results.map(({ text }) => text.split("\n")[0])).toEqual([
      "843.9",
      "238 m",
      expect.stringMatching(/^\w+day, /),
      'That could not be worked out. The bundled corpus has no figure for "tall is mont blanc".',
    ]);
  });
});

test("a real model is told of the four tools only if they are enabled", async () => {
  const { model, client } = await stack.model([says("Hi"), says("Hi")]);
  for (const settings of [{}, { tools: ["*"] }]) await client.run("Hi", { workspace: tempFolder(), settings });
  const named = model.requests.map(({ system, tools }) =>
    `${system}${JSON.stringify(tools)}`.match(/calculator|unit_convert|local_search|function now/g),
  );
  expect(named.map((names) => new Set(names).size)).toEqual([0, 4]);
});

describe("fault injection", () => {
  /** How many attempts each model call and each tool call took. */
  async function attemptsWith(rate: number, seed: number) {
    const { sessionId, text } = await run(CHAIN, { inject_faults: { rate, seed } });
    expect(text).toMatch(/^13\.10937873 miles/);
    const events = await stack.events(sessionId);
    const ends = events.filter(
      (event) => event.type === "provider_metadata" || (event.type === "tool_result" && event.parent),
    );
    for (const { id, attempts } of ends) {
      const faults = events.filter((event) => event.type === "retry" && event.id === id);
      expect(faults.map(({ kind }) => kind)).toEqual(Array(attempts - 1).fill("injected"));
    }
    return ends.map(({ name = "model", attempts, inline }) => `${name} ${attempts}${inline ? " inline" : ""}`);
  }

  test("model calls and inline calls fail, recover and are marked", async () => {
    const [none, all] = await Promise.all([attemptsWith(0, 0), attemptsWith(1, 0)]);
    expect(none).toEqual([
      "model 1",
      "local_search 1 inline",
      "calculator 1 inline",
      "unit_convert 1 inline",
      "model 1",
    ]);
    expect(all).toEqual(["model 3", "local_search 3", "calculator 3", "unit_convert 3", "model 3"]);
  });

  test("the same seed gives the same faults, and another seed others", async () => {
    const [first, again, other] = await Promise.all([7, 7, 9].map((seed) => attemptsWith(0.5, seed)));
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });
});
