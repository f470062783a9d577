// What each user's model calls have cost, by the hour. It is kept apart from sessions, so deleting one clears no bill.
import type { Session } from "../../session.ts";
import type { Usage } from "../../usage.ts";
import { type Database, type Statement, statement } from "./database.ts";
import { allOf, type Scope, within } from "./scope.ts";

const HOUR_MS = 3_600_000;
const COUNTS = {
  steps: "steps",
  inputTokens: "input_tokens",
  outputTokens: "output_tokens",
  cacheReadTokens: "cache_read_tokens",
  cacheWriteTokens: "cache_write_tokens",
} as const;
const FIELDS = Object.keys(COUNTS) as (keyof typeof COUNTS)[];
const SUMMED = [...Object.values(COUNTS), "cost", "unpriced"];

const ADD = `INSERT INTO spending (owner, workspace, hour, ${SUMMED.join(", ")}) VALUES (?, ?, ?, ${SUMMED.map(() => "?").join(", ")})
  ON CONFLICT (owner, workspace, hour) DO UPDATE SET ${SUMMED.map((name) => `${name} = spending.${name} + excluded.${name}`).join(", ")}`;

/** Books what a step has added to its session's usage. A subagent's is booked when its caller takes it over. */
export function bookSpending({ parent, user = "", workspace, checkpoint }: Session, after: Usage): Statement[] {
  const before = checkpoint.usage;
  const counts = FIELDS.map((field) => after[field] - before[field]);
  if (parent || counts.every((count) => count === 0)) return [];
  const price = after.cost === null || before.cost === null ? [0, 1] : [after.cost - before.cost, 0];
  return [statement(ADD, user, workspace, Math.floor(Date.now() / HOUR_MS) * HOUR_MS, ...counts, ...price)];
}

interface SpendingFilter extends Scope {
  since?: number;
  until?: number;
  /** The last user of the page before. */
  after?: string;
  limit: number;
}

export class Spending {
  readonly #database: Database;

  constructor(database: Database) {
    this.#database = database;
  }

  /** In the order of the users' names. Sessions with no user come first, under the empty name. */
  async byUser({ since, until, after, limit, ...scope }: SpendingFilter): Promise<{ user: string; usage: Usage }[]> {
    const { sql, params } = allOf([
      ...within(scope),
      since !== undefined && ["hour >= ?", since],
      until !== undefined && ["hour < ?", until],
      after !== undefined && ["owner > ?", after],
    ]);
    const sums = FIELDS.map((field) => `CAST(SUM(${COUNTS[field]}) AS BIGINT) AS "${field}"`).join(", ");
    const rows = await this.#database.rows<Usage & { owner: string }>(
      `SELECT owner, ${sums}, CASE WHEN SUM(unpriced) = 0 THEN SUM(cost) END AS cost
       FROM spending WHERE ${sql} GROUP BY owner ORDER BY owner LIMIT ?`,
      [...params, limit],
    );
    return rows.map(({ owner, ...usage }) => ({ user: owner, usage }));
  }
}
