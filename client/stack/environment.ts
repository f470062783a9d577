import { resolve } from "node:path";
import { isSystemVariable, pickVariables } from "../../core/host/environment/variables.ts";
import { type Environment, homeOf } from "../../core/host/paths.ts";
import { sha256 } from "../../core/host/sha256.ts";

const WORKER = /^((PERDURE|TEMPORAL|OTEL)_\w+|NODE_(OPTIONS|EXTRA_CA_CERTS|V8_COVERAGE)|PG[A-Z]+)$/;
const FILE_NAME = /^(TEMPORAL_\w+_(PATH|FILE)|OTEL_\w+_(CERTIFICATE|CLIENT_KEY)|NODE_EXTRA_CA_CERTS)$/;

/** A command and the worker must agree on these, or they would use different servers, stores or keys. */
const WIRING = ["TEMPORAL_ADDRESS", "TEMPORAL_NAMESPACE", "PERDURE_STORE", "PERDURE_ENCRYPTION_KEY"];

/** Keeps only known variables, so that the stack holds no key by accident. Each turn brings its own. */
export function stackEnvironment(env: Environment): Environment {
  // The stack runs in its home, where a relative path would name another file.
  const paths = Object.entries(pickVariables(env, (name) => FILE_NAME.test(name))).map(([name, path]) => [
    name,
    path && resolve(path),
  ]);
  const kept = pickVariables(env, (name) => isSystemVariable(name) || WORKER.test(name));
  return { ...kept, ...Object.fromEntries(paths), PERDURE_HOME: homeOf(env) };
}

export function serverEnvironment(env: Environment): Environment {
  return pickVariables(env, isSystemVariable);
}

/** Holds digests, because a store's URL may hold a password. */
export function wiringOf(env: Environment): Record<string, string> {
  const digest = (value: string | undefined): string => (value ? sha256(value) : "");
  return Object.fromEntries(WIRING.map((name) => [name, digest(env[name])]));
}
