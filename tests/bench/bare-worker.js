// Temporal alone, with its defaults: the least that an effect can cost as an activity.
import { appendFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { DefaultLogger, NativeConnection, Runtime, Worker } from "@temporalio/worker";
import { serveJobs } from "./jobs.js";

Runtime.install({
  logger: new DefaultLogger("ERROR"),
  telemetryOptions: { logging: { filter: { core: "ERROR", other: "ERROR" } } },
});
const worker = await Worker.create({
  connection: await NativeConnection.connect({ address: process.env.TEMPORAL_ADDRESS }),
  taskQueue: "bare",
  workflowsPath: fileURLToPath(new URL("bare-workflows.js", import.meta.url)),
  activities: { effect: async (file) => appendFileSync(file, "x") },
});
void worker.run();
serveJobs({});
