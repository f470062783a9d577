import { type Logger, pino } from "pino";

export type { Logger };

/** JSON lines on standard error. */
export function createLogger(level: string = process.env.PERDURE_LOG_LEVEL ?? "info"): Logger {
  return pino({ level }, pino.destination({ fd: 2, sync: true }));
}
