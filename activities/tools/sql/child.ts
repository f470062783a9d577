// The process that runs SQL. Its argument is the id of the worker, which it must not outlive.
import { Worker } from "node:worker_threads";
import { handle, type Request } from "./database.ts";

// A runaway query blocks the main thread, which then cannot notice that the worker has gone.
const WATCH_PARENT = `
  const { workerData } = require("node:worker_threads");
  setInterval(() => process.ppid === workerData || process.kill(process.pid, "SIGKILL"), 250);
`;
new Worker(WATCH_PARENT, { eval: true, workerData: Number(process.argv[2]) }).unref();

process.on("message", (request: Request) => process.send?.(handle(request), () => undefined));
