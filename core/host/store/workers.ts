import { type Database, statement } from "./database.ts";

export interface WorkerEntry {
  id: string;
  queue: string;
  startedAt: number;
  /** When it last said that it runs. */
  seenAt: number;
  /** The tools that it has for every session. */
  tools: string[];
}

/** Lets the workers of a queue know of each other's tools. */
export class Workers {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Adds or renews an entry, and forgets all that were last seen before `forgetBefore`. */
  async announce({ id, queue, seenAt, ...body }: WorkerEntry, forgetBefore: number): Promise<void> {
    await this.#database.transact([
      statement("DELETE FROM workers WHERE id = ? OR seen_at < ?", id, forgetBefore),
      statement("INSERT INTO workers VALUES (?, ?, ?, ?)", id, queue, seenAt, JSON.stringify(body)),
    ]);
  }

  async of(queue: string): Promise<WorkerEntry[]> {
    const rows = await this.#database.rows<{ id: string; seen_at: number; body: string }>(
      "SELECT id, seen_at, body FROM workers WHERE queue = ?",
      [queue],
    );
    return rows.map(({ id, seen_at: seenAt, body }) => ({ ...(JSON.parse(body) as WorkerEntry), id, queue, seenAt }));
  }
}
