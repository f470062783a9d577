import type { SessionEvent } from "../../core/events.ts";
import { turnsBack } from "../../core/host/history/turns.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Session } from "../../core/session.ts";

/** A fork's own log starts at the fork. What came before is in its parent's, for as long as that has the turn. */
export async function inheritedEvents(store: Store, { ancestors, createdAt }: Session): Promise<SessionEvent[]> {
  const [link] = ancestors ?? [];
  const parent = link && (await store.sessions.get(link.sessionId));
  // A session that is newer than this one is not its parent. It has only taken a deleted parent's id.
  if (!link || !parent || parent.createdAt >= createdAt) return [];
  for await (const { step, number } of turnsBack(store.records, parent.checkpoint.pastTurns)) {
    // The turns of an imported session all share one step.
    if (step !== link.step || number !== link.turn) continue;
    const events = await inheritedEvents(store, parent);
    for await (const event of store.events.read(parent.id)) if (event.seq <= link.lastEvent) events.push(event);
    return events.slice(0, events.findLastIndex((event) => event.type === "session" && event.turn === number) + 1);
  }
  return [];
}

/** All that has happened in a session, with what a fork has inherited. */
export async function* wholeLog(store: Store, session: Session): AsyncGenerator<SessionEvent, void> {
  yield* await inheritedEvents(store, session);
  yield* store.events.read(session.id);
}
