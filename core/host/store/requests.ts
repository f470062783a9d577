import { type TimedEvent, timed } from "../../events.ts";
import { type Answer, type PendingRequest, type Request, rootOf, type SessionOrigin } from "../../session.ts";
import { content, type Database, required, type Statement, statement } from "./database.ts";
import { recordVerdicts, type SettledRequest, verdictOn } from "./decisions.ts";
import { insertEvents } from "./events.ts";
import { allOf, type Condition, type Scope, within } from "./scope.ts";

export function insertRequests(session: SessionOrigin, requests: readonly Request[]): Statement[] {
  const now = Date.now();
  const root = rootOf(session);
  const events = requests.flatMap((request): TimedEvent[] =>
    request.kind === "subagent" ? [] : [timed({ type: "approval", request })],
  );
  const sql = "INSERT INTO requests VALUES (?, ?, ?, ?, ?, ?, ?, 0, NULL, ?)";
  return [
    ...announce(session.id, root, events),
    ...requests.map((request, ordinal) =>
      statement(
        sql,
        request.id,
        session.id,
        root,
        request.callId,
        request.kind,
        now,
        ordinal,
        content(JSON.stringify(request)),
      ),
    ),
  ];
}

/** A subagent's requests show in the log of the session that a person follows, too. */
export function announce(sessionId: string, root: string, events: TimedEvent[]): Statement[] {
  return [...new Set([sessionId, root])].flatMap((id) => insertEvents(id, events));
}

export function answerRequest(id: string, answer: Answer): Statement {
  return statement(
    "UPDATE requests SET answered = 1, answer = ? WHERE id = ? AND answered = 0",
    content(JSON.stringify(answer)),
    id,
  );
}

/** Records and announces people's answers. The transaction fails if any request has been answered before. */
export function decide(
  root: string,
  sessionId: string,
  answers: [Pick<Request, "id" | "tool">, Answer][],
): Statement[] {
  const events = answers.map(([{ id: requestId, tool }, { outcome, by, plan }]) =>
    timed({ type: "decision", requestId, tool, approved: outcome.ok, by, plan }),
  );
  const updates = answers.map(([{ id }, answer]) => ({ ...answerRequest(id, answer), required: true }));
  return [...announce(sessionId, root, events), ...updates];
}

export function deleteRequest(id: string): Statement {
  return statement("DELETE FROM requests WHERE id = ?", id);
}

export interface AnsweredRequest {
  request: Request;
  answer: Answer;
}

/** When it was asked, its place among those asked at once, and its id. */
type AskedPosition = [askedAt: number, ordinal: number, id: string];

interface WaitingFilter extends Scope {
  /** With `user`: other users' approvals too. */
  approver?: boolean;
  /** Only the oldest of each session. */
  bySession?: boolean;
  after?: AskedPosition;
  limit: number;
}

interface Waiting {
  root: string;
  position: AskedPosition;
  request: PendingRequest;
  /** How many wait under this root, of those that the filter covers. */
  count: number;
}

interface WaitingRow {
  root: string;
  asked_at: number;
  ordinal: number;
  total: number;
  body: string;
  plan: string | null;
}

const WITH_PLANS =
  "LEFT JOIN plans ON plans.session = requests.session AND plans.approval IS NULL AND kind = 'approval'";
const WAITS_FOR_PERSON = "answered = 0 AND kind <> 'subagent'";

function pendingOf({ body, plan }: Pick<WaitingRow, "body" | "plan">): PendingRequest {
  return { ...JSON.parse(body), ...(plan && { plan: JSON.parse(plan) }) };
}

export class Requests {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** For a call that asks while it runs. False if the call is already over. */
  add(session: SessionOrigin, request: Request): Promise<boolean> {
    const stillOpen = required("UPDATE calls SET faults = faults WHERE id = ? AND outcome IS NULL", request.callId);
    return this.#database.transact([...insertRequests(session, [request]), stillOpen], [session.id, rootOf(session)]);
  }

  async withdraw(callId: string, requestId?: string): Promise<void> {
    const all = statement("DELETE FROM requests WHERE call_id = ?", callId);
    await this.#database.transact([requestId === undefined ? all : deleteRequest(requestId)]);
  }

  /** What waits for a person in a session, and in its subagents if it has no parent. Oldest first. */
  async pending(session: SessionOrigin, limit = 1_000_000): Promise<PendingRequest[]> {
    const rows = await this.#database.rows<{ body: string; plan: string | null }>(
      `SELECT requests.body, plans.summary AS plan FROM requests ${WITH_PLANS}
       WHERE requests.${session.parent ? "session" : "root"} = ? AND ${WAITS_FOR_PERSON}
       ORDER BY asked_at, ordinal LIMIT ?`,
      [session.id, limit],
    );
    return rows.map(pendingOf);
  }

  /** The same across sessions. */
  async waiting({ approver, bySession, after, limit, user, ...scope }: WaitingFilter): Promise<Waiting[]> {
    const whose: Condition[] =
      approver && user !== undefined ? [["owner = ? OR (owner <> '' AND kind = 'approval')", user]] : within({ user });
    const covered = allOf([[WAITS_FOR_PERSON], ...whose, ...within(scope)]);
    const page = allOf([
      bySession && ["place = 1"],
      after && ["(asked_at, ordinal, requests.id) > (?, ?, ?)", ...after],
    ]);
    const rows = await this.#database.rows<WaitingRow>(
      `SELECT requests.root, asked_at, ordinal, total, requests.body, plans.summary AS plan FROM (
         SELECT requests.id, count(*) OVER (PARTITION BY requests.root) AS total,
           row_number() OVER (PARTITION BY requests.root ORDER BY asked_at, ordinal, requests.id) AS place
         FROM requests JOIN sessions ON sessions.id = requests.root WHERE ${covered.sql}
       ) AS covered JOIN requests ON requests.id = covered.id ${WITH_PLANS}
       WHERE ${page.sql} ORDER BY asked_at, ordinal, requests.id LIMIT ?`,
      [...covered.params, ...page.params, limit],
    );
    return rows.map((row) => {
      const request = pendingOf(row);
      return { root: row.root, position: [row.asked_at, row.ordinal, request.id], request, count: Number(row.total) };
    });
  }

  async answered(sessionId: string): Promise<AnsweredRequest[]> {
    const rows = await this.#database.rows<{ body: string; answer: string }>(
      "SELECT body, answer FROM requests WHERE session = ? AND answered = 1 ORDER BY asked_at, ordinal",
      [sessionId],
    );
    return rows.map((row) => ({ request: JSON.parse(row.body) as Request, answer: JSON.parse(row.answer) as Answer }));
  }

  /** The first answer is final: false if there already is one. */
  answer(root: string, request: SettledRequest, answer: Answer): Promise<boolean> {
    const { sessionId } = request;
    const statements = [
      ...decide(root, sessionId, [[request, answer]]),
      ...recordVerdicts(sessionId, [verdictOn(request, answer)]),
    ];
    return this.#database.transact(statements, [sessionId, root]);
  }
}
