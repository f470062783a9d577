// The record of who decided what. Each row is written in the transaction of its decision, and outlives its session.
import { randomUUID } from "node:crypto";
import type { TimedEvent } from "../../events.ts";
import type { Json } from "../../json.ts";
import type { Answer, PendingRequest } from "../../session.ts";
import { clip } from "../../text.ts";
import { content, type Database, type Statement, statement } from "./database.ts";
import { hashOf } from "./records.ts";
import { allOf, olderThan, type Position, type Scope, within } from "./scope.ts";

/** Room for any call's business, and not for the content of a large file. */
const MAX_DETAIL_LENGTH = 10_000;

export interface Verdict {
  /** `yes` stands for all the calls of one tool that a turn's `yes` approved, unseen. */
  kind: "approval" | "question" | "yes" | "resolution";
  tool: string;
  /** For a question: that it was answered. For a resolution: that the call took effect. */
  approved: boolean;
  by: string;
  /** The id of the plan through which it was given. */
  plan?: string;
  callId?: string;
  /** The call's. Long ones are shortened. This and the next two are erased when the session is deleted by name. */
  arguments?: Json;
  answer?: Json;
  /** What the script was told of a denial. */
  reason?: string;
}

interface StoredVerdict extends Verdict {
  position: Position;
  sessionId: string;
  user: string | null;
}

function bounded(value: Json | undefined): Json | undefined {
  const text = JSON.stringify(value) ?? "";
  return text.length > MAX_DETAIL_LENGTH ? clip(text, MAX_DETAIL_LENGTH) : value;
}

function insertVerdict(sessionId: string, id: string, at: number, verdict: Verdict): Statement {
  const { arguments: args, answer, reason, ...body } = verdict;
  const details = { arguments: bounded(args), answer: bounded(answer), reason: bounded(reason) };
  return statement(
    `INSERT INTO decisions SELECT ?, CAST(? AS BIGINT), root, owner, workspace, ?, ? FROM sessions WHERE id = ?
     ON CONFLICT DO NOTHING`,
    id,
    at,
    content(JSON.stringify(body)),
    content(JSON.stringify(details)),
    sessionId,
  );
}

export function recordVerdicts(sessionId: string, verdicts: readonly Verdict[]): Statement[] {
  const [batch, at] = [randomUUID(), Date.now()];
  return verdicts.map((verdict, index) =>
    insertVerdict(sessionId, `${batch}.${String(index).padStart(7, "0")}`, at, verdict),
  );
}

/** What is known of a request when it is settled. Of one that has expired, that is less than a person saw. */
export type SettledRequest = Pick<PendingRequest, "id" | "sessionId" | "tool"> &
  Partial<Pick<PendingRequest, "kind" | "callId" | "arguments">>;

export function verdictOn(request: SettledRequest, { outcome, by }: Answer): Verdict {
  const { kind = "approval", tool, callId = request.id } = request;
  const said = outcome.ok
    ? { answer: kind === "question" ? outcome.value : undefined }
    : { reason: outcome.error.message };
  return { kind, tool, approved: outcome.ok, by, callId, arguments: request.arguments, ...said };
}

/** The decisions that take effect in a step. Nobody saw the calls under `yes`, so a run has one row for each tool. */
export function recordStepVerdicts(sessionId: string, runId: string, events: readonly TimedEvent[]): Statement[] {
  const unseen = new Map<string, Statement>();
  const resolutions: Verdict[] = [];
  for (const event of events) {
    if (event.type === "resolution") {
      const { tool, done, by, callId } = event;
      resolutions.push({ kind: "resolution", tool, approved: done, by, callId });
    } else if (event.type === "decision" && event.yes && !unseen.has(event.tool)) {
      const { tool, by, at } = event;
      unseen.set(
        tool,
        insertVerdict(sessionId, hashOf(`${runId}.${tool}`), at, { kind: "yes", tool, approved: true, by }),
      );
    }
  }
  return [...unseen.values(), ...(resolutions.length > 0 ? recordVerdicts(sessionId, resolutions) : [])];
}

interface VerdictFilter extends Scope {
  sessionId?: string;
  since?: number;
  until?: number;
  after?: Position;
  limit: number;
}

interface Row {
  id: string;
  decided_at: number;
  session: string;
  owner: string | null;
  body: string;
  details: string | null;
}

export class Decisions {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** The newest first. */
  async list({ sessionId, since, until, after, limit, ...scope }: VerdictFilter): Promise<StoredVerdict[]> {
    const { sql, params } = allOf([
      ...within(scope),
      sessionId !== undefined && ["session = ?", sessionId],
      since !== undefined && ["decided_at >= ?", since],
      until !== undefined && ["decided_at < ?", until],
      after && olderThan("decided_at", after),
    ]);
    const rows = await this.#database.rows<Row>(
      `SELECT * FROM decisions WHERE ${sql} ORDER BY decided_at DESC, id LIMIT ?`,
      [...params, limit],
    );
    return rows.map((row) => ({
      position: [row.decided_at, row.id],
      sessionId: row.session,
      user: row.owner,
      ...(JSON.parse(row.body) as Verdict),
      ...(JSON.parse(row.details ?? "{}") as Partial<Verdict>),
    }));
  }

  /** Leaves who decided on which tool, and when. */
  async eraseDetails(rootId: string): Promise<void> {
    await this.#database.transact([statement("UPDATE decisions SET details = NULL WHERE session = ?", rootId)]);
  }

  /** Returns how many there were. */
  async forgetBefore(time: number): Promise<number> {
    const old = "FROM decisions WHERE decided_at < ?";
    const [found] = await this.#database.rows<{ count: number }>(`SELECT COUNT(*) AS count ${old}`, [time]);
    await this.#database.transact([statement(`DELETE ${old}`, time)]);
    return found?.count ?? 0;
  }
}
