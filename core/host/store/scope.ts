import type { Param } from "./database.ts";

/** Whose sessions a query covers. With nothing set, it covers the whole store. */
export interface Scope {
  workspace?: string;
  user?: string;
  /** Every session that has a user. With `workspace`, these come on top of that folder's. */
  allUsers?: boolean;
}

/** A piece of a WHERE clause. */
export type Condition = [sql: string, ...params: Param[]];

/** Where a page ended, in a list that is sorted by time and then by id. */
export type Position = [time: number, id: string];

export function allOf(conditions: (Condition | false | undefined)[]): { sql: string; params: Param[] } {
  const given = conditions.filter((condition) => condition !== false && condition !== undefined);
  return {
    sql: given.map(([sql]) => `(${sql})`).join(" AND ") || "1 = 1",
    params: given.flatMap(([, ...params]) => params),
  };
}

/** For a table with the columns `workspace` and `owner`. */
export function within({ workspace, user, allUsers }: Scope): Condition[] {
  const conditions: Condition[] = user === undefined ? [] : [["owner = ?", user]];
  if (workspace !== undefined)
    conditions.push([allUsers ? "workspace = ? OR owner <> ''" : "workspace = ?", workspace]);
  else if (allUsers) conditions.push(["owner <> ''"]);
  return conditions;
}

/** The rows after `position` in the order `time DESC, id`. */
export function olderThan(timeColumn: string, [time, id]: Position): Condition {
  return [`${timeColumn} <= ? AND (${timeColumn} < ? OR id > ?)`, time, time, id];
}
