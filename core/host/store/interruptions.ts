import { type Statement, statement } from "./database.ts";

/** Keeps the sprints of these sessions from claiming another call, until they have read the session again. */
export function interruptSessions(column: "id" | "root" | "workspace", value: string): Statement {
  // The condition on the state keeps a workspace's many idle sessions from being written.
  return statement(
    `UPDATE sessions SET interruptions = interruptions + 1 WHERE ${column} = ? AND state = 'running'`,
    value,
  );
}
