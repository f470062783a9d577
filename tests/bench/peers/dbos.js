import { appendFileSync } from "node:fs";
import { DBOS } from "@dbos-inc/dbos-sdk";
import { serveJobs } from "../jobs.js";

const effect = (file) => DBOS.runStep(async () => appendFileSync(file, "x"), { name: "effect" });
const sequence = DBOS.registerWorkflow(
  async (file, count) => {
    for (let n = 0; n < count; n++) await effect(file);
  },
  { name: "sequence" },
);
const parallel = DBOS.registerWorkflow(
  async (file, count) => void (await Promise.allSettled(Array.from({ length: count }, () => effect(file)))),
  { name: "parallel" },
);
DBOS.setConfig({ name: "bench", systemDatabaseUrl: process.argv[2], logLevel: "error" });
await DBOS.launch();
serveJobs({ sequence, parallel });
