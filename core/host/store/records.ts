import { randomUUID } from "node:crypto";
import type { Hash } from "../../json.ts";
import { sha256 } from "../sha256.ts";
import { content, type Database, searchable, type Statement, statement } from "./database.ts";
import { withShared } from "./shared.ts";

/** Immutable, and addressed by its content and the record before it. */
export interface StoredRecord {
  hash: Hash;
  previous: Hash | undefined;
  /** JSON text. */
  body: string;
}

export function hashOf(text: string): Hash {
  return sha256(text);
}

export function recordOf(value: unknown, previous?: Hash): StoredRecord {
  const body = JSON.stringify(value);
  return { hash: hashOf(`${previous ?? ""}\n${body}`), previous, body };
}

/** Stands as `previous` in a message between a client and a host. */
export const MESSAGE = "message";

/** A slice can share thousands of values, and each statement is a trip to the server. */
const INSERTED_AT_ONCE = 32;

/** A session holds each record that it writes, from its current step on. A record that none holds can be freed. */
export function insertRecords(sessionId: string, records: Iterable<StoredRecord>): Statement[] {
  // In one order, so that two sessions which write the same records cannot deadlock.
  const left = [...records].sort((a, b) => (a.hash < b.hash ? -1 : 1));
  const statements: Statement[] = [];
  while (left.length > 0) {
    const batch = left.splice(0, left.length >= INSERTED_AT_ONCE ? INSERTED_AT_ONCE : 1);
    const rows = (row: string): string => batch.map(() => row).join();
    const values = batch.flatMap(({ hash, previous, body }) => [
      searchable(hash),
      previous === undefined ? null : searchable(previous),
      content(body),
    ]);
    statements.push(statement(`INSERT INTO records VALUES ${rows("(?, ?, ?)")} ON CONFLICT DO NOTHING`, ...values), {
      sql: `INSERT INTO holds SELECT id, held.column1, step FROM sessions, (VALUES ${rows("(?)")}) AS held
        WHERE id = ? ON CONFLICT DO NOTHING`,
      params: [...batch.map(({ hash }) => searchable(hash)), sessionId],
      records: "holds",
    });
  }
  return statements;
}

export class Records {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async put(sessionId: string, records: StoredRecord[]): Promise<void> {
    await this.#database.transact(insertRecords(sessionId, records));
  }

  /** For a message between a client and a host, which no session holds. Read it with `peek`, then `discard` it. */
  async post(value: unknown): Promise<Hash> {
    const { hash, body } = recordOf({ nonce: randomUUID(), value });
    await this.#database.transact([
      statement("INSERT INTO records VALUES (?, ?, ?)", searchable(hash), MESSAGE, content(body)),
    ]);
    return hash;
  }

  async peek<Value>(hash: Hash): Promise<Value> {
    return (await this.get<{ value: Value }>(hash)).value;
  }

  async discard(hash: Hash): Promise<void> {
    await this.#database.transact([statement("DELETE FROM records WHERE hash IN (?)", searchable(hash))]);
  }

  async find(hash: Hash): Promise<StoredRecord | undefined> {
    type Row = { previous: Hash | null; body: string };
    const [row] = await this.#database.rows<Row>("SELECT previous, body FROM records WHERE hash IN (?) LIMIT 1", [
      searchable(hash),
    ]);
    return row && { hash, previous: row.previous ?? undefined, body: row.body };
  }

  async get<Value>(hash: Hash): Promise<Value> {
    const record = await this.find(hash);
    if (!record) throw new Error(`The store has no record ${hash}.`);
    return JSON.parse(record.body) as Value;
  }

  /** The hashes of a chain, oldest first, from after `known` if the chain passes through it. No body is read. */
  async chain(head: Hash | undefined, known: Hash = ""): Promise<{ hashes: Hash[]; continues: boolean }> {
    let hashes: Hash[] = [];
    let next = head;
    // One query follows the links that were written under one key, or in clear.
    while (next !== undefined && next !== known) {
      const rows = await this.#links(next, known);
      hashes = rows.map((row) => row.hash).concat(hashes);
      next = rows[0]?.previous ?? undefined;
    }
    return { hashes, continues: next === known };
  }

  #links(head: Hash, known: Hash): Promise<{ hash: Hash; previous: Hash | null }[]> {
    return this.#database.rows(
      `WITH RECURSIVE chain (hash, previous, depth) AS (
         SELECT hash, previous, 0 FROM records WHERE hash = (SELECT min(hash) FROM records WHERE hash IN (?))
         UNION ALL
         SELECT records.hash, records.previous, depth + 1 FROM chain JOIN records ON records.hash = chain.previous
         WHERE chain.previous NOT IN (?)
       ) SELECT hash, previous FROM chain ORDER BY depth DESC`,
      [searchable(head), searchable(known)],
    );
  }

  /** A chain's values, oldest first and each with what it shares, read one at a time. */
  async *readChain<Value>(head: Hash | undefined): AsyncGenerator<Value> {
    for (const hash of (await this.chain(head)).hashes)
      yield await withShared(await this.get<Value>(hash), (shared) => this.get(shared));
  }
}
