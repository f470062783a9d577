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
  /** The prefix, and a hash of what was asked. */
  inputId: string;
}

/** Users who share a workspace do not share keys. */
export function requestKey(given: string, scope: { workspace: string; user?: string }, asked: unknown): RequestKey {
  const { workspace, user } = scope;
  const prefix = hashOf(user === undefined ? `${workspace}\n${given}` : JSON.stringify([workspace, user, given]));
  return { given, sessionId: prefix.slice(0, 20), prefix, inputId: `${prefix}:${hashOf(JSON.stringify(asked))}` };
}

/** The input that this request was stored as before, if it was. Throws if its key was used for another. @internal */
export async function earlierInput(store: Store, sessionId: string, key: RequestKey): Promise<Receipt | undefined> {
  const [earlier] = await store.inputs.startingWith(sessionId, key.prefix);
  if (earlier && earlier.id !== key.inputId)
    throw new IdempotencyKeyReused("That idempotency key was used for another prompt or script. Send a new key.");
  // Format 1 stored a library's key as it was given.
  return earlier ?? (await store.inputs.startingWith(sessionId, key.given)).find(({ id }) => id === key.given);
}
