export type Param = string | number | null;

/** SQL that SQLite and PostgreSQL both take, with `?` for parameters. */
export interface Statement {
  sql: string;
  params: Param[];
  /** If it changes no row, its whole transaction is undone. */
  required?: boolean;
  /** One that "frees" never runs beside one that "holds", or it could delete a record that a session has just begun to use. */
  records?: "holds" | "frees";
}

/** The little that the store needs of a database. Every fault is a `StoreError`. */
export interface Database {
  rows<Row>(sql: string, params?: Param[]): Promise<Row[]>;
  /**
   * Runs all the statements or none, durably. False if a required one changed nothing.
   * `changed` names the sessions whose watchers are to be told.
   */
  transact(statements: Statement[], changed?: string[]): Promise<boolean>;
  /** Calls `onChange` after a change to the session, and perhaps at other times. Returns a function that stops it. */
  watch(sessionId: string, onChange: () => void): () => void;
  /** Gives the space of deleted rows back to the disk, and leaves none of their bytes. */
  reclaim(): Promise<void>;
  close(): Promise<void>;
}

/** The store is full, locked, unreachable or too new. Work that meets one is tried again, never failed. */
export class StoreError extends Error {
  override name = "StoreError";
}

export function statement(sql: string, ...params: Param[]): Statement {
  return { sql, params };
}

export function required(sql: string, ...params: Param[]): Statement {
  return { sql, params, required: true };
}
