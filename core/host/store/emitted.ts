// Outside events. They belong to a root session, whose subagents take from them too. One that was taken stays for a
// while without its value, so that its key is still known.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import { UsageError } from "../../errors.ts";
import type { Json } from "../../json.ts";
import { outsideEvent } from "../../outside-event.ts";
import { formatCount, oneLine } from "../../text.ts";
import { content, type Database, required, searchable, type Statement, statement } from "./database.ts";
import { hashOf } from "./records.ts";

const MAX_UNTAKEN = 10_000;
const KEYS_KEPT_MS = 30 * 86_400_000;
const UNTAKEN = "FROM emitted WHERE session = ? AND taken_at = 0";

export interface UntakenEvent {
  /** A hash of its name and key. */
  id: string;
  name: string;
  sentAt: number;
}

export interface KeptEvent extends UntakenEvent {
  /** 0 until a script takes it. */
  takenAt: number;
  value?: Json;
}

export function insertEmitted(rootId: string, { id, name, sentAt, takenAt, value }: KeptEvent): Statement {
  const body = takenAt === 0 ? content(JSON.stringify(value ?? null)) : null;
  const sql = `INSERT INTO emitted VALUES (?, ?, (SELECT COALESCE(MAX(number), 0) + 1 ${UNTAKEN}), ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
  return statement(sql, rootId, searchable(id), rootId, content(name), sentAt, takenAt, body);
}

/** For the step that journals the event. That step does not commit if another session of the family took it first. */
export function takeEmitted(rootId: string, id: string): Statement {
  const sql = "UPDATE emitted SET taken_at = ?, body = NULL WHERE session = ? AND id IN (?) AND taken_at = 0";
  return required(sql, Date.now(), rootId, searchable(id));
}

export class Emitted {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Checks and stores an event. False if its key has come before. `defaultKey` is for one that brings none. */
  async add(rootId: string, sent: unknown, defaultKey: string = randomUUID()): Promise<boolean> {
    const { data, error } = outsideEvent.safeParse(sent);
    if (error) throw new UsageError(`That cannot be an event: ${oneLine(z.prettifyError(error), 400)}`);
    const { name, value, key = defaultKey } = data;
    const id = hashOf(JSON.stringify([name, key]));
    const known = "SELECT 1 FROM emitted WHERE session = ? AND id IN (?)";
    const sentAt = Date.now();
    const added = await this.#database.transact([
      // Senders take turns, so that the checks below hold until the commit.
      required("UPDATE sessions SET updated_at = ? WHERE id = ?", sentAt, rootId),
      statement("DELETE FROM emitted WHERE session = ? AND taken_at BETWEEN 1 AND ?", rootId, sentAt - KEYS_KEPT_MS),
      required(
        `UPDATE sessions SET step = step WHERE id = ? AND NOT EXISTS (${known}) AND (SELECT count(*) ${UNTAKEN}) < ${MAX_UNTAKEN}`,
        rootId,
        rootId,
        searchable(id),
        rootId,
      ),
      // A script takes `null` for its timeout.
      insertEmitted(rootId, { id, name, sentAt, takenAt: 0, value: value ?? true }),
    ]);
    if (added || (await this.#database.rows(known, [rootId, searchable(id)])).length > 0) return added;
    throw new UsageError(
      `The session ${rootId} holds ${formatCount(MAX_UNTAKEN)} events that no script has taken, and takes no more. Check that its script runs, and waits for these names.`,
    );
  }

  /** Oldest first. */
  async untaken(rootId: string): Promise<UntakenEvent[]> {
    return this.#database.rows(`SELECT id, name, sent_at AS "sentAt" ${UNTAKEN} ORDER BY number`, [rootId]);
  }

  /** Undefined once it has been taken. */
  async read(rootId: string, id: string): Promise<Json | undefined> {
    const sql = "SELECT body FROM emitted WHERE session = ? AND id IN (?)";
    const [row] = await this.#database.rows<{ body: string | null }>(sql, [rootId, searchable(id)]);
    return row?.body ? (JSON.parse(row.body) as Json) : undefined;
  }

  async *all(rootId: string): AsyncGenerator<KeptEvent> {
    const sql = `SELECT id, name, sent_at AS "sentAt", taken_at AS "takenAt" FROM emitted WHERE session = ? ORDER BY taken_at, number`;
    for (const event of await this.#database.rows<KeptEvent>(sql, [rootId])) {
      const value = event.takenAt === 0 ? await this.read(rootId, event.id) : undefined;
      yield value === undefined ? { ...event, takenAt: event.takenAt || Date.now() } : { ...event, value };
    }
  }
}
