// An idempotency key names the stored input, and a new session too, so a repeat finds both in the store alone.

import { UsageError } from "../../core/errors.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Receipt } from "../../core/host/store/inputs.ts";
import { hashOf } from "../../core/host/store/records.ts";

export class IdempotencyKeyReused extends UsageError {
  override name = "IdempotencyKeyReused";
}

export interface RequestKey {
  given: string;
  /** For the session that the request starts, if it names none. */
  sessionId: string;
  /** The key's hash. Only one input of a session may have an id that starts with it. */
  prefix: string;
  /** A hash of what was asked. */
  digest: string;
  /** The prefix and the digest, which is sealed if the store is, since it would confirm a guess. */
  inputId: string;
}

/** A user's keys are their own in any workspace, since two servers may each give them another folder. @internal */
export function requestKey(
  { keyring }: Store,
  given: string,
  scope: { workspace: string; user?: string },
  asked: unknown,
): RequestKey {
  const { workspace, user } = scope;
  const prefix = hashOf(user === undefined ? `${workspace}\n${given}` : JSON.stringify([user, given]));
  const digest = hashOf(JSON.stringify(asked));
  const inputId = `${prefix}:${keyring.current?.sealAlike(digest) ?? digest}`;
  return { given, sessionId: prefix.slice(0, 20), prefix, digest, inputId };
}

/** The input that this request was stored as before, if it was. Throws if its key was used for another. @internal */
export async function earlierInput(store: Store, sessionId: string, key: RequestKey): Promise<Receipt | undefined> {
  const [earlier] = await store.inputs.startingWith(sessionId, key.prefix);
  if (earlier && store.keyring.openText(earlier.id.slice(key.prefix.length + 1), "A request") !== key.digest)
    throw new IdempotencyKeyReused("That idempotency key was used for another prompt or script. Send a new key.");
  // Format 1 stored a library's key as it was given.
  return earlier ?? (await store.inputs.startingWith(sessionId, key.given)).find(({ id }) => id === key.given);
}
