import type { Session } from "../../session.ts";
import { type Database, required, type Statement, statement } from "./database.ts";

/** The time between two restores of a store. */
interface Epoch {
  /** 0 at first, and then the time at which the restore was noticed. So no two differ only in what a restore lost. */
  number: number;
  /** The database's `copyId` in this epoch. Null until a worker has looked. */
  copy: string | null;
}

/** A session that has to be held, because it may have done more than the store knows. */
export interface Suspect {
  /** The step that the store went back to, and that step's epoch. */
  step: number;
  epoch: number;
}

function insertSuspect({ id, step }: Session, epoch: number): Statement {
  const sql =
    "INSERT INTO suspects SELECT id, CAST(? AS BIGINT), CAST(? AS BIGINT) FROM sessions WHERE id = ? ON CONFLICT DO NOTHING";
  return statement(sql, step, epoch, id);
}

export class Epochs {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async current(): Promise<Epoch> {
    const [epoch] = await this.#database.rows<Epoch>("SELECT number, copy FROM epochs ORDER BY number DESC LIMIT 1");
    return epoch!;
  }

  async noteFirstCopy(copy: string): Promise<void> {
    await this.#database.transact([statement("UPDATE epochs SET copy = ? WHERE copy IS NULL", copy)]);
  }

  /** Ends the epoch `last`, with `open` as suspects. It does nothing if another has ended it first. */
  async begin(next: Epoch, last: number, open: Session[]): Promise<void> {
    await this.#database.transact([
      required("INSERT INTO epochs VALUES (?, ?, ?) ON CONFLICT DO NOTHING", next.number, last, next.copy),
      ...open.map((session) => insertSuspect(session, last)),
    ]);
  }

  async addSuspect(session: Session, epoch: number): Promise<void> {
    await this.#database.transact([insertSuspect(session, epoch)]);
  }

  async suspect(sessionId: string): Promise<Suspect | undefined> {
    return (await this.#database.rows<Suspect>("SELECT step, epoch FROM suspects WHERE session = ?", [sessionId]))[0];
  }

  async suspectIds(): Promise<string[]> {
    return (await this.#database.rows<{ session: string }>("SELECT session FROM suspects")).map((row) => row.session);
  }

  async dropSuspect(sessionId: string): Promise<void> {
    await this.#database.transact([statement("DELETE FROM suspects WHERE session = ?", sessionId)]);
  }
}
