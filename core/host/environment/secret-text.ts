// Settings are stored, so text in them that may be a secret is moved into a variable first.
import { sha256 } from "../sha256.ts";
import { literalPart, SECRET_PREFIX, variableName } from "./variables.ts";

export const SECRET_WORD =
  /token|secret|passw|pwd|key|auth|credential|cookie|bearer|(^|[^a-z])(pat|pass|dsn)($|[^a-z])/i;

/** Whether text holds a URL's credentials or query, a labelled secret, or a long run of letters and digits. */
export function looksSecret(text: string): boolean {
  const isRandom = (run: string): boolean => /\d/.test(run) && /[a-z]/i.test(run);
  const labels = text.split(/[=:]/).slice(0, -1);
  return (
    /:\/\/[^/\s]*@|:\/\/[^?\s]*\?|\bbearer\s+\S/i.test(text) ||
    labels.some((label) => SECRET_WORD.test(label)) ||
    (text.match(/[\w-]{20,}/g) ?? []).some(isRandom)
  );
}

/** Adds `value` to `env` and returns a reference to it. A value that spells nothing out stays as it is. */
export function moveToVariable(owner: string, field: string, value: string, env: Record<string, string>): string {
  if (/^((bearer|basic|token) )?$/i.test(literalPart(value))) return value;
  // The digest keeps apart names that read alike, such as `my-api` and `my_api`.
  const digest = sha256(`${owner}\0${field}`).slice(0, 8);
  const variable = `${SECRET_PREFIX}${variableName(`${owner}_${field}`)}_${digest.toUpperCase()}`;
  env[variable] = value;
  return `\${${variable}}`;
}
