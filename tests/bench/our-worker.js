// Perdure's own worker, plus the tools that the benchmark calls.
import { appendFileSync, writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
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
await serveQueue({ env: process.env, taskQueue: process.argv[2] ?? "bench", log: createLogger("error"), sources });
const inspector = new Session();
inspector.connect();
serveJobs({
  /** Starts a CPU profile, or with `file` ends it. */
  async profile(file) {
    if (file) return writeFileSync(file, JSON.stringify((await inspector.post("Profiler.stop")).profile));
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.start");
  },
  memory() {
    globalThis.gc();
    return process.memoryUsage();
  },
});
