import { type SessionEvent, type TimedEvent, timed } from "../../events.ts";
import type { Session } from "../../session.ts";
import { content, type Database, required, type Statement, statement } from "./database.ts";
import { type Batch, readBatch, writeBatch } from "./event-rows.ts";

const EVENTS_PER_ROW = 500;
const ROWS_PER_READ = 16;

/** Numbering through the session's row makes concurrent writers take turns, so no event appears behind a reader. */
export function insertEvents(sessionId: string, events: readonly TimedEvent[]): Statement[] {
  const statements: Statement[] = [];
  for (let start = 0; start < events.length; start += EVENTS_PER_ROW) {
    const batch = events.slice(start, start + EVENTS_PER_ROW);
    statements.push(
      required("UPDATE sessions SET last_event = last_event + ? WHERE id = ?", batch.length, sessionId),
      required(
        "INSERT INTO events SELECT id, last_event, ? FROM sessions WHERE id = ?",
        content(writeBatch(batch)),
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
    return (await this.#rows(sessionId, after)).flatMap(({ last, batch }): SessionEvent[] => {
      const first = last - batch.length + 1;
      return batch.flatMap((event, index) =>
        event && first + index > after ? [Object.assign(event, { seq: first + index })] : [],
      );
    });
  }

  /** The session's latest event when it was read, or one that has come since. */
  async last({ id, lastEvent }: Pick<Session, "id" | "lastEvent">): Promise<SessionEvent | undefined> {
    return (await this.page(id, lastEvent - 1)).at(-1);
  }

  /** Tells the session's user of something outside any step. */
  async warn(sessionId: string, text: string): Promise<void> {
    await this.append(sessionId, [timed({ type: "notice", level: "warning", text })]);
  }

  /**
   * What drops the oldest `log` events after `after`, until they make up `characters` or a page has been read. Says how many
   * characters that frees, and where to go on.
   */
  async droppingLogs(
    sessionId: string,
    after: number,
    characters: number,
  ): Promise<{ statements: Statement[]; freed: number; after: number }> {
    const statements: Statement[] = [];
    let freed = 0;
    for (const { last, batch } of await this.#rows(sessionId, after)) {
      const kept = batch.map((event) => {
        if (event?.type !== "log" || freed >= characters) return event;
        freed += event.text.length;
        return null;
      });
      const row = "WHERE session = ? AND last = ?";
      if (kept.every((event) => event === null))
        statements.push(statement(`DELETE FROM events ${row}`, sessionId, last));
      else if (kept.some((event, index) => event !== batch[index]))
        statements.push(statement(`UPDATE events SET body = ? ${row}`, content(writeBatch(kept)), sessionId, last));
      if (freed >= characters) break;
      after = last;
    }
    return { statements, freed, after };
  }

  async #rows(sessionId: string, after: number): Promise<{ last: number; batch: Batch }[]> {
    const rows = await this.#database.rows<{ last: number; body: string }>(
      `SELECT last, body FROM events WHERE session = ? AND last > ? ORDER BY last LIMIT ${ROWS_PER_READ}`,
      [sessionId, after],
    );
    return rows.map(({ last, body }) => ({ last, batch: readBatch(body) }));
  }

  /** All the events so far. */
  async *read(sessionId: string, after = 0): AsyncGenerator<SessionEvent> {
    for (let page = await this.page(sessionId, after); page.length > 0; page = await this.page(sessionId, after)) {
      yield* page;
      after = page.at(-1)!.seq;
    }
  }
}
