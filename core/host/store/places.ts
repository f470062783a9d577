import { type Database, required, type Statement, statement } from "./database.ts";

/** At most `size` places are taken under its name at any time, by all workers together. */
export interface Quota {
  name: string;
  size: number;
}

/** Each place expires by itself, so that a worker which dies holds none for long. */
export class Places {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** When the quota has room at the latest, as things stand. Undefined if it has some now. */
  async fullUntil({ name, size }: Quota): Promise<number | undefined> {
    const [row] = await this.#database.rows<{ expires_at: number }>(
      "SELECT expires_at FROM places WHERE quota = ? AND expires_at > ? ORDER BY expires_at DESC LIMIT 1 OFFSET ?",
      [name, Date.now(), size - 1],
    );
    return row?.expires_at;
  }

  /** Takes a place in every quota, or in none. */
  take(holder: string, wanted: (Quota & { expiresAt: number })[]): Promise<boolean> {
    const statements = wanted.flatMap(({ name, size, expiresAt }): Statement[] => [
      { ...statement("DELETE FROM places WHERE quota = ? AND expires_at <= ?", name, Date.now()), lock: name },
      required(
        "INSERT INTO places SELECT ?, ?, CAST(? AS BIGINT) WHERE (SELECT COUNT(*) FROM places WHERE quota = ?) < ?",
        name,
        holder,
        expiresAt,
        name,
        size,
      ),
    ]);
    return this.#database.transact(statements);
  }

  async forgetExpired(): Promise<void> {
    await this.#database.transact([statement("DELETE FROM places WHERE expires_at <= ?", Date.now())]);
  }

  async move(holder: string, held: { name: string; expiresAt: number }[]): Promise<void> {
    const sql = "UPDATE places SET expires_at = ? WHERE quota = ? AND holder = ?";
    await this.#database.transact(held.map(({ name, expiresAt }) => statement(sql, expiresAt, name, holder)));
  }
}
