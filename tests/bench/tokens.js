// Tokens in the real request bodies, and in the scripted replies, by the o200k_base tokenizer.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { calls, runs, says, together } from "../../dist/client/testing/index.js";
import { compare } from "./measure.js";
import { RECORDS } from "./records.js";

const JOBS = [
  ["What does notes.txt say?", "read_file", { path: "notes.txt" }],
  ["Save hello in a.txt", "write_file", { path: "a.txt", content: "hello" }],
  ["Change milk to tea in notes.txt", "edit_file", { path: "notes.txt", old_string: "milk", new_string: "tea" }],
  ["Which text files are here?", "glob", { pattern: "*.txt" }],
  ["Where is milk mentioned?", "grep", { pattern: "milk" }],
  ["What is in this folder?", "list_directory", { path: "." }],
  ["Make a folder named out", "mkdir", { path: "out" }],
  ["Count the words in notes.txt", "shell", { command: "wc -w notes.txt" }],
  ["Ask SQLite for 6 * 7", "sql", { query: "SELECT 6 * 7 AS n" }],
];

const JOIN = `const [orders, customers, products] = await Promise.all([list_orders(), list_customers(), list_products()]);
const revenue: Record<string, number> = {};
for (const order of orders) {
  const { city } = customers.find((customer) => customer.id === order.customer_id)!;
  revenue[city] = (revenue[city] ?? 0) + order.quantity * products.find((product) => product.id === order.product_id)!.price;
}
return revenue;`;

export async function tokens({ folder, withModel }) {
  const { countTokens } = await import("./peers/tokenizer.js");
  const spend = async (prompt, first, settings, env) => {
    const workspace = folder();
    writeFileSync(join(workspace, "notes.txt"), "Buy milk.\nCall the bank.\n");
    const replies = [first, says("Done.")].flat();
    const { client, model, close } = await withModel(replies, env);
    await client.run(prompt, { workspace, yes: true, settings: { personal_instructions: false, ...settings } });
    await close();
    assert.deepEqual(
      model.requests[1].results.filter((result) => result.isError),
      [],
    );
    const bodies = model.requests.map(({ body }) => body);
    return { bodies, total: [...bodies, ...replies].reduce((sum, each) => sum + countTokens(JSON.stringify(each)), 0) };
  };

  const { bodies } = await spend("Hi", runs("return 1"), { tools: [] });
  // The advice on code and Git comes only with the tools that it is about.
  const { system } = (await spend("Hi", runs("return 1"), {})).bodies[0];
  compare(
    "Fixed prompt for scripts, without stubs",
    countTokens(JSON.stringify([system, bodies[0].tools])),
    "the budget",
    350,
    1,
    "tokens",
  );

  for (const [which, tools] of [
    ["all built-ins", undefined],
    ["only those nine tools", JOBS.map(([, name]) => name)],
  ]) {
    const sums = { scripts: 0, direct: 0 };
    for (const [prompt, name, args] of JOBS) {
      sums.scripts += (await spend(prompt, runs(`return await ${name}(${JSON.stringify(args)});`), { tools })).total;
      sums.direct += (await spend(prompt, calls(name, args), { tools, scripts: false })).total;
    }
    compare(`Nine one-call jobs, ${which}`, sums.scripts, "direct tools", sums.direct, 1.1, "tokens");
  }

  // The direct model does the sums in its head, which is its best case.
  const lists = Object.keys(RECORDS).map((name) => calls(`list_${name}`));
  for (const [which, tools, oneStepTarget] of [
    ["only those three", [], 0.05],
    ["with all built-ins too", undefined, 0.1],
  ]) {
    const join = async (replies, scripts) =>
      (await spend("What is the revenue for each city?", replies, { tools, scripts }, { BENCH_RECORDS: "1" })).total;
    const ours = await join(runs(JOIN), true);
    compare(
      `A 200-record join across three tools, ${which}`,
      ours,
      "direct tools, one a step",
      await join(lists, false),
      0.05,
      "tokens",
    );
    compare(
      "The same",
      ours,
      "direct tools, all in one step",
      await join(together(...lists), false),
      oneStepTarget,
      "tokens",
    );
  }
}
