import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, jest, test } from "@jest/globals";
import fc from "fast-check";
import { converse, replyTo, user } from "./support.ts";

const wordings = readFileSync(new URL("wordings.txt", import.meta.url), "utf8")
  .split("\n")
  .filter((line) => line && !line.startsWith("#"))
  .map((line) => line.split(" => ") as [string, string]);

beforeAll(() => void jest.useFakeTimers({ now: new Date("2030-03-15T23:30:00Z"), advanceTimers: true }));
afterAll(() => void jest.useRealTimers());

test.each(wordings)("%s", async (prompts, expected) => {
  const { text, answer } = await converse(...prompts.split(" >> "));
  expect(text.includes("It can do these") ? "?" : answer.replaceAll("\n", " / ")).toBe(expected);
});

test("it says that it stands in with its first answer, and again when it cannot help", async () => {
  const standsIn = /offline planner stands in.*ANTHROPIC_API_KEY/;
  expect((await converse("1 + 1")).text).toMatch(standsIn);
  expect((await converse("1 + 1", "2 + 2")).text).toBe("4");
  const { text, calls } = await converse("1 + 1", "Refactor the parser");
  expect(text).toMatch(standsIn);
  expect(calls).toHaveLength(1);
});

test("every example that it offers is one that it can do", async () => {
  const examples = [...(await converse("help")).text.matchAll(/: "(.+)"/g)];
  expect(examples).toHaveLength(4);
  for (const [, example] of examples) expect((await converse(example!)).text).not.toContain("It can do these");
});

test("it reads the prompt, not an attached file or the news of changed tools", async () => {
  const prompt: any = { role: "user", content: [...user("notes.txt: 9 * 9").content, ...user("6 * 7").content] };
  const { content } = await replyTo([prompt, { ...user("9 * 9"), fromEngine: true }]);
  expect(content).toMatchObject([{ name: "calculator", input: { expression: "6 * 7" } }]);
});

test("a chain is one script, in which the prompt's words stay text", async () => {
  const tools = [{ name: "execute_code", takesSource: true }];
  const { content } = await replyTo([user('What is half of the height of "K2" in feet?')], tools);
  expect((content[0] as any).input.code.split("\n")).toEqual([
    'const facts1 = await local_search({ query: "height of \\"k2\\"" });',
    expect.stringMatching(/^if .* throw new Error/),
    "const result2 = await calculator({ expression: `(1/2) * (${facts1[0].value})` });",
    'const converted3 = await unit_convert({ value: result2, from: facts1[0].unit, to: "ft" });',
    "return [facts1, result2, converted3];",
  ]);
});

test("precedence, in symbols and in words, agrees with JavaScript's", async () => {
  const words = { "+": "plus", "-": "minus", "*": "times", "/": "divided by" };
  const { expression } = fc.letrec<{ expression: string }>((tie) => ({
    expression: fc.oneof(
      { maxDepth: 4 },
      fc.integer({ min: -20, max: 99 }).filter(Boolean).map(String),
      fc.tuple(tie("expression"), fc.constantFrom(..."+-*"), tie("expression")).map((parts) => parts.join(" ")),
      fc.tuple(tie("expression"), fc.integer({ min: 1, max: 9 })).map(([left, by]) => `${left} / ${by}`),
      tie("expression").map((inner) => `(${inner})`),
    ),
  }));
  const property = fc.asyncProperty(expression, fc.boolean(), async (source, inWords) => {
    const prompt = inWords ? source.replace(/ ([-+*/]) /g, (_, sign: "+") => ` ${words[sign]} `) : source;
    const expected = new Function(`return 0 + ${source}`)();
    const { answer } = await converse(`What is 0 + ${prompt}?`);
    expect(Math.abs(Number(answer) - expected)).toBeLessThan(1e-8 * Math.max(1, Math.abs(expected)));
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test("any run of its own words gets a reply, and never a value that is not one", async () => {
  const vocabulary = wordings.flatMap(([prompt]) => prompt.split(" "));
  const prompts = fc.oneof(
    fc.array(fc.constantFrom(...vocabulary), { maxLength: 8 }).map((words) => words.join(" ")),
    fc.string({ unit: "grapheme" }),
  );
  const property = fc.asyncProperty(prompts, async (prompt) => {
    expect((await converse("2 km in m", prompt)).text).not.toMatch(/NaN|undefined|null|Invalid|\[object/);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test.each(["(".repeat(390), "sum of ".repeat(190), "half of (".repeat(120), "1 + ".repeat(50_000)])(
  "a deep or long prompt is declined (%#)",
  async (prompt) => expect((await converse(prompt)).answer).toContain("did not understand"),
);
