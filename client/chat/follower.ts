import { messageOf } from "../../core/errors.ts";
import type { SessionEvent } from "../../core/events.ts";
import { Changes } from "../../core/host/store/changes.ts";
import type { PendingRequest, Session, SessionState } from "../../core/session.ts";
import type { Backend } from "../sessions/backend.ts";
import { inheritedEvents } from "../history/inherited.ts";
import { findSession, stateOf } from "../sessions/lookup.ts";
import { Watchdog } from "../sessions/watchdog.ts";
import { yellow } from "./style.ts";
import type { Transcript } from "./transcript.ts";

/** Subagents' logs give no notice of change, so the first few are looked at this often. */
const SUBAGENT_POLL_MS = 200;
const WATCHED_SUBAGENTS = 8;

export interface Standing {
  session: Session;
  state: SessionState;
  pending: PendingRequest[];
}

interface Following {
  transcript: Transcript;
  onEvent(event: SessionEvent): void;
  /** Called whenever the transcript has caught up with the log. */
  onStanding(standing: Standing): void;
  signal: AbortSignal;
}

/** Feeds a session's whole log to a transcript, whoever writes to it, until `signal` aborts or the session is deleted. */
export async function follow(backend: Backend, sessionId: string, following: Following): Promise<void> {
  const { transcript, signal, onEvent, onStanding } = following;
  const { store } = backend;
  const changes = new Changes(store, sessionId);
  const watchdog = new Watchdog(backend);
  const positions = new Map<string, number>();
  const read = async (id: string, take: (event: SessionEvent) => void): Promise<void> => {
    for await (const event of store.events.read(id, positions.get(id))) {
      if (signal.aborted) return;
      positions.set(id, event.seq);
      take(event);
    }
  };
  let warned: string | undefined;
  try {
    for (const event of await inheritedEvents(store, await findSession(store, sessionId))) transcript.apply(event);
    while (!signal.aborted) {
      const session = await findSession(store, sessionId);
      const state = await stateOf(store, session);
      const subagents = transcript.subagents.slice(0, WATCHED_SUBAGENTS);
      for (const id of subagents) await read(id, (event) => transcript.applyBelow(id, event));
      await read(sessionId, (event): void => {
        watchdog.heard();
        warned = undefined;
        transcript.apply(event);
        onEvent(event);
      });
      const pending = state === "waiting" ? await store.requests.pending(session) : [];
      if (signal.aborted) return;
      onStanding({ session, state, pending });

      if (state !== "running") watchdog.heard();
      const problem = await watchdog.check(session).catch(messageOf);
      if (problem && problem !== warned) transcript.say(`Warning: ${(warned = problem)}`, yellow);
      await changes.next(transcript.subagents.length > 0 ? AbortSignal.timeout(SUBAGENT_POLL_MS) : signal);
    }
  } finally {
    changes.close();
  }
}
