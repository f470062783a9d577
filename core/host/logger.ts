import { type DestinationStream, type Logger, pino } from "pino";
import { MIN_SECRET_LENGTH, redact, REDACTED, SECRET_NAME } from "../redact.ts";
import { clip } from "../text.ts";
import type { Environment } from "./paths.ts";

export type { Logger };

const MAX_TEXT = 4000;
const MAX_LINE = 32_000;
const MAX_SESSION_SECRETS = 4096;

/** Least recently used first. They are the process's and not one logger's, since an unhandled error names no session. */
const sessionSecrets = new Set<string>();

export function hideInLogs(secrets: readonly string[]): void {
  for (const secret of secrets) {
    sessionSecrets.delete(secret);
    sessionSecrets.add(secret);
  }
  for (const oldest of sessionSecrets) if (sessionSecrets.size > MAX_SESSION_SECRETS) sessionSecrets.delete(oldest);
}

function secretsOf(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH ? [value] : [],
  );
}

/** Works on the finished line, so that it also covers bindings, messages, stacks and errors' causes. */
function cleanLine(line: string, ofProcess: string[]): string {
  const ofSessions = [...sessionSecrets].filter((secret) => line.includes(JSON.stringify(secret).slice(1, -1)));
  const secrets = [...ofProcess, ...ofSessions];
  const record: Record<string, unknown> = JSON.parse(line, (name, value: unknown) => {
    if (SECRET_NAME.test(name)) return REDACTED;
    if (typeof value !== "string") return value;
    return clip(redact(value, secrets), MAX_TEXT);
  });
  const whole = JSON.stringify(record);
  if (whole.length <= MAX_LINE) return `${whole}\n`;
  // The message and the ids are worth more than whichever field is this large.
  const small = Object.entries(record).filter(([, value]) => JSON.stringify(value).length <= 200);
  return `${JSON.stringify({ ...Object.fromEntries(small.slice(0, 32)), msg: record.msg, truncated: true })}\n`;
}

/** JSON lines, on standard error by default, with secrets redacted and each line's size bounded. */
export function createLogger(
  level: string = process.env.PERDURE_LOG_LEVEL || "info",
  destination: DestinationStream = pino.destination({ fd: 2, sync: true }),
): Logger {
  const secrets = secretsOf(process.env);
  const name = level.trim().toLowerCase();
  const isKnown = name === "silent" || Object.hasOwn(pino.levels.values, name);
  const log = pino(
    {
      level: isKnown ? name : "info",
      serializers: { error: pino.stdSerializers.err },
      hooks: { streamWrite: (line) => cleanLine(line, secrets) },
    },
    destination,
  );
  if (!isKnown) log.warn(`"${level}" is not a log level. Set PERDURE_LOG_LEVEL to debug, info, warn, error or silent.`);
  return log;
}
