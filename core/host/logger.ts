import { type DestinationStream, type Logger, pino } from "pino";
import { clip } from "../text.ts";
import type { Environment } from "./paths.ts";

export type { Logger };

const REDACTED = "[redacted]";
const MAX_TEXT = 4000;
const MAX_LINE = 32_000;
/** Shorter values, such as `1` or `true`, would blank out ordinary text. */
const MIN_SECRET_LENGTH = 8;

/** Fields that hold a secret, or a whole environment. Counts such as `inputTokens` and `taskQueueKey` do not match. */
const SECRET_NAME =
  /(api.?key|access.?key|private.?key|_key|key_data|token|secret|password|passphrase|credentials?|authorization|cookie|_headers|^env)$/i;

/** In each, the first group is kept and the rest is a secret. */
const SECRET_SHAPES = [
  /(:\/\/[^\s:/@]{0,256}:)[^\s/]{1,1024}(?=@)/g,
  /\b(Bearer )[\w.~+/=-]{8,}/gi,
  /\b(Basic )[A-Za-z0-9+/=]{16,}/g,
  /((?:api.?key|token|secret|password|signature|[?&_]key)(?:=|["']: ?["']))[^\s&"']+/gi,
  /\b()(?:sk-|gh[pousr]_|github_pat_|xox[abprs]-|AKIA)[\w-]{16,}/g,
];

function secretsOf(env: Environment): string[] {
  return Object.entries(env).flatMap(([name, value = ""]) =>
    SECRET_NAME.test(name) && value.length >= MIN_SECRET_LENGTH ? [value] : [],
  );
}

/** Works on the finished line, so that it also covers bindings, messages, stacks and errors' causes. */
function cleanLine(line: string, secrets: string[]): string {
  const record: Record<string, unknown> = JSON.parse(line, (name, value: unknown) => {
    if (SECRET_NAME.test(name)) return REDACTED;
    if (typeof value !== "string") return value;
    const known = secrets.reduce((text, secret) => text.replaceAll(secret, REDACTED), value);
    const redacted = SECRET_SHAPES.reduce((text, shape) => text.replace(shape, `$1${REDACTED}`), known);
    return clip(redacted, MAX_TEXT);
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
