import { defineTool } from "../../../../dist/client/index.js";
import { startWorker } from "../../../../dist/worker/index.js";
import { sendPayment } from "./job.js";

const pay = defineTool({
  name: "pay",
  description: "Pay an order.",
  input: { type: "object", properties: { id: { type: "number" }, cents: { type: "number" } } },
  effects: ["write", "network"],
  run: sendPayment,
});
await startWorker({ name: "payer", taskQueue: "payer", tools: [pay] });
