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
  note: Json | undefined;
  /** The note in the form that the database can compare. */
  noteVersion: string;
  finished: { outcome: Outcome; at: number; bytes: number } | undefined;
}

interface Row {
  claimed: number;
  attempts: number;
  faults: number;
  waits: number;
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

/** Each change is false if the call has moved on since `entry` was read. What is passed as `also` commits with it. */
export class Calls {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async get(id: string): Promise<CallEntry | undefined> {
    const [row] = await this.#database.rows<Row>(`SELECT *, ${NOTE_VERSION} AS note_version FROM calls WHERE id = ?`, [
      id,
    ]);
    if (!row) return undefined;
    const { attempts, faults, waits, note, outcome, finished_at: at } = row;
    return {
      ...(JSON.parse(row.body) as ReleasedCall),
      claimed: row.claimed === 1,
      attempts,
      faults,
      waits,
      note: note === null ? undefined : (JSON.parse(note) as Json),
      noteVersion: row.note_version,
      finished:
        outcome === null ? undefined : { outcome: JSON.parse(outcome) as Outcome, at: at ?? 0, bytes: outcome.length },
    };
  }

  async isOpen(id: string): Promise<boolean> {
    return (await this.#database.rows("SELECT 1 FROM calls WHERE id = ? AND outcome IS NULL", [id])).length > 0;
  }

  /** Begins attempt `entry.attempts + 1`. The claim is durable before the effect, so no claim means that nothing ran. */
  claim(entry: CallEntry, events: TimedEvent[] = [], also: Statement[] = []): Promise<boolean> {
    // The note must be unchanged too, or this attempt could act on one that the last attempt has just replaced.
    const sql = `UPDATE calls SET claimed = 1, attempts = attempts + 1 WHERE ${UNCHANGED} AND ${NOTE_VERSION} = ?`;
    return this.#change(entry, [required(sql, entry.id, entry.attempts, entry.noteVersion), ...also], events);
  }

  keepNote(entry: CallEntry, note: Json): Promise<boolean> {
    const sql = `UPDATE calls SET note = ? WHERE ${UNCHANGED}`;
    return this.#change(entry, [required(sql, content(JSON.stringify(note)), entry.id, entry.attempts)], []);
  }

  /** Records a transient fault. `release` withdraws the claim, when no attempt can have acted. */
  fault(
    entry: CallEntry,
    { release, isWait }: { release: boolean; isWait?: boolean },
    events: TimedEvent[],
    also: Statement[] = [],
  ): Promise<boolean> {
    const sql = `UPDATE calls SET claimed = ?, faults = faults + 1, waits = waits + ? WHERE ${UNCHANGED}`;
    return this.#change(
      entry,
      [required(sql, release ? 0 : 1, isWait ? 1 : 0, entry.id, entry.attempts), ...also],
      events,
    );
  }

  /** The first outcome is final. With `unlessOvertaken`, it is recorded only if no attempt has begun since. */
  finish(
    entry: CallEntry,
    outcome: Outcome,
    events: TimedEvent[],
    unlessOvertaken = false,
    also: Statement[] = [],
  ): Promise<boolean> {
    const sql = `UPDATE calls SET outcome = ?, finished_at = ? WHERE id = ? AND outcome IS NULL${unlessOvertaken ? " AND attempts = ?" : ""}`;
    const changes = [
      required(
        sql,
        content(JSON.stringify(outcome)),
        Date.now(),
        entry.id,
        ...(unlessOvertaken ? [entry.attempts] : []),
      ),
      statement("DELETE FROM requests WHERE call_id = ?", entry.id),
      ...also,
    ];
    return this.#change(entry, changes, events);
  }

  #change(entry: CallEntry, changes: Statement[], events: TimedEvent[]): Promise<boolean> {
    // Every transaction takes the session's row first, so that no two can deadlock.
    const statements = [...insertEvents(entry.sessionId, events), ...changes];
    return this.#database.transact(statements, events.length > 0 ? [entry.sessionId] : []);
  }
}
