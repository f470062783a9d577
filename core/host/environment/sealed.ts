// A session's own variables are sealed in the store, so that every worker has the same ones. The rest of a turn's
// environment is the machine's, and stays on it: see saved.ts.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { MIN_SECRET_LENGTH, SECRET_NAME } from "../../redact.ts";
import type { SealedSecrets } from "../../session.ts";
import { Key, KEY_VARIABLE, Keyring, keyringOf, MissingKey } from "../encryption/keyring.ts";
import { createOnce } from "../files/create-once.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import { type Environment, homeOf, makePrivateFolder } from "../paths.ts";
import { isMachineVariable, pickVariables, SECRET_PREFIX } from "./variables.ts";

const KEY_FILE = "secrets.key";

/** `secrets` win, so that a program's own variable never takes the place of a user's. */
export interface OwnVariables {
  /** What the program added through `connect`. Null keeps a name unset, for a session that was imported without its value. */
  added: Record<string, string | null>;
  secrets: Record<string, string>;
}

export const NO_VARIABLES: OwnVariables = { added: {}, secrets: {} };

/** The variables of `env` that the program set itself, and that say nothing of its machine. */
export function addedVariables(env: Environment, inherited: Environment): Record<string, string> {
  const isAdded = (name: string): boolean =>
    env[name] !== undefined && env[name] !== inherited[name] && !isMachineVariable(name);
  return pickVariables(env, isAdded) as Record<string, string>;
}

function homeKey(env: Environment): Key | undefined {
  const secret = unlessMissing(() => readFileSync(join(homeOf(env), KEY_FILE), "utf8"));
  return secret === undefined ? undefined : new Key(secret.trim());
}

function makeHomeKey(env: Environment): Key {
  const file = join(makePrivateFolder(homeOf(env)), KEY_FILE);
  createOnce(file, `${randomBytes(32).toString("base64")}\n`);
  return new Key(readFileSync(file, "utf8").trim());
}

/** Undefined if there are none. */
export function sealVariables(env: Environment, variables: OwnVariables): SealedSecrets | undefined {
  const names = Object.keys({ ...variables.added, ...variables.secrets }).sort();
  if (names.length === 0) return undefined;
  const key = keyringOf(env).current ?? makeHomeKey(env);
  return { names, sealed: key.sealText(JSON.stringify(variables)) };
}

/** Throws `MissingKey` if neither the environment nor the home has their key. `id` is a session's or a job's. */
export function openVariables(env: Environment, id: string, stored: SealedSecrets | undefined): OwnVariables {
  if (!stored) return NO_VARIABLES;
  const keyring = new Keyring([...keyringOf(env).keys, ...[homeKey(env) ?? []].flat()]);
  try {
    return JSON.parse(keyring.openText(stored.sealed, "A secret")) as OwnVariables;
  } catch (error) {
    if (!(error instanceof MissingKey)) throw error;
    throw new MissingKey(
      error.keyId,
      `The secrets of ${id} are sealed with the key ${error.keyId}, which is neither in ${KEY_VARIABLE} nor in ${join(homeOf(env), KEY_FILE)}. ` +
        `Nothing runs without them. Copy ${KEY_FILE} from the home that gave them, or add the key to the variable.`,
    );
  }
}

/** What a session's tools get. It never holds the key, which opens every other session too. */
export function withOwnVariables(machine: Environment, { added, secrets }: OwnVariables): Environment {
  const all = Object.entries({ ...machine, ...added, ...secrets });
  return Object.fromEntries(all.filter(([name, value]) => value !== null && name !== KEY_VARIABLE)) as Environment;
}

/** The values to keep out of errors and logs, longest first. An added variable is often no secret, so its name decides. */
export function secretValues({ added, secrets }: OwnVariables): string[] {
  const named = pickVariables(added as Environment, (name) => SECRET_NAME.test(name) || name.startsWith(SECRET_PREFIX));
  return [...Object.values(named), ...Object.values(secrets)]
    .filter((value): value is string => (value?.length ?? 0) >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.length - a.length);
}
