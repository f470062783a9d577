import type { TimedEvent } from "../../events.ts";
import type { Hash } from "../../json.ts";
import type { Session } from "../../session.ts";
import { type Database, required, type Statement, statement } from "./database.ts";
import { insertEmitted, type KeptEvent } from "./emitted.ts";
import { insertEvents } from "./events.ts";
import { hashOf, MESSAGE, Records } from "./records.ts";
import { insertSession, type NewSession } from "./sessions.ts";

// A row in `holds` says that a session uses a record. A fork does not copy its ancestors' rows: it has one for each
// ancestor, named `session:ID`, which stands for all that the ancestor held up to that row's step.
const LINK = "session:";
const IS_LINK = `hash LIKE '${LINK}%'`;

/** A sweep holds the messages between clients and hosts under this name, with the time that it first saw each as the step. */
const SWEEP = ".sweep";
const IS_MESSAGE = `COALESCE(previous, '') = '${MESSAGE}'`;
const IS_UNHELD = "NOT EXISTS (SELECT 1 FROM holds WHERE holds.hash = records.hash)";

const holding = (...parts: Parameters<typeof statement>): Statement => ({ ...statement(...parts), records: "holds" });
const freeing = (...parts: Parameters<typeof statement>): Statement => ({ ...statement(...parts), records: "frees" });

export interface SessionWithLog extends NewSession {
  events: TimedEvent[];
  emitted?: KeptEvent[];
}

function insertWithLog(session: SessionWithLog): Statement[] {
  const { origin, events, emitted = [] } = session;
  return [
    ...insertSession(session),
    ...insertEvents(origin.id, events),
    ...emitted.map((event) => insertEmitted(origin.id, event)),
  ];
}

/** The sessions with this value in `column`, their rows, and the records that they alone hold. */
function deleteSessions(column: "root" | "id", value: string): Statement[] {
  const theirs = `session IN (SELECT id FROM sessions WHERE ${column} = ?)`;
  return [
    freeing(
      `DELETE FROM records WHERE hash IN (SELECT hash FROM holds WHERE ${theirs})
       AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.hash = records.hash AND NOT ${theirs})`,
      value,
      value,
    ),
    ...["holds", "lap_records", "emitted", "events", "inputs", "calls", "requests", "plans", "disks", "suspects"].map(
      (table) => statement(`DELETE FROM ${table} WHERE ${theirs}`, value),
    ),
    statement(`DELETE FROM sessions WHERE ${column} = ?`, value),
  ];
}

export function deleteSubagent(id: string): Statement[] {
  return deleteSessions("id", id);
}

/** Decides how long records live: for as long as a session holds them, itself or through an ancestor. */
export class Retention {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** Adds all the sessions or none. False if an id is taken. */
  adopt(sessions: SessionWithLog[]): Promise<boolean> {
    return this.#database.transact(sessions.flatMap(insertWithLog));
  }

  /** The fork shares what its parent held up to `step`. False if its id is taken, or the parent is gone. */
  fork(parent: Session, step: number, fork: SessionWithLog): Promise<boolean> {
    const { id } = fork.origin;
    return this.#database.transact([
      required("UPDATE sessions SET step = step WHERE id = ?", parent.id),
      ...insertWithLog({ ...fork, step: parent.step }),
      statement("INSERT INTO disks SELECT ?, body FROM disks WHERE session = ?", id, parent.id),
      holding("INSERT INTO holds VALUES (?, ?, ?)", id, LINK + parent.id, step),
      holding(
        `INSERT INTO holds SELECT ?, hash, CASE WHEN step < ? THEN step ELSE ? END FROM holds WHERE session = ? AND ${IS_LINK}`,
        id,
        step,
        step,
        parent.id,
      ),
    ]);
  }

  /** The ids of a session's forks, and of theirs. */
  async forksOf(sessionId: string): Promise<string[]> {
    const sql = "SELECT session FROM holds WHERE hash = ?";
    return (await this.#database.rows<{ session: string }>(sql, [LINK + sessionId])).map((row) => row.session);
  }

  /** Whether more than `count` sessions work in a folder, not counting subagents. */
  async hasMoreSessions(workspace: string, count: number): Promise<boolean> {
    const sql = "SELECT 1 FROM sessions WHERE workspace = ? AND id = root LIMIT 1 OFFSET ?";
    return (await this.#database.rows(sql, [workspace, count])).length > 0;
  }

  /** The records that a session and its subagents hold, those of its ancestors included. */
  async heldBy(rootId: string): Promise<Set<Hash>> {
    const rows = await this.#database.rows<{ hash: Hash }>(
      `SELECT hash FROM holds WHERE session IN (SELECT id FROM sessions WHERE root = ?) AND NOT ${IS_LINK}
       UNION ALL
       SELECT held.hash FROM holds AS link
       JOIN holds AS held ON held.session = substr(link.hash, ${LINK.length + 1}) AND held.step <= link.step
       WHERE link.session = ? AND link.${IS_LINK} AND NOT held.${IS_LINK}`,
      [rootId, rootId],
    );
    return new Set(rows.map((row) => row.hash));
  }

  /** The reports that a session and its subagents have made for their webhook. */
  async reportsOf(rootId: string): Promise<Hash[]> {
    const candidates = await this.#database.rows<{ hash: Hash }>(
      `SELECT records.hash FROM holds JOIN records ON records.hash = holds.hash
       WHERE session IN (SELECT id FROM sessions WHERE root = ?) AND previous IS NULL
       AND (body LIKE '{"id":"%' OR body LIKE 'sealed:%')`,
      [rootId],
    );
    // SQL cannot look into a sealed record, so each is read, one at a time.
    const records = new Records(this.#database);
    const reports: Hash[] = [];
    for (const { hash } of candidates) {
      const start = /^\{"id":"[^"]*","sessionId":"([^"]*)","state":/.exec((await records.find(hash))?.body ?? "");
      if (start?.[1] === rootId) reports.push(hash);
    }
    return reports;
  }

  /** Removes a session with its subagents. Its forks first take over the holds that they relied on. */
  async remove(rootId: string): Promise<void> {
    const statements = [
      statement("UPDATE sessions SET step = step + 1 WHERE root = ?", rootId),
      holding(
        `INSERT INTO holds SELECT link.session, held.hash, held.step FROM holds AS link
         JOIN holds AS held ON held.session = ? AND held.step <= link.step
         WHERE link.hash = ? AND NOT held.${IS_LINK}
         ON CONFLICT (session, hash) DO UPDATE SET step = excluded.step WHERE excluded.step < holds.step`,
        rootId,
        LINK + rootId,
      ),
      statement("DELETE FROM holds WHERE hash = ?", LINK + rootId),
      ...deleteSessions("root", rootId),
      statement("INSERT INTO deleted VALUES (?) ON CONFLICT DO NOTHING", hashOf(rootId)),
    ];
    await this.#database.transact(statements, [rootId]);
  }

  /**
   * Frees the records that no session holds, and returns how many. A message between a client and a host is held by
   * none and carries no time, so it goes only if a sweep before `seenBefore` already found it.
   */
  async sweep(seenBefore: number): Promise<number> {
    const expired = "SELECT hash FROM holds WHERE session = ? AND step < ?";
    const garbage = `FROM records WHERE hash IN (${expired}) OR (${IS_UNHELD} AND NOT ${IS_MESSAGE})`;
    const [found] = await this.#database.rows<{ count: number }>(`SELECT COUNT(*) AS count ${garbage}`, [
      SWEEP,
      seenBefore,
    ]);
    await this.#database.transact([
      freeing(`DELETE ${garbage}`, SWEEP, seenBefore),
      statement(
        "DELETE FROM holds WHERE session = ? AND NOT EXISTS (SELECT 1 FROM records WHERE records.hash = holds.hash)",
        SWEEP,
      ),
      holding(
        `INSERT INTO holds SELECT ?, hash, CAST(? AS BIGINT) FROM records WHERE ${IS_UNHELD} AND ${IS_MESSAGE}
         ON CONFLICT DO NOTHING`,
        SWEEP,
        Date.now(),
      ),
    ]);
    return Number(found?.count ?? 0);
  }
}
