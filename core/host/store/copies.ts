// A session's copy of something that lives outside the store, for when a worker cannot get the original. A copy is a
// record whose `previous` stands for its name. So sessions share equal ones, and it goes with the last that holds it.
import type { Hash } from "../../json.ts";
import { type Database, searchable, type Statement, statement } from "./database.ts";
import { hashOf, insertRecords, recordOf } from "./records.ts";

const HELD = "FROM holds JOIN records ON records.hash = holds.hash WHERE session = ? AND previous IN (?)";

export class Copies {
  readonly #database: Database;
  readonly #hashes = new WeakMap<object, Map<string, Hash>>();

  constructor(database: Database) {
    this.#database = database;
  }

  /** Replaces the session's earlier copy of that name. A value can have megabytes, so it is sent only if the store lacks it. */
  async keep(sessionId: string, name: string, value: object): Promise<void> {
    const previous = hashOf(name);
    const hashes = this.#hashes.get(value) ?? new Map<string, Hash>();
    const hash = hashes.get(name) ?? recordOf(value, previous).hash;
    this.#hashes.set(value, hashes.set(name, hash));
    const [state] = await this.#database.rows<{ stored: number; held: number }>(
      `SELECT (SELECT COUNT(*) FROM records WHERE hash IN (?)) AS stored,
       (SELECT COUNT(*) FROM holds WHERE session = sessions.id AND hash IN (?)) AS held FROM sessions WHERE id = ?`,
      [searchable(hash), searchable(hash), sessionId],
    );
    if (!state || Number(state.held) > 0) return;
    const hold: Statement = {
      sql: `INSERT INTO holds SELECT id, hash, step FROM sessions, records WHERE id = ? AND hash IN (?) ON CONFLICT DO NOTHING`,
      params: [sessionId, searchable(hash)],
      records: "holds",
    };
    await this.#database.transact([
      statement(
        `DELETE FROM holds WHERE session = ? AND hash IN (SELECT records.hash ${HELD})`,
        sessionId,
        sessionId,
        searchable(previous),
      ),
      ...(Number(state.stored) > 0 ? [hold] : insertRecords(sessionId, [recordOf(value, previous)])),
    ]);
  }

  /** The record of the session's copy, if it has one. */
  async find(sessionId: string, name: string): Promise<Hash | undefined> {
    const sql = `SELECT records.hash ${HELD} ORDER BY step DESC LIMIT 1`;
    const [row] = await this.#database.rows<{ hash: Hash }>(sql, [sessionId, searchable(hashOf(name))]);
    return row?.hash;
  }
}
