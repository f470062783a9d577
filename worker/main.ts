// The worker as a process: started by the local stack, or in the foreground by `client worker`.
import { messageOf } from "../core/errors.ts";
import { createLogger } from "../core/host/logger.ts";
import { homeTaskQueue } from "../core/host/temporal.ts";
import { serveQueue } from "./serve.ts";

const log = createLogger();
// A stray rejection in one tool or extension must not end every session's work.
process.on("unhandledRejection", (error) => log.error({ err: error }, "Unhandled rejection"));

try {
  const taskQueue = process.argv[2] ?? homeTaskQueue(process.env);
  const worker = await serveQueue({ env: process.env, taskQueue, log });
  for (const event of ["SIGTERM", "SIGINT", "disconnect"]) process.on(event, () => void worker.stop().catch(() => {}));
  log.info({ taskQueue }, "The worker is polling");
  if (process.connected) process.send?.("ready");
  await worker.stopped;
  process.exit(0);
} catch (error) {
  log.fatal({ err: error }, messageOf(error));
  process.exit(1);
}
