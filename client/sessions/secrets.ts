// Which variables are a session's own, and who may change them.
import { isDeepStrictEqual } from "node:util";
import { UsageError } from "../../core/errors.ts";
import { MissingKey } from "../../core/host/encryption/keyring.ts";
import { NO_VARIABLES, openVariables, type OwnVariables } from "../../core/host/environment/sealed.ts";
import { pickVariables, SECRET_PREFIX } from "../../core/host/environment/variables.ts";
import type { Environment } from "../../core/host/paths.ts";
import { type Identity, isActive, type SealedSecrets, type Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";

export interface UserOptions extends Identity {
  /** Variables of this session alone, such as its user's token. They are sealed in the store, and tools find them in `env`. */
  secrets?: Record<string, string>;
}

/** A `resume` goes on with work that someone has started, as an amend does. Any other request can start a turn. */
export type RequestKind = "prompt" | "script" | "resume";

interface Variables {
  /** What the session has from this request on. */
  variables: OwnVariables;
  /** Whether the request may change them. */
  isOwners: boolean;
  /** As they are stored. */
  before: OwnVariables;
}

export function newVariables({ added }: Backend, { secrets = {} }: UserOptions): OwnVariables {
  return { added, secrets };
}

/**
 * A request that names a session's user may renew its secrets at any time. With no user to tell who is asking, only
 * a request that starts a turn brings its own, and all of that turn runs with them.
 */
export async function variablesFor(
  backend: Backend,
  session: Session | undefined,
  kind: RequestKind,
  options: UserOptions,
): Promise<Variables> {
  const brought = newVariables(backend, options);
  if (!session) return { variables: brought, isOwners: true, before: NO_VARIABLES };
  const stored = await backend.store.secrets.of(session.id);
  const hasUser = session.user !== undefined;
  const startsTurn = kind !== "resume" && (!isActive(session) || (kind === "script" && !stored));
  const isOwners = hasUser ? options.user === session.user : startsTurn;
  const added = isOwners && startsTurn ? brought.added : {};
  // It would wait for the turn that runs, and then run with that turn's variables.
  const queued = !hasUser && kind === "script" && !startsTurn ? brought.added : {};

  let before: OwnVariables;
  try {
    before = openVariables(backend.env, session.id, stored);
  } catch (error) {
    const bringsAny = Object.keys({ ...added, ...queued, ...brought.secrets }).length > 0;
    if (!(error instanceof MissingKey) || bringsAny) throw error;
    // An operator needs no key to let a session go on.
    return { variables: NO_VARIABLES, isOwners: false, before: NO_VARIABLES };
  }
  const asked = laidOver(before, { added: { ...added, ...queued }, secrets: brought.secrets });
  if (isOwners || isDeepStrictEqual(asked, before)) return { variables: asked, isOwners, before };
  if (hasUser) throw notTheUser(session.id);
  throw new UsageError(
    `The turn of the session ${session.id} keeps the secrets and variables that it started with. Bring others with a new turn, once it has ended.`,
  );
}

/** For a job's version, which goes on from an earlier one or from a session. It counts as a new turn does. */
export function variablesOfJob(
  backend: Backend,
  source: (Identity & { id: string; secrets?: SealedSecrets }) | undefined,
  options: UserOptions,
): Omit<Variables, "before"> {
  const brought = newVariables(backend, options);
  if (!source) return { variables: brought, isOwners: true };
  const before = openVariables(backend.env, source.id, source.secrets);
  const isOwners = options.user === source.user;
  if (!isOwners && options.secrets) throw notTheUser(source.id);
  return { variables: isOwners ? laidOver(before, brought) : before, isOwners };
}

function laidOver(before: OwnVariables, { added, secrets }: OwnVariables): OwnVariables {
  return { added: { ...before.added, ...added }, secrets: { ...before.secrets, ...secrets } };
}

function notTheUser(id: string): UsageError {
  return new UsageError(`Only its own user can change the secrets of ${id}. Give "user" too, or leave out "secrets".`);
}

/** Secrets that were moved out of the settings go with a user's or a program's own, so that every worker has them too. */
export function withMovedSecrets(variables: OwnVariables, identity: Identity, settled: Environment): OwnVariables {
  if (isPlain(identity, variables)) return variables;
  const moved = pickVariables(settled, (name) => name.startsWith(SECRET_PREFIX)) as Record<string, string>;
  return { ...variables, added: { ...variables.added, ...moved } };
}

/** Two clients may be making the session at once. Unless both are its user, neither may run with the other's secrets. @internal */
export async function mayAdopt({ store, env }: Backend, session: Session, variables: OwnVariables): Promise<boolean> {
  if (session.user !== undefined) return true;
  return isDeepStrictEqual(openVariables(env, session.id, await store.secrets.of(session.id)), variables);
}

/**
 * The part of a turn's environment that is saved on this machine. What a program adds reaches a session that has a user
 * or secrets only by being sealed, so an operator's additions never do.
 */
export function savedPart({ added }: Backend, identity: Identity, env: Environment, own: OwnVariables): Environment {
  if (isPlain(identity, own)) return env;
  return pickVariables(env, (name) => ![added, own.added, own.secrets].some((names) => Object.hasOwn(names, name)));
}

function isPlain({ user }: Identity, variables: OwnVariables): boolean {
  return user === undefined && isDeepStrictEqual(variables, NO_VARIABLES);
}
