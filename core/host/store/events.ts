import type { SessionEvent, TimedEvent } from "../../events.ts";
import { content, type Database, required, type Statement } from "./database.ts";

const EVENTS_PER_ROW = 500;
const ROWS_PER_READ = 16;

/** Numbering through the session's row makes concurrent writers take turns, so a reader never sees a gap. */
export function insertEvents(sessionId: string, events: readonly TimedEvent[]): Statement[] {
  const statements: Statement[] = [];
  for (let start = 0; start < events.length; start += EVENTS_PER_ROW) {
    const batch = events.slice(start, start + EVENTS_PER_ROW);
    statements.push(
      required("UPDATE sessions SET last_event = last_event + ? WHERE id = ?", batch.length, sessionId),
      required(
        "INSERT INTO events SELECT id, last_event, ? FROM sessions WHERE id = ?",
        content(JSON.stringify(batch)),
        sessionId,
      ),
    );
  }
  return statements;
}

export class Events {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** With `atStep`, appends only while that is the session's last step, so a stale worker adds nothing. */
  append(sessionId: string, events: readonly TimedEvent[], atStep?: number): Promise<boolean> {
    const guard =
      atStep === undefined
        ? []
        : [required("UPDATE sessions SET step = step WHERE id = ? AND step = ?", sessionId, atStep)];
    return this.#database.transact([...guard, ...insertEvents(sessionId, events)], [sessionId]);
  }

  /** The next page of events; empty at the end of the log. */
  async page(sessionId: string, after: number): Promise<SessionEvent[]> {
    const rows = await this.#database.rows<{ last: number; body: string }>(
      `SELECT last, body FROM events WHERE session = ? AND last > ? ORDER BY last LIMIT ${ROWS_PER_READ}`,
      [sessionId, after],
    );
    return rows.flatMap(({ last, body }): SessionEvent[] => {
      const batch = JSON.parse(body) as TimedEvent[];
      const first = last - batch.length + 1;
      return batch
        .map((event, index) => Object.assign(event, { seq: first + index }))
        .filter((event) => event.seq > after);
    });
  }

  /** All the events so far. */
  async *read(sessionId: string, after = 0): AsyncGenerator<SessionEvent> {
    for (let page = await this.page(sessionId, after); page.length > 0; page = await this.page(sessionId, after)) {
      yield* page;
      after += page.length;
    }
  }
}
