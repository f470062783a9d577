import type { TimedEvent } from "../../events.ts";
import type { Json } from "../../json.ts";
import type { Outcome, Recovery } from "../../tools.ts";
import { content, type Database, required, type Statement, statement } from "./database.ts";
import { insertEvents } from "./events.ts";

/** A call that a script has released to run as an activity. Its row goes when its outcome enters the journal. */
export interface ReleasedCall {
  id: string;
  /** The id that its tool gets. A call of format 1 has only `id`. */
  callId?: string;
  sessionId: string;
  /** The script's id, unless the model made the call directly. */
  parent?: string;
  ordinal: number;
  name: string;
  args: Json;
  summary: string;
  recovery: Recovery;
  releasedAt: number;
  /** Attempts that failed while the call ran inside its script's own activity. */
  priorFaults: number;
  /** For a call that a person approved: the digest of what they saw. */
  seal?: string;
  /** It was made before the store was restored, so it starts with a claim, and with its outcome if that is known. */
  madeBefore?: { outcome?: Outcome };
}

export interface CallEntry extends ReleasedCall {
  /** An attempt may have acted. */
  claimed: boolean;
  /** Attempts begun. Each one claims the next number, so it also tells which attempt owns the call. */
  attempts: number;
  faults: number;
  /** Those of the faults in which it was only told to wait. */
  waits: number;
  /** Until then, no attempt is to begin: one is at work with no activity to show for it, or a backoff lasts. */
  notBefore: number;
  note: Json | undefined;
  /** The note in the form that the database can compare. */
  noteVersion: string;
  finished: { outcome: Outcome; at: number; bytes: number } | undefined;
}

/** It fails, and takes its whole transaction with it, if the call has moved on since its entry was read. */
export interface CallChange {
  statements: Statement[];
  events: TimedEvent[];
}

interface Row {
  claimed: number;
  attempts: number;
  faults: number;
  waits: number;
  not_before: number;
  note: string | null;
  note_version: string;
  finished_at: number | null;
  outcome: string | null;
  body: string;
}

export function insertCall(call: ReleasedCall): Statement {
  const { id, sessionId, priorFaults, madeBefore, releasedAt } = call;
  const sql = `INSERT INTO calls (id, session, claimed, attempts, faults, finished_at, outcome, body)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?)`;
  const progress = [madeBefore ? 1 : 0, priorFaults, priorFaults];
  const end = madeBefore?.outcome ? [releasedAt, content(JSON.stringify(madeBefore.outcome))] : [null, null];
  return statement(sql, id, sessionId, ...progress, ...end, content(JSON.stringify(call)));
}

export function deleteCall(id: string): Statement {
  return statement("DELETE FROM calls WHERE id = ?", id);
}

/** With a character before it, sealed text is read as it is stored. */
const NOTE_VERSION = "'=' || COALESCE(note, '')";
const UNCHANGED = "id = ? AND attempts = ? AND outcome IS NULL";
const SELECT = `SELECT *, ${NOTE_VERSION} AS note_version FROM calls`;

function entryOf(row: Row): CallEntry {
  const { attempts, faults, waits, note, outcome, finished_at: at } = row;
  return {
    ...(JSON.parse(row.body) as ReleasedCall),
    claimed: row.claimed === 1,
    attempts,
    faults,
    waits,
    notBefore: row.not_before,
    note: note === null ? undefined : (JSON.parse(note) as Json),
    noteVersion: row.note_version,
    finished:
      outcome === null ? undefined : { outcome: JSON.parse(outcome) as Outcome, at: at ?? 0, bytes: outcome.length },
  };
}

/** What `get` gives for a new call that has not been tried, once it has been inserted. */
export function untriedEntry(call: ReleasedCall): CallEntry {
  const progress = { claimed: false, attempts: 0, faults: 0, waits: 0, notBefore: 0 };
  return { ...call, ...progress, note: undefined, noteVersion: "=", finished: undefined };
}

/** Begins attempt `entry.attempts + 1`. The claim is durable before the effect, so no claim means that nothing ran. */
export function claimOf(entry: CallEntry, events: TimedEvent[] = []): CallChange {
  // The note must be unchanged too, or this attempt could act on one that the last attempt has just replaced.
  const sql = `UPDATE calls SET claimed = 1, attempts = attempts + 1 WHERE ${UNCHANGED} AND ${NOTE_VERSION} = ?`;
  return { statements: [required(sql, entry.id, entry.attempts, entry.noteVersion)], events };
}

/** The first outcome is final. With `unlessOvertaken`, it is recorded only if no attempt has begun since. */
export function finishOf(
  entry: CallEntry,
  outcome: Outcome,
  events: TimedEvent[],
  unlessOvertaken: boolean,
): CallChange {
  const sql = `UPDATE calls SET outcome = ?, finished_at = ? WHERE id = ? AND outcome IS NULL${unlessOvertaken ? " AND attempts = ?" : ""}`;
  const params = [content(JSON.stringify(outcome)), Date.now(), entry.id, ...(unlessOvertaken ? [entry.attempts] : [])];
  return {
    statements: [required(sql, ...params), statement("DELETE FROM requests WHERE call_id = ?", entry.id)],
    events,
  };
}

function takeRowOf(sessionId: string): Statement {
  return statement("UPDATE sessions SET step = step WHERE id = ?", sessionId);
}

/** Each change is false if the call has moved on since `entry` was read. */
export class Calls {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(id: string): Promise<CallEntry | undefined> {
    const [row] = await this.#database.rows<Row>(`${SELECT} WHERE id = ?`, [id]);
    return row && entryOf(row);
  }

  /** Those with no outcome, in the order in which the session's script asked for them. */
  async openIn(sessionId: string): Promise<CallEntry[]> {
    const rows = await this.#database.rows<Row>(`${SELECT} WHERE session = ? AND outcome IS NULL`, [sessionId]);
    return rows.map(entryOf).sort((a, b) => a.ordinal - b.ordinal);
  }

  /** The ids of those whose outcome the session's script has yet to take. */
  async endedIn(sessionId: string): Promise<string[]> {
    const sql = "SELECT id FROM calls WHERE session = ? AND outcome IS NOT NULL";
    return (await this.#database.rows<{ id: string }>(sql, [sessionId])).map(({ id }) => id);
  }

  async isOpen(id: string): Promise<boolean> {
    return (await this.#database.rows("SELECT 1 FROM calls WHERE id = ? AND outcome IS NULL", [id])).length > 0;
  }

  claim(entry: CallEntry): Promise<boolean> {
    return this.apply(entry.sessionId, claimOf(entry));
  }

  keepNote(entry: CallEntry, note: Json): Promise<boolean> {
    const sql = `UPDATE calls SET note = ? WHERE ${UNCHANGED}`;
    return this.#database.transact([required(sql, content(JSON.stringify(note)), entry.id, entry.attempts)]);
  }

  /** Records a transient fault. `release` withdraws the claim, when no attempt can have acted. `also` commits with it. */
  fault(
    entry: CallEntry,
    { release, isWait }: { release: boolean; isWait?: boolean },
    events: TimedEvent[],
    also: Statement[] = [],
  ): Promise<boolean> {
    const sql = `UPDATE calls SET claimed = ?, faults = faults + 1, waits = waits + ? WHERE ${UNCHANGED}`;
    const statements = [required(sql, release ? 0 : 1, isWait ? 1 : 0, entry.id, entry.attempts), ...also];
    return this.apply(entry.sessionId, { statements, events });
  }

  /** Keeps other attempts from beginning until `time`. */
  async holdBack(id: string, time: number): Promise<void> {
    await this.#database.transact([statement("UPDATE calls SET not_before = ? WHERE id = ?", time, id)]);
  }

  finish(entry: CallEntry, outcome: Outcome, events: TimedEvent[], unlessOvertaken = false): Promise<boolean> {
    return this.apply(entry.sessionId, finishOf(entry, outcome, events, unlessOvertaken));
  }

  /** Commits all of the changes, or none. */
  apply(sessionId: string, ...changes: CallChange[]): Promise<boolean> {
    const events = changes.flatMap((change) => change.events);
    // Whatever changes more than one row takes the session's first, so that no two can deadlock. Events do so anyway.
    const first = events.length > 0 || changes.length < 2 ? insertEvents(sessionId, events) : [takeRowOf(sessionId)];
    const statements = [...first, ...changes.flatMap((change) => change.statements)];
    return this.#database.transact(statements, events.length > 0 ? [sessionId] : []);
  }
}
