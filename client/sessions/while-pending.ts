import { waitFor } from "../../core/host/store/changes.ts";
import type { Store } from "../../core/host/store/index.ts";
import { findSession } from "./lookup.ts";

/**
 * Runs `ask` about a session's oldest request. That can be settled from anywhere, or expire, while a person looks at it:
 * then `ask`'s signal aborts, as it does with `signal`.
 */
export async function whilePending<Result>(
  store: Store,
  { sessionId, requestId, signal }: { sessionId: string; requestId: string; signal: AbortSignal },
  ask: (over: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const session = await findSession(store, sessionId);
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const over = AbortSignal.any([signal, ended.signal]);
  const isGone = async (): Promise<boolean> => (await store.requests.pending(session, 1))[0]?.id !== requestId;
  const watching = waitFor(store, sessionId, isGone, over).then(end, end);
  try {
    return await ask(over);
  } finally {
    end();
    await watching;
  }
}
