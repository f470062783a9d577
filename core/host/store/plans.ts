import { timed } from "../../events.ts";
import { type Plan, type PlanApproval, type Seal, summarizePlan } from "../../plan.ts";
import { type Answer, type PendingRequest, rootOf, type SessionOrigin } from "../../session.ts";
import { content, type Database, required, searchable, type Statement, statement } from "./database.ts";
import { recordVerdicts, type Verdict } from "./decisions.ts";
import { announce, decide } from "./requests.ts";

// A session has at most one plan that waits for an answer. An approved one stays until its script ends.

export interface StoredPlan {
  plan: Plan;
  /** For each of the plan's calls: its identity, its seal if it can be granted, and the request that it waits on. */
  offers: { call: string; seal?: Seal; request?: string }[];
}

export function withdrawPlan(sessionId: string): Statement {
  return statement("DELETE FROM plans WHERE session = ? AND approval IS NULL", sessionId);
}

export function insertPlan(session: SessionOrigin, stored: StoredPlan): Statement[] {
  const { plan } = stored;
  // A plan of one call says no more than its request does.
  const summary = plan.calls.length > 1 ? summarizePlan(plan) : undefined;
  const events = summary ? [timed({ type: "plan", sessionId: session.id, plan: summary })] : [];
  const values = [summary ? content(JSON.stringify(summary)) : null, content(JSON.stringify(stored))];
  return [
    ...announce(session.id, rootOf(session), events),
    statement(
      "DELETE FROM plans WHERE session = ? AND (approval IS NULL OR id IN (?))",
      session.id,
      searchable(plan.id),
    ),
    statement("INSERT INTO plans VALUES (?, ?, ?, NULL, ?)", session.id, searchable(plan.id), ...values),
  ];
}

/** One for each call that the person granted or struck out. */
function verdictsOn({ plan, offers }: StoredPlan, { by, grants }: PlanApproval): Verdict[] {
  const granted = new Map(grants.map(({ call, seal }) => [call, seal !== undefined]));
  return plan.calls.flatMap(({ tool, arguments: args }, index): Verdict[] => {
    const approved = granted.get(offers[index]?.call ?? "");
    return approved === undefined ? [] : [{ kind: "approval", tool, approved, by, plan: plan.id, arguments: args }];
  });
}

export class Plans {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  async waiting(sessionId: string): Promise<StoredPlan | undefined> {
    const sql = "SELECT body FROM plans WHERE session = ? AND approval IS NULL";
    const [row] = await this.#database.rows<{ body: string }>(sql, [sessionId]);
    return row && (JSON.parse(row.body) as StoredPlan);
  }

  /** The session and subagents under `rootId` that have a plan with this id waiting. */
  async ownersOf(rootId: string, planId: string): Promise<string[]> {
    const sql = `SELECT session FROM plans JOIN sessions ON sessions.id = plans.session
      WHERE root = ? AND plans.id IN (?) AND approval IS NULL ORDER BY session`;
    return (await this.#database.rows<{ session: string }>(sql, [rootId, searchable(planId)])).map(
      (row) => row.session,
    );
  }

  async approval(sessionId: string, planId: string): Promise<PlanApproval | undefined> {
    const sql = "SELECT approval FROM plans WHERE session = ? AND id IN (?) AND approval IS NOT NULL";
    const [row] = await this.#database.rows<{ approval: string }>(sql, [sessionId, searchable(planId)]);
    return row && (JSON.parse(row.approval) as PlanApproval);
  }

  /** Stores the grants and answers the requests, all or none. False if the plan or any request is no longer waiting. */
  approve(
    rootId: string,
    sessionId: string,
    stored: StoredPlan,
    approval: PlanApproval,
    answers: [PendingRequest, Answer][],
  ): Promise<boolean> {
    const sql = "UPDATE plans SET approval = ? WHERE session = ? AND id IN (?) AND approval IS NULL";
    const statements = [
      ...decide(rootId, sessionId, answers),
      required(sql, content(JSON.stringify(approval)), sessionId, searchable(approval.plan)),
      ...recordVerdicts(sessionId, verdictsOn(stored, approval)),
    ];
    return this.#database.transact(statements, [sessionId, rootId]);
  }
}
