import { type LogLevel, type Logger as TemporalLogger, Runtime } from "@temporalio/worker";
import type { Logger } from "../core/host/logger.ts";

/** Sends Temporal's logs to ours, and leaves signals to the program. A program that set up its own runtime keeps it. */
export function installRuntime(log: Logger, metricsAddress: string | undefined): void {
  const write = (level: LogLevel, message: string, meta?: object): void => {
    // The SDK reports every state change and every retried attempt. Sessions' own logs tell those better.
    if (level === "ERROR") log.error({ ...meta }, message);
    else if (level === "WARN") log.warn({ ...meta }, message);
    else log.debug({ ...meta }, message);
  };
  const logger: TemporalLogger = {
    log: write,
    trace: () => {},
    debug: () => {},
    info: (message, meta) => write("INFO", message, meta),
    warn: (message, meta) => write("WARN", message, meta),
    error: (message, meta) => write("ERROR", message, meta),
  };
  try {
    Runtime.install({
      logger,
      shutdownSignals: [],
      telemetryOptions: {
        logging: { filter: { core: "ERROR", other: "ERROR" }, forward: {} },
        ...(metricsAddress ? { metrics: { prometheus: { bindAddress: metricsAddress } } } : {}),
      },
    });
  } catch (error) {
    log.debug({ err: error }, "Temporal's runtime is already installed");
  }
}
