// What logs and traces leave out. A secret is known by the name that it goes under, or by its shape.

export const REDACTED = "[redacted]";
/** Shorter values, such as `1` or `true`, would blank out ordinary text. */
export const MIN_SECRET_LENGTH = 8;

const NAME_ENDINGS =
  "(?:api.?key|access.?key|private.?key|[_-]key|key_data|token|secret|password|passphrase|credentials?|signature|[_-]auth|authorization|authentication|cookie)";

/** Fields, headers and variables that hold a secret. Counts such as `inputTokens` and `taskQueueKey` do not match. */
export const SECRET_NAME: RegExp = new RegExp(`(?:${NAME_ENDINGS}|_headers|^env)$`, "i");

/** In each, the first group is kept and the rest is a secret. */
const SECRET_SHAPES = [
  // A password in a URL.
  /(:\/\/[^\s:/@]{0,256}:)[^\s/]{1,1024}(?=@)/g,
  // A quoted value in JSON or in code, also inside another string.
  new RegExp(`(${NAME_ENDINGS}(?:\\\\*["'])? ?[:=] ?\\\\*["'\`])[^"'\`\\\\\\n]+`, "gi"),
  // A header as HTTP and curl write it.
  new RegExp(
    `(\\b(?:authorization|cookie|api.?key|[a-z]{1,20}-${NAME_ENDINGS}|x-auth|[a-z]{1,20}-key): )[^\\s"'\`\\\\][^"'\`\\\\\\n]*`,
    "gi",
  ),
  // A parameter of a URL, or a variable in front of a command.
  new RegExp(`((?:${NAME_ENDINGS}|[?&](?:key|sig))=)[^\\s&"'\`\\\\]+`, "gi"),
  /\b(Bearer )[\w.~+/=-]{8,}/gi,
  /\b(Basic )[A-Za-z0-9+/=]{16,}/g,
  /\b()(?:sk-|gh[pousr]_|github_pat_|xox[abprs]-|AKIA)[\w-]{16,}/g,
];

/** `known` are values that are secret wherever they turn up. */
export function redactKnown(text: string, known: Iterable<string> = []): string {
  let clean = text;
  for (const secret of known) clean = clean.replaceAll(secret, REDACTED);
  return clean;
}

export function redact(text: string, known?: Iterable<string>): string {
  return SECRET_SHAPES.reduce((rest, shape) => rest.replace(shape, `$1${REDACTED}`), redactKnown(text, known));
}
