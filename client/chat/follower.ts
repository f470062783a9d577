import type { Perdure, SessionEvent, SessionStatus } from "../index.ts";
import { yellow } from "./style.ts";
import type { Transcript } from "./transcript.ts";

const WATCHED_SUBAGENTS = 8;

interface Following {
  transcript: Transcript;
  onEvent(event: SessionEvent): void;
  /** Called whenever the transcript has caught up with the log. */
  onStatus(status: SessionStatus): void;
  signal: AbortSignal;
}

/** Feeds a session's whole log to a transcript, whoever writes to it, until `signal` aborts or the session is deleted. */
export async function follow(perdure: Perdure, sessionId: string, following: Following): Promise<void> {
  const { transcript, signal, onEvent, onStatus } = following;
  const positions = new Map<string, number>();
  const read = async (id: string, take: (event: SessionEvent) => void): Promise<void> => {
    for await (const event of perdure.events(id, { after: positions.get(id) })) {
      if (signal.aborted) return;
      positions.set(id, event.seq);
      take(event);
    }
  };
  let warned: string | null = null;
  for (const event of await perdure.inheritedEvents(sessionId)) transcript.apply(event);
  for await (const status of perdure.watch(sessionId, { signal })) {
    for (const id of transcript.subagents.slice(0, WATCHED_SUBAGENTS))
      await read(id, (event) => transcript.applyBelow(id, event));
    await read(sessionId, (event): void => {
      transcript.apply(event);
      onEvent(event);
    });
    if (signal.aborted) return;
    if (status.warning && status.warning !== warned) transcript.say(`Warning: ${status.warning}`, yellow);
    warned = status.warning;
    onStatus(status);
  }
}
