import type { SessionEvent } from "../../core/events.ts";
import { Changes } from "../../core/host/store/changes.ts";
import type { Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";

export interface EventOptions {
  /** The `seq` of the last event already seen. */
  after?: number;
  /** Wait for new events, across turns, until `signal` aborts. */
  follow?: boolean;
  signal?: AbortSignal;
}

/** @internal */
export async function* readEvents(
  { store }: Backend,
  session: Session,
  { after = 0, follow, signal }: EventOptions,
): AsyncGenerator<SessionEvent, void> {
  const changes = new Changes(store, session.id);
  try {
    for (;;) {
      for await (const event of store.events.read(session.id, after)) {
        after = event.seq;
        yield event;
        if (signal?.aborted) return;
      }
      if (!follow) return;
      await changes.next(signal);
      if (signal?.aborted || !(await store.sessions.get(session.id))) return;
    }
  } finally {
    changes.close();
  }
}
