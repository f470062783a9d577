// A worker inside the program, whose tools are closures over the program's own data.
// Run it with: npx tsx examples/library-worker.ts
import { defineTool } from "perdure";
import { startWorker } from "perdure/worker";
import { z } from "zod";

const stock = new Map([
  ["bolt", 40],
  ["nut", 3],
]);
const orders = new Map<string, { part: string; count: number }>();

const levels = defineTool({
  name: "stock.levels",
  description: "How many of each part are in stock.",
  output: z.array(z.object({ part: z.string(), count: z.number() })),
  effects: ["read"],
  run: () => [...stock].map(([part, count]) => ({ part, count })),
});

const order = defineTool({
  name: "stock.order",
  description: "Order more of a part.",
  input: z.object({ part: z.string(), count: z.int().positive().default(100) }),
  effects: ["write"],
  // Orders are kept under the call's id, so a second attempt changes nothing.
  recovery: "repeat",
  run: (args, { callId }) => void orders.set(callId, args),
});

const worker = await startWorker({ name: "stock", tools: [levels, order] });
try {
  const script = `for (const { part, count } of await stock.levels({})) if (count < 10) await stock.order({ part });`;
  const { error } = await worker.client.runScript(script, { yes: true });
  if (error) throw new Error(error.message);
  console.log([...orders.values()]);
} finally {
  await worker.close();
}
