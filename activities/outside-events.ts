import { UsageError } from "../core/errors.ts";
import type { SignalledEvent } from "../core/protocol.ts";
import { rootOf } from "../core/session.ts";
import type { Services } from "./engine/step/services.ts";

export interface SignalledEvents {
  sessionId: string;
  events: SignalledEvent[];
}

/** Returns the other sessions of the family that may be waiting for them. */
export async function storeEvents({ store }: Services, { sessionId, events }: SignalledEvents): Promise<string[]> {
  const session = await store.sessions.get(sessionId);
  if (!session) return [];
  const rootId = rootOf(session);
  for (const { id, event } of events) {
    try {
      await store.emitted.add(rootId, event, id);
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
      // A signal has no reply, so the session's log is the only place to say so.
      const text = `The signal emit takes { "name", "value", "key" }, and one was dropped. ${error.message}`;
      await store.events.warn(rootId, text);
    }
  }
  return (await store.sessions.runningIn(rootId)).flatMap(({ id }) => (id === sessionId ? [] : [id]));
}
