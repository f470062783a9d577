import type { Json } from "./json.ts";

export interface ErrorInfo {
  name: string;
  message: string;
  /** A machine-readable cause, such as `ENOENT` or a server's own code. */
  code?: string | number;
  /** What a service sent with an error status. */
  body?: Json;
}

/** Wrong usage or configuration. Its message names the cause and the next step, and is shown with no stack. */
export class UsageError extends Error {
  override name = "UsageError";
}

/** A missing or broken part of the set-up, such as an unreachable server. Shown with no stack. */
export class UnavailableError extends Error {
  override name = "UnavailableError";
}

/** Reads fields rather than testing `instanceof`, because errors also come from other realms. */
export function describeError(error: unknown): ErrorInfo {
  const { name, message, code } = Object(error) as Record<string, unknown>;
  return {
    name: typeof name === "string" ? name : "Error",
    message: typeof message === "string" ? message : String(error),
    ...(typeof code === "string" || typeof code === "number" ? { code } : {}),
  };
}

export function messageOf(error: unknown): string {
  return describeError(error).message;
}

export function codeOf(error: unknown): string | number | undefined {
  return describeError(error).code;
}

/** The innermost cause. Of several, such as one for each address that was tried, the first. */
export function rootCause(error: unknown): unknown {
  const { cause, errors }: { cause?: unknown; errors?: unknown[] } = Object(error);
  const inner = cause ?? errors?.[0];
  return inner ? rootCause(inner) : error;
}

/** The disk is full or failing. The call that met the fault is not to blame, and may succeed later. */
export function isDiskFault(error: unknown): boolean {
  return /^(ENOSPC|EDQUOT|EIO|SQLITE_FULL|SQLITE_IOERR.*)$/.test(String(codeOf(error)));
}
