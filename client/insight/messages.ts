import type { ErrorInfo } from "../../core/errors.ts";
import { type SessionEvent, type ToolCall, turnAfterRewind } from "../../core/events.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Json } from "../../core/json.ts";
import type { Session, SessionState } from "../../core/session.ts";
import { inheritedEvents } from "../history/inherited.ts";
import { stateOf } from "../sessions/lookup.ts";

export interface SessionMessage {
  role: "user" | "assistant";
  /** Whole. For a script of the user's own, its summary. */
  text: string;
  /** The names of a prompt's images, sounds and PDFs. */
  media: string[];
  /** Set for a script of the user's own. */
  script?: ToolCall["script"];
  /** Of its event. */
  seq: number;
  at: string;
}

export interface TurnMessages {
  turn: number;
  state: SessionState;
  /** It came before a fork, so its events are in the log of an ancestor. */
  inherited: boolean;
  firstEvent: number;
  lastEvent: number;
  messages: SessionMessage[];
  value: Json;
  error: ErrorInfo | null;
}

export interface MessageOptions {
  /** The number of the last turn already seen. */
  after?: number;
  /** How many turns to give. */
  limit?: number;
}

function messageIn(event: SessionEvent): SessionMessage | undefined {
  const place = (): Pick<SessionMessage, "seq" | "at"> => ({ seq: event.seq, at: new Date(event.at).toISOString() });
  if (event.type === "user_message") return { role: "user", text: event.text, media: event.media, ...place() };
  if (event.type === "assistant_message") return { role: "assistant", text: event.text, media: [], ...place() };
  if (event.type === "tool_call" && event.name === "script" && event.script && !event.lap)
    return { role: "user", text: event.summary, media: [], script: event.script, ...place() };
  return undefined;
}

/**
 * Read from the log, since the transcript loses its early turns to compaction. After a rewind, a turn's number comes
 * again, and the later turn is the one that stands.
 * @internal
 */
export async function readMessages(store: Store, session: Session, options: MessageOptions): Promise<TurnMessages[]> {
  const { after = 0, limit = Infinity } = options;
  const turns = new Map<number, TurnMessages>();
  let standing = 0;
  const read = (event: SessionEvent, inherited: boolean): void => {
    if (event.type === "notice") {
      standing = turnAfterRewind(event.text) ?? standing;
      return;
    }
    const { seq } = event;
    if (event.type === "session" && event.turn > standing) {
      standing = event.turn;
      const empty = { messages: [], value: null, error: null };
      if (standing > after && standing <= after + limit)
        turns.set(standing, { turn: standing, state: "running", inherited, firstEvent: seq, lastEvent: seq, ...empty });
    }
    const turn = turns.get(standing);
    if (!turn) return;
    if (turn.inherited === inherited) turn.lastEvent = seq;
    const message = messageIn(event);
    if (message) turn.messages.push(message);
    if (event.type !== "session") return;
    const { value, error } = event.state === "running" ? { value: null, error: null } : event;
    Object.assign(turn, { state: event.state, value, error });
  };
  for (const event of await inheritedEvents(store, session)) read(event, true);
  for await (const event of store.events.read(session.id)) read(event, false);

  const current = turns.get(standing);
  if (current?.state === "running" && (await stateOf(store, session)) === "waiting") current.state = "waiting";
  return [...turns.values()].filter(({ turn }) => turn <= standing);
}
