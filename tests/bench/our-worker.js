// Perdure's own worker, plus the tools that the benchmark calls.
import { appendFileSync } from "node:fs";
import { createLogger } from "../../dist/core/host/logger.js";
import { serveQueue } from "../../dist/worker/serve.js";
import { serveJobs } from "./jobs.js";
import { RECORDS } from "./records.js";

const common = { source: "bench", timeoutMs: 0, attempts: 1, exposure: "nested" };
const effect = {
  ...common,
  path: ["effect"],
  description: "Append to a file.",
  input: { type: "object", properties: { file: { type: "string" } } },
  effects: ["write"],
  recovery: "unknown",
  unlisted: true,
  run: ({ file }) => void appendFileSync(file, "x"),
};
const lists = Object.entries(RECORDS).map(([name, rows]) => {
  const properties = Object.fromEntries(Object.entries(rows[0]).map(([key, value]) => [key, { type: typeof value }]));
  const output = { type: "array", items: { type: "object", properties, required: Object.keys(properties) } };
  const input = { type: "object", properties: {} };
  return {
    ...common,
    path: [`list_${name}`],
    description: `List all ${name}.`,
    input,
    output,
    effects: [],
    recovery: "repeat",
    run: () => rows,
  };
});

const sources = [{ offer: ({ env }) => ({ tools: [effect, ...(env.BENCH_RECORDS ? lists : [])] }) }];
await serveQueue({ env: process.env, taskQueue: "bench", log: createLogger("error"), sources });
serveJobs({
  memory() {
    globalThis.gc();
    return process.memoryUsage();
  },
});
