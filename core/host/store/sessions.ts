import type { TimedEvent } from "../../events.ts";
import { scriptOf } from "../../phases.ts";
import {
  type Answer,
  type Checkpoint,
  isActive,
  type Request,
  rootOf,
  type SealedSecrets,
  SCORECARD_PREFIX,
  type Session,
  type SessionOrigin,
  type SessionState,
} from "../../session.ts";
import { deleteCall, insertCall, type ReleasedCall } from "./calls.ts";
import { content, type Database, type Param, required, type Statement, statement } from "./database.ts";
import { recordStepVerdicts } from "./decisions.ts";
import { insertEvents } from "./events.ts";
import { interruptSessions } from "./interruptions.ts";
import { insertPlan, type StoredPlan, withdrawPlan } from "./plans.ts";
import { hashOf, insertRecords, type StoredRecord } from "./records.ts";
import { answerRequest, deleteRequest, insertRequests } from "./requests.ts";
import { allOf, type Condition, olderThan, type Position, type Scope, within } from "./scope.ts";
import { bookSpending } from "./spending.ts";
import { secretsParam } from "./secrets.ts";
import { upgradeCheckpoint } from "./upgrade.ts";

export interface NewSession {
  origin: SessionOrigin;
  checkpoint: Checkpoint;
  records: StoredRecord[];
  rules?: string[];
  secrets?: SealedSecrets;
  step?: number;
}

/** All that one step changes. */
export interface StepChanges {
  checkpoint: Checkpoint;
  /** These run before the rest is written, so they cannot drop a record that the step itself uses. */
  first: Statement[];
  records: Map<string, StoredRecord>;
  events: TimedEvent[];
  released: ReleasedCall[];
  /** The claims of released calls that start as soon as the step commits. */
  claims: Statement[];
  requests: Request[];
  /** Calls and requests whose outcomes are now in the journal. */
  takenCalls: string[];
  takenRequests: string[];
  /** Drops every request and plan of the session, when its script ends. */
  withdrawRequests: boolean;
  plan?: StoredPlan;
  subagents: NewSession[];
  /** Subagents to mark as cancelled before their first step. */
  neverStarted: Session[];
  /** A subagent's report to its caller. */
  report?: { requestId: string; answer: Answer };
}

export function noChanges(checkpoint: Checkpoint): StepChanges {
  const lists = { events: [], released: [], requests: [], takenCalls: [], takenRequests: [], subagents: [] };
  return { checkpoint, records: new Map(), withdrawRequests: false, neverStarted: [], first: [], claims: [], ...lists };
}

const PROJECT_RULES = "(SELECT rules FROM projects WHERE projects.workspace = sessions.workspace) AS project_rules";

interface Row {
  origin: string;
  step: number;
  last_event: number;
  last_input: number;
  updated_at: number;
  rules: string;
  project_rules: string | null;
  secrets_version: number;
  interruptions: number;
  checkpoint: string;
}

function sessionOf(row: Row): Session {
  return {
    ...(JSON.parse(row.origin) as SessionOrigin),
    step: row.step,
    checkpoint: upgradeCheckpoint(JSON.parse(row.checkpoint)),
    rules: JSON.parse(row.rules) as string[],
    projectRules: JSON.parse(row.project_rules ?? "[]") as string[],
    secretsVersion: row.secrets_version,
    interruptions: row.interruptions,
    lastEvent: row.last_event,
    lastInput: row.last_input,
    updatedAt: row.updated_at,
  };
}

export function insertSession({ origin, checkpoint, records, rules = [], secrets, step = 0 }: NewSession): Statement[] {
  const sql = `INSERT INTO sessions
    (id, root, workspace, owner, secrets, origin, step, last_event, last_input, updated_at, rules, checkpoint)
    VALUES (?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
  const identity = [
    origin.id,
    rootOf(origin),
    origin.workspace,
    origin.user ?? null,
    secretsParam(secrets),
    content(JSON.stringify(origin)),
  ];
  const progress = [
    step,
    checkpoint.inbox,
    Date.now(),
    content(JSON.stringify(rules)),
    content(JSON.stringify(checkpoint)),
  ];
  return [required(sql, ...identity, ...progress), ...insertRecords(origin.id, records)];
}

function cancelUnstarted({ id, checkpoint }: Session): Statement {
  const cancelled: Checkpoint = { ...checkpoint, state: "cancelled", queue: [] };
  return statement(
    "UPDATE sessions SET checkpoint = ? WHERE id = ? AND step = 0",
    content(JSON.stringify(cancelled)),
    id,
  );
}

interface SessionFilter extends Scope {
  idPrefix?: string;
  scorecard?: boolean;
  /** Leaves out those that cannot be in this state. Only its checkpoint and requests say whether one is. */
  state?: SessionState;
  after?: Position;
  limit?: number;
}

/** The columns `state` and `read_input`. */
function standingOf(checkpoint: Checkpoint): Param[] {
  return [isActive({ checkpoint, lastInput: checkpoint.inbox }) ? "running" : checkpoint.state, checkpoint.inbox];
}

/** A step that claims calls holds only if nothing has interrupted its sprint. It spares the indexes by time. */
function advanceRow({ id, step, interruptions }: Session, { checkpoint, claims }: StepChanges): Statement {
  const sql = "UPDATE sessions SET step = step + 1, checkpoint = ?, state = ?, read_input = ?";
  const values = [content(JSON.stringify(checkpoint)), ...standingOf(checkpoint)];
  return claims.length > 0
    ? required(`${sql} WHERE id = ? AND step = ? AND interruptions = ?`, ...values, id, step, interruptions)
    : required(`${sql}, updated_at = ? WHERE id = ? AND step = ?`, ...values, Date.now(), id, step);
}

function mayBe(state: SessionState): Condition {
  if (state === "waiting") return ["id IN (SELECT root FROM requests WHERE answered = 0 AND kind <> 'subagent')"];
  return [`state IS NULL OR state = ?${state === "running" ? " OR last_input > read_input" : ""}`, state];
}

export class Sessions {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** False if the id is taken. */
  create(session: NewSession): Promise<boolean> {
    return this.#database.transact(insertSession(session));
  }

  async get(id: string): Promise<Session | undefined> {
    return (await this.#select("id = ?", [id]))[0];
  }

  async wasDeleted(id: string): Promise<boolean> {
    return (await this.#database.rows("SELECT 1 FROM deleted WHERE id_hash = ?", [hashOf(id)])).length > 0;
  }

  /** Sessions that people started, the most recently used first. */
  list({ idPrefix, scorecard, state, after, limit = 1_000_000, ...scope }: SessionFilter = {}): Promise<Session[]> {
    const { sql, params } = allOf([
      ["id = root"],
      ...within(scope),
      idPrefix !== undefined && ["substr(id, 1, CAST(? AS INTEGER)) = ?", idPrefix.length, idPrefix],
      scorecard !== undefined && [`id ${scorecard ? "LIKE" : "NOT LIKE"} ?`, `${SCORECARD_PREFIX}%`],
      state && mayBe(state),
      after && olderThan("updated_at", after),
    ]);
    return this.#select(`${sql} ORDER BY updated_at DESC, id LIMIT ?`, [...params, limit]);
  }

  /** All the subagents under a session, at any depth. */
  subagentsOf(rootId: string): Promise<Session[]> {
    return this.#select("root = ? AND id <> root ORDER BY id", [rootId]);
  }

  /** A session if it is running, and the subagents that it waits for, at any depth. */
  async runningIn(id: string): Promise<Session[]> {
    const session = await this.get(id);
    if (session?.checkpoint.state !== "running") return [];
    const subagents = scriptOf(session.checkpoint.turn)?.subagents ?? [];
    return [session, ...(await Promise.all(subagents.map((subagent) => this.runningIn(subagent)))).flat()];
  }

  /** Commits the step after `session.step`. False, with nothing changed, if another has committed it. */
  commit(session: Session, changes: StepChanges): Promise<boolean> {
    const { id } = session;
    const { report } = changes;
    const statements = [
      advanceRow(session, changes),
      ...changes.first,
      ...insertRecords(id, changes.records.values()),
      ...insertEvents(id, changes.events),
      ...changes.takenCalls.map(deleteCall),
      ...changes.released.map(insertCall),
      ...changes.claims,
      ...changes.takenRequests.map(deleteRequest),
      ...(changes.withdrawRequests ? ["requests", "plans"] : []).map((table) =>
        statement(`DELETE FROM ${table} WHERE session = ?`, id),
      ),
      // The plan that waited does not show a call that asks only now.
      ...(changes.requests.some(({ kind }) => kind === "approval") ? [withdrawPlan(id)] : []),
      ...(changes.plan ? insertPlan(session, changes.plan) : []),
      ...insertRequests(session, changes.requests),
      ...changes.subagents.flatMap(insertSession),
      ...changes.neverStarted.map(cancelUnstarted),
      ...(report ? [answerRequest(report.requestId, report.answer)] : []),
      ...recordStepVerdicts(id, changes.checkpoint.turn.runId, changes.events),
      ...bookSpending(session, changes.checkpoint.usage),
    ];
    // A sprint's steps come every millisecond, and its last one wakes the readers.
    return this.#database.transact(statements, changes.claims.length > 0 ? [] : [id, rootOf(session)]);
  }

  async interrupt(id: string): Promise<void> {
    await this.#database.transact([interruptSessions("id", id)]);
  }

  async #select(condition: string, params: Param[]): Promise<Session[]> {
    return (await this.#database.rows<Row>(`SELECT *, ${PROJECT_RULES} FROM sessions WHERE ${condition}`, params)).map(
      sessionOf,
    );
  }
}
