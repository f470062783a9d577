import { createHash, randomUUID } from "node:crypto";
import type { Hash } from "../../json.ts";
import { type Database, type Statement, statement } from "./database.ts";

/** Immutable, and addressed by its content and the record before it. */
export interface StoredRecord {
  hash: Hash;
  previous: Hash | undefined;
  /** JSON text. */
  body: string;
}

export function hashOf(text: string): Hash {
  return createHash("sha256").update(text).digest("hex");
}

export function recordOf(value: unknown, previous?: Hash): StoredRecord {
  const body = JSON.stringify(value);
  const hash = createHash("sha256")
    .update(`${previous ?? ""}\n`)
    .update(body)
    .digest("hex");
  return { hash, previous, body };
}

const HOLD = "INSERT INTO holds SELECT id, ?, step FROM sessions WHERE id = ? ON CONFLICT DO NOTHING";

/** A session holds each record that it writes, from its current step on. A record that none holds can be freed. */
export function insertRecords(sessionId: string, records: Iterable<StoredRecord>): Statement[] {
  return [...records].flatMap(({ hash, previous, body }): Statement[] => [
    statement("INSERT INTO records VALUES (?, ?, ?) ON CONFLICT DO NOTHING", hash, previous ?? null, body),
    { sql: HOLD, params: [hash, sessionId], records: "holds" },
  ]);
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
    const record = recordOf({ nonce: randomUUID(), value });
    await this.put("", [record]);
    return record.hash;
  }

  async peek<Value>(hash: Hash): Promise<Value> {
    return (await this.get<{ value: Value }>(hash)).value;
  }

  async discard(hash: Hash): Promise<void> {
    await this.#database.transact([statement("DELETE FROM records WHERE hash = ?", hash)]);
  }

  async find(hash: Hash): Promise<StoredRecord | undefined> {
    type Row = { previous: Hash | null; body: string };
    const [row] = await this.#database.rows<Row>("SELECT previous, body FROM records WHERE hash = ?", [hash]);
    return row && { hash, previous: row.previous ?? undefined, body: row.body };
  }

  async get<Value>(hash: Hash): Promise<Value> {
    const record = await this.find(hash);
    if (!record) throw new Error(`The store has no record ${hash}.`);
    return JSON.parse(record.body) as Value;
  }

  /** The hashes of a chain, oldest first, from after `known` if the chain passes through it. No body is read. */
  async chain(head: Hash | undefined, known: Hash = ""): Promise<{ hashes: Hash[]; continues: boolean }> {
    if (head === undefined || head === known) return { hashes: [], continues: head === known };
    const rows = await this.#database.rows<{ hash: Hash; previous: Hash | null }>(
      `WITH RECURSIVE chain (hash, previous, depth) AS (
         SELECT hash, previous, 0 FROM records WHERE hash = ?
         UNION ALL
         SELECT records.hash, records.previous, depth + 1 FROM chain JOIN records ON records.hash = chain.previous
         WHERE chain.previous <> ?
       ) SELECT hash, previous FROM chain ORDER BY depth DESC`,
      [head, known],
    );
    return { hashes: rows.map((row) => row.hash), continues: rows[0]?.previous === known };
  }

  /** A chain's values, oldest first, read one at a time. */
  async *readChain<Value>(head: Hash | undefined): AsyncGenerator<Value> {
    for (const hash of (await this.chain(head)).hashes) yield await this.get<Value>(hash);
  }
}
