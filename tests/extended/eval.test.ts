import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "@jest/globals";
import sharp from "sharp";
import { bundledTasks, latestScorecard, runEval } from "../../client/evals/index.ts";
import { calls, holds, runs, says, type ScriptedReply, type ScriptedRequest } from "../../client/testing/index.ts";
import { tempFolder } from "../support/basics.ts";
import { useStack } from "../support/harness.ts";

const stack = useStack();
const PERFECT = { toolCorrectness: 1, argumentCorrectness: 1, taskCompletion: 1 };
const CHAIN = {
  id: "chain",
  prompt: "Take 40 percent of twelve feet, and express it in centimetres",
  calls: [{ tool: "calculator" }, { tool: "unit_convert", args: { value: 4.8, from: "feet", to: "cm" } }],
  answer: "146.3",
};

function taskFile(...tasks: unknown[]) {
  const content = `\ufeff${tasks.map((task) => JSON.stringify(task)).join("\r\n\r\n")}`;
  return join(tempFolder({ "my tasks.jsonl": content }), "my tasks.jsonl");
}

test("the bundled suite scores 1.00 with every fault recovered, and its scorecard is kept", async () => {
  expect(await latestScorecard(stack.home)).toBeUndefined();
  const output = join(tempFolder(), "score card.json");
  const { code, json, stderr } = await stack.cli(["eval", "--json", "--output", output]);
  expect(code).toBe(0);
  expect(json).toMatchObject({ ...PERFECT, tasks: 24, averageSteps: 2, cost: 0, faultsRecovered: json.faultsInjected });
  expect(json.faultsInjected).toBeGreaterThanOrEqual(6);
  expect(stderr).toContain("24/24");
  expect(JSON.parse(readFileSync(output, "utf8"))).toEqual(json);
  expect(await latestScorecard(stack.home)).toEqual(json);
  expect((await stack.client.show(json.rows[0].sessionId)).title).toBe(json.rows[0].prompt);
});

test("wrong gold data lowers its own rate, and the flags set the faults", async () => {
  const sum = { prompt: "900 + 33", calls: [{ tool: "calculator", args: { expression: "900+33" } }], answer: 933 };
  const file = taskFile(
    CHAIN,
    { ...sum, id: "answer", answer: 93 },
    { ...sum, id: "tool", calls: [{ tool: "now" }] },
    { ...sum, id: "args", calls: [{ tool: "calculator", args: { expression: "90+3" } }] },
  );
  const { code, stdout } = await stack.cli(["eval", file, "--inject-faults", "1", "--seed", "3"]);
  expect(code).toBe(0);
  expect(stdout.match(/^✗ \w+/gm)).toEqual(["✗ answer", "✗ tool", "✗ args"]);
  expect(stdout).toMatch(/Task completion +0\.75\nFaults recovered +26 of 26/);
  expect(await latestScorecard(stack.home)).toMatchObject({ toolCorrectness: 0.75, argumentCorrectness: 2 / 3 });
});

test("--compare shows scripts on and off side by side", async () => {
  const { stdout } = await stack.cli(["eval", taskFile(CHAIN), "--compare"]);
  expect(stdout).toMatch(/^ +Scripts on +Scripts off\n/);
  expect(stdout).toMatch(/Task completion +1\.00 +1\.00/);
  expect(stdout).toMatch(/Average steps +2\.00 +3\.00\nTokens +[\d,]+ +[\d,]+\n.*\nTime +[\d.]+ m?s +[\d.]+ m?s/);
});

test("a bad line or output path is refused before anything runs", async () => {
  const before = await stack.client.list();
  const file = taskFile(CHAIN);
  const results = await Promise.all([
    stack.cli(["eval", taskFile(CHAIN, { id: "b" })]),
    stack.cli(["eval", file, "-o", file]),
  ]);
  expect(results).toMatchObject([
    { code: 2, stderr: expect.stringContaining("line 3: prompt") },
    { code: 2, stderr: expect.stringContaining("it is the task file") },
  ]);
  expect(await stack.client.list()).toHaveLength(before.length);
});

test("a model gets the prompt and the optional tools that are expected, and never the gold data", async () => {
  const { model, client } = await stack.model([runs('return calculator({ expression: "6 * 7" })'), says("42")]);
  const gold = [{ tool: "calculator", args: { expression: "987654" } }];
  const card = await runEval(client, [{ id: "a", prompt: "Go", calls: gold, answer: "xyzzy" }], {
    workspace: tempFolder(),
  });
  expect(card).toMatchObject({ toolCorrectness: 1, argumentCorrectness: 0, taskCompletion: 0 });
  expect(model.requests[1]!.lastResult).toBe("42");
  expect(JSON.stringify(model.requests)).not.toMatch(/xyzzy|987654|unit_convert/);
});

test("a task that waits for a person fails and is cancelled, as is one that is interrupted", async () => {
  const held = holds(says("Some words"));
  const { client } = await stack.model([runs('await shell({ command: "touch a" })'), held]);
  const [tasks, workspace] = [[{ id: "a", prompt: "Go", calls: [], answer: "x" }], tempFolder()];
  const { rows } = await runEval(client, tasks, { workspace });
  expect(rows[0]).toMatchObject({ completed: false, problem: expect.stringContaining("--yes") });

  const interrupt = new AbortController();
  void held.reached.then(() => interrupt.abort());
  await expect(runEval(client, tasks, { workspace, signal: interrupt.signal })).rejects.toMatchObject({
    name: "AbortError",
  });
  expect((await client.list({ workspace })).map(({ state }) => state)).toEqual(["cancelled", "cancelled"]);
});

const COLOURS: Record<string, string> = {
  "128,0,128": "purple",
  "0,128,0": "green",
  "255,140,0": "orange",
  "255,255,0": "yellow",
};
const MOVES: [RegExp, ScriptedReply][] = [
  [
    /Lisbon/,
    runs(`const [{ customers }, { orders }, { prices }] = await Promise.all([mcp.shop.list_customers({}), mcp.shop.list_orders({}), mcp.shop.list_prices({})]);
      return orders
        .filter((order) => order.status === "shipped" && customers.some(({ id, city }) => id === order.customer && city === "Lisbon"))
        .reduce((sum, order) => sum + order.quantity * prices.find(({ product }) => product === order.product).dollars, 0);`),
  ],
  [/logo/, runs("await attach_media({ media: (await mcp.shop.get_logo({})).media })")],
  [/kettle/, runs("await attach_media((await mcp.shop.get_product_photos({})).media[1])")],
  [/banner/, runs('await attach_media(await get_resource({ uri: "shop://banner" }))')],
  [/paint/, runs("await attach_media({ media: (await mcp.shop.get_paint_sample({ number: 7 })).media })")],
  [
    /subagent/,
    runs(`const counts = await Promise.all(["Count customers", "Count orders"].map((prompt) => subagent({ prompt })));
      return Number(counts[0]) + Number(counts[1]);`),
  ],
  [/Count customers/, runs("return (await mcp.shop.list_customers({})).customers.length")],
  [/Count orders/, runs("return (await mcp.shop.list_orders({})).orders.length")],
  [/\/status/, calls("slash_command", { command: "/status" })],
];

/** Knows what to call, but no answer: it repeats a result, or names the colour of the one image that it was sent. */
async function agent({ prompt, lastResult, parts }: ScriptedRequest) {
  if (lastResult === undefined) return MOVES.find(([pattern]) => pattern.test(prompt))![1];
  const images = parts.flatMap((part) => (part.type === "image" ? [Buffer.from(part.data, "base64")] : []));
  if (images.length !== 1) return says(lastResult);
  return says(COLOURS[(await sharp(images[0]).raw().toBuffer()).subarray(0, 3).join()] ?? "unknown");
}

test("a scripted model passes the agent suite", async () => {
  const { client } = await stack.model(agent);
  const card = await runEval(client, bundledTasks("agent"), { workspace: tempFolder() });
  expect(card.rows.filter((row) => !row.passed)).toEqual([]);
  expect(card).toMatchObject({ ...PERFECT, tasks: 7 });
});
