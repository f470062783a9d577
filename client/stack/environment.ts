import { createHash } from "node:crypto";
import { resolve } from "node:path";
import { type Environment, homeOf } from "../../core/host/paths.ts";

const SYSTEM =
  /^(PATH|HOME|USER|LOGNAME|SHELL|TMPDIR|TZ|LANG|(LC|XDG|SSL_CERT)_\w+|(DY)?LD_LIBRARY_PATH|(HTTPS?|NO)_PROXY|(https?|no)_proxy)$/;
const WORKER = /^((PERDURE|TEMPORAL|OTEL)_\w+|NODE_(OPTIONS|EXTRA_CA_CERTS|V8_COVERAGE)|PG[A-Z]+)$/;
const FILE_NAME = /^(TEMPORAL_\w+_(PATH|FILE)|OTEL_\w+_(CERTIFICATE|CLIENT_KEY)|NODE_EXTRA_CA_CERTS)$/;

/** The variables on which a command and its worker must agree, or each would wait for the other in vain. */
const WIRING = ["TEMPORAL_ADDRESS", "TEMPORAL_NAMESPACE", "PERDURE_STORE"];

function pick(env: Environment, ...patterns: RegExp[]): Environment {
  return Object.fromEntries(Object.entries(env).filter(([name]) => patterns.some((pattern) => pattern.test(name))));
}

/** A list of what to keep, since no list of secrets is complete. Turns bring their own keys. */
export function stackEnvironment(env: Environment): Environment {
  // The stack runs in its home, where a relative path would name another file.
  const paths = Object.entries(pick(env, FILE_NAME)).map(([name, path]) => [name, path && resolve(path)]);
  return { ...pick(env, SYSTEM, WORKER), ...Object.fromEntries(paths), PERDURE_HOME: homeOf(env) };
}

export function serverEnvironment(env: Environment): Environment {
  return pick(env, SYSTEM);
}

/** Holds digests, because a store's URL may hold a password. */
export function wiringOf(env: Environment): Record<string, string> {
  const digest = (value: string | undefined): string => (value ? createHash("sha256").update(value).digest("hex") : "");
  return Object.fromEntries(WIRING.map((name) => [name, digest(env[name])]));
}
