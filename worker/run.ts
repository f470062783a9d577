// The worker as a process: started by the local stack, or in the foreground by `perdure worker`, which passes its flags.
import { z } from "zod";
import { describeError } from "../core/errors.ts";
import { createLogger } from "../core/host/logger.ts";
import { homeTaskQueue } from "../core/host/temporal.ts";
import { serveHealth } from "./health.ts";
import { serveQueue } from "./serve.ts";

const flagsSchema = z.object({
  taskQueue: z.string().optional(),
  concurrency: z.number().optional(),
  drainSeconds: z.number().optional(),
  host: z.string().default("127.0.0.1"),
  port: z.number().optional(),
  stack: z.object({ ownsServer: z.boolean() }).optional(),
});

const log = createLogger();
// A stray error in one tool or extension must not end every session's work, again after each restart.
process.on("unhandledRejection", (error) => log.error({ err: error }, "Unhandled rejection"));
process.on("uncaughtException", (error) => log.error({ err: error }, "Uncaught exception"));
const stopRequested = new Promise((resolve): void => {
  for (const event of ["SIGTERM", "SIGINT", "disconnect"]) process.on(event, resolve);
  if (process.send && !process.connected) resolve(undefined);
});

try {
  const {
    taskQueue = homeTaskQueue(process.env),
    concurrency,
    drainSeconds,
    host,
    port,
    stack,
  } = flagsSchema.parse(JSON.parse(process.argv[2] ?? "{}"));
  const health = port === undefined ? undefined : await serveHealth(host, port, log);
  const drainMs = drainSeconds === undefined ? undefined : drainSeconds * 1000;
  const worker = await serveQueue({
    env: process.env,
    taskQueue,
    log,
    concurrency,
    drainMs,
    stack,
    metricsAddress: health?.metricsAddress,
  });
  health?.watch(worker);
  log.info({ taskQueue, drainSeconds }, "The worker is polling");
  if (process.connected) process.send?.("ready");
  await Promise.race([stopRequested, worker.stopped]);
  await worker.stop();
  log.info("The worker has drained");
  process.exit(0);
} catch (error) {
  const { name, message } = describeError(error);
  log.fatal(["UsageError", "UnavailableError", "StoreError"].includes(name) ? {} : { err: error }, message);
  process.exit(name === "UsageError" ? 2 : 1);
}
