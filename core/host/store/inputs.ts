import type { Input, NumberedInput } from "../../session.ts";
import { content, type Database, required } from "./database.ts";
import { insertRecords, type StoredRecord } from "./records.ts";

export interface Receipt {
  id: string;
  number: number;
  /** The end of the session's log when the input arrived. */
  afterEvent: number;
}

const ID_STARTS_WITH = "session = ? AND substr(inputs.id, 1, CAST(? AS INTEGER)) = ?";

export class Inputs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /**
   * Stores an input once under the id that its sender chose. Undefined if there is no such session, or if another
   * input's id starts with `uniquePrefix`.
   */
  async add(
    sessionId: string,
    id: string,
    input: Input,
    records: StoredRecord[],
    uniquePrefix?: string,
  ): Promise<Receipt | undefined> {
    const statements = [
      required("UPDATE sessions SET last_input = last_input + 1, updated_at = ? WHERE id = ?", Date.now(), sessionId),
      required(
        "INSERT INTO inputs SELECT id, last_input, ?, last_event, ? FROM sessions WHERE id = ? ON CONFLICT DO NOTHING",
        id,
        content(JSON.stringify(input)),
        sessionId,
      ),
      ...insertRecords(sessionId, records),
    ];
    if (uniquePrefix !== undefined) {
      const sql = `UPDATE sessions SET step = step WHERE id = ? AND (SELECT count(*) FROM inputs WHERE ${ID_STARTS_WITH}) = 1`;
      statements.push(required(sql, sessionId, sessionId, uniquePrefix.length, uniquePrefix));
    }
    await this.#database.transact(statements, [sessionId]);
    return (await this.startingWith(sessionId, id)).find((receipt) => receipt.id === id);
  }

  async startingWith(sessionId: string, prefix: string): Promise<Receipt[]> {
    const rows = await this.#database.rows<{ id: string; number: number; after_event: number }>(
      `SELECT id, number, after_event FROM inputs WHERE ${ID_STARTS_WITH}`,
      [sessionId, prefix.length, prefix],
    );
    return rows.map(({ id, number, after_event }) => ({ id, number, afterEvent: after_event }));
  }

  async receiptOf(sessionId: string, number: number): Promise<Receipt | undefined> {
    const [row] = await this.#database.rows<{ id: string; after_event: number }>(
      "SELECT id, after_event FROM inputs WHERE session = ? AND number = ?",
      [sessionId, number],
    );
    return row && { id: row.id, number, afterEvent: row.after_event };
  }

  async after(sessionId: string, number: number): Promise<NumberedInput[]> {
    const rows = await this.#database.rows<{ number: number; body: string }>(
      "SELECT number, body FROM inputs WHERE session = ? AND number > ? ORDER BY number",
      [sessionId, number],
    );
    return rows.map((row) => ({ ...(JSON.parse(row.body) as Input), number: row.number }));
  }
}
