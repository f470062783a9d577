import { type Database, statement } from "./database.ts";

/** The task queues of the workers that a program embeds under one name. */
export interface ProgramQueues {
  /** Where new sessions go. */
  current: string;
  /** Those that the name's sessions had before the store kept its queue, when each home made its own. */
  earlier: string[];
}

/** Remembers each program's task queue, so that a worker on a new disk serves the same one. */
export class Queues {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(name: string): Promise<ProgramQueues | undefined> {
    const [row] = await this.#database.rows<{ body: string }>("SELECT body FROM queues WHERE name = ?", [name]);
    return row && (JSON.parse(row.body) as ProgramQueues);
  }

  /** The first proposal for a name stands, and is what all get back. */
  async propose(name: string, queues: ProgramQueues): Promise<ProgramQueues> {
    const sql = "INSERT INTO queues VALUES (?, ?) ON CONFLICT DO NOTHING";
    await this.#database.transact([statement(sql, name, JSON.stringify(queues))]);
    return (await this.get(name)) ?? queues;
  }
}
