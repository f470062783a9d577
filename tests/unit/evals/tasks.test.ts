import { join } from "node:path";
import { expect, test } from "@jest/globals";
import fc from "fast-check";
import { readTasks } from "../../../client/evals/index.ts";
import { tempFolder } from "../../support/basics.ts";

const TASKS = [
  { id: "a", prompt: "20 °C in F // #", calls: [{ tool: "unit_convert", args: { to: "F" } }], answer: 68 },
  { id: "2", prompt: "Hello", calls: [], answer: "Hi" },
];
const [A, B] = TASKS.map((task) => JSON.stringify(task)) as [string, string];
const read = (content: string | Uint8Array) =>
  readTasks(join(tempFolder({ "my tasks.jsonl": content }), "my tasks.jsonl"));

test.each<[string, string | Uint8Array]>([
  ["a BOM, CRLF and blank lines", `\ufeff${A}\r\n\r\n  \r\n${B}\r\n`],
  ["a BOM on each line", `\ufeff${A}\n\ufeff${B}`],
  ["UTF-16", Buffer.from(`\ufeff${A}\r\n${B}`, "utf16le")],
  ["Windows-1252", Buffer.from(`${A}\n${B}`, "latin1")],
  ["comments", `# tasks\n${A} // first\n/* next */\n${B}`],
  ["trailing commas", `${A.replace(/\}$/, ",}")},\n${B},`],
  ["keys in another case", `${A.replace('"prompt"', '"Prompt"').replace('"tool"', '"TOOL"')}\n${B}`],
  ["a number for an id, and a note", `${A}\n${B.replace('"2"', '2, "note": "x"')}`],
  ["settings, which a file cannot set", `${A}\n${B.replace("{", '{"settings": {"scripts": false},')}`],
])("a file with %s", async (_, content) => {
  expect(await read(content)).toEqual(TASKS);
});

test.each([
  [`${A}\r\n\r\n{"id": `, /line 3: value expected at column/],
  [`${A}\n${B.replace('"prompt"', '"question"')}`, /line 2: prompt: expected string/],
  [A.replace('"args"', '"arg"'), /line 1: calls.0: Unrecognized key: "arg"/],
  [A.replace(/"args": ?\{/, `$&"long": "${"x".repeat(2000)}",`), /line 1: calls.0.args: over 2,000/],
  [A.replace("68", '""'), /line 1: answer/],
  [A.replace("{", '{"ID": "b",'), /line 1: two keys differ only in letter case/],
  [`${A}\n${A}`, /line 2: the id "a" is already used on line 1/],
  [JSON.stringify(TASKS, null, 2), /line 1: .* Write each task on one line/],
  ["[".repeat(100_000), /line 1: it is nested too deeply/],
  ["\n# nothing\n", /holds no tasks/],
])("a bad file is refused by line (%#)", async (content, message) => {
  await expect(read(content)).rejects.toMatchObject({ name: "UsageError", message: expect.stringMatching(message) });
});

test("a damaged line is read or refused by number", async () => {
  const property = fc.asyncProperty(fc.nat(A.length), fc.nat(5), fc.string({ maxLength: 3 }), async (at, cut, text) => {
    const outcome = await read(`${B}\n${A.slice(0, at)}${text}${A.slice(at + cut)}`).catch((error) => error);
    if (!Array.isArray(outcome)) expect(`${outcome.name} ${outcome.message}`).toMatch(/^UsageError .*, line 2: /);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});
