import type { Input, NumberedInput } from "../../session.ts";
import { type Database, required } from "./database.ts";
import { insertRecords, type StoredRecord } from "./records.ts";

interface Receipt {
  number: number;
  /** The end of the session's log when the input arrived. */
  afterEvent: number;
}

export class Inputs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Stores an input once under the id that its sender chose. Undefined if there is no such session. */
  async add(sessionId: string, id: string, input: Input, records: StoredRecord[]): Promise<Receipt | undefined> {
    const statements = [
      required("UPDATE sessions SET last_input = last_input + 1, updated_at = ? WHERE id = ?", Date.now(), sessionId),
      required(
        "INSERT INTO inputs SELECT id, last_input, ?, last_event, ? FROM sessions WHERE id = ? ON CONFLICT DO NOTHING",
        id,
        JSON.stringify(input),
        sessionId,
      ),
      ...insertRecords(sessionId, records),
    ];
    await this.#database.transact(statements, [sessionId]);
    const [row] = await this.#database.rows<{ number: number; after_event: number }>(
      "SELECT number, after_event FROM inputs WHERE session = ? AND id = ?",
      [sessionId, id],
    );
    return row && { number: row.number, afterEvent: row.after_event };
  }

  /** The ids of a session's inputs that start with `prefix`. */
  async idsFrom(sessionId: string, prefix: string): Promise<string[]> {
    const sql = "SELECT id FROM inputs WHERE session = ? AND substr(id, 1, CAST(? AS INTEGER)) = ?";
    return (await this.#database.rows<{ id: string }>(sql, [sessionId, prefix.length, prefix])).map((row) => row.id);
  }

  async after(sessionId: string, number: number): Promise<NumberedInput[]> {
    const rows = await this.#database.rows<{ number: number; body: string }>(
      "SELECT number, body FROM inputs WHERE session = ? AND number > ? ORDER BY number",
      [sessionId, number],
    );
    return rows.map((row) => ({ ...(JSON.parse(row.body) as Input), number: row.number }));
  }
}
