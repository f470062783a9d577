import { UsageError } from "../../errors.ts";
import type { Environment } from "../paths.ts";

/** Starts the names of variables that hold text moved out of settings, so that the store never sees it. */
export const SECRET_PREFIX = "PERDURE_SECRET_";

const REFERENCE = /\$\{(?:input:([\w.-]+)|(?:env:)?([A-Za-z_]\w*)(?::-([^{}]*))?)\}/g;

const SYSTEM =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|(LC|XDG|SSL_CERT)_\w+|(DY)?LD_LIBRARY_PATH|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;

/** Whether a variable is one of the few that any program needs: paths, the locale, proxies and certificates. */
export function isSystemVariable(name: string): boolean {
  return SYSTEM.test(name);
}

/** Whether a variable describes the machine or wires Perdure up, so that it cannot be one session's own. */
export function isMachineVariable(name: string): boolean {
  return isSystemVariable(name) || (/^(PERDURE|TEMPORAL)_/.test(name) && !name.startsWith(SECRET_PREFIX));
}

export function pickVariables(env: Environment, isWanted: (name: string) => boolean): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => isWanted(name)));
}

/** The names of the variables that a text refers to. */
export function variablesIn(text: string): string[] {
  return Array.from(text.matchAll(REFERENCE), ([, input = "", plain]) => plain ?? variableName(input));
}

/** Any text as the name of a variable: `api-key` and `apiKey` give `API_KEY`. */
export function variableName(text: string): string {
  return text
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replace(/\W/g, "_")
    .toUpperCase();
}

/** What a text spells out itself: everything but its references, whose defaults count. */
export function literalPart(text: string): string {
  return text.replace(REFERENCE, "$3");
}

/**
 * Replaces `${VAR}`, `${env:VAR}`, `${VAR:-default}` and `${input:some-id}`, which reads `SOME_ID`. Throws a
 * `UsageError` that names a variable with neither a value nor a default.
 */
export function expandVariables(text: string, env: Environment): string {
  return text.replace(REFERENCE, (_reference: string, input?: string, plain?: string, fallback?: string): string => {
    const name = plain ?? variableName(input ?? "");
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    const wasMoved = name.startsWith(SECRET_PREFIX);
    if (!value && fallback !== undefined) return fallback;
    // Moved text may hold references of its own. Other values are taken as they are.
    if (value !== undefined) return wasMoved ? expandVariables(value, { ...env, [name]: undefined }) : value;
    throw new UsageError(
      wasMoved
        ? `The secret ${name} was not kept with this session. Pass its configuration file again, or set that variable.`
        : `The variable ${name} is not set. Set it and try again.`,
    );
  });
}
