export type Value = string | number | null;

/** Text that is sealed on its way into the database, if there is a key. Reading opens it, whatever its column. */
interface Content {
  text: string;
  isSearchable: boolean;
}

export type Param = Value | Content;

export function isContent(param: Param): param is Content {
  return typeof param === "object" && param !== null;
}

/** Marks what users, models or tools wrote. SQL cannot look into it or compare it, so give what it needs a column. */
export function content(text: string): Param {
  return { text, isSearchable: false };
}

/**
 * Marks content that rows are found by, such as a hash of content, which in clear would confirm a guess. Find it with
 * `column IN (?)`, never with `=`: that also finds rows that were written in clear or under an older key.
 */
export function searchable(text: string): Param {
  return { text, isSearchable: true };
}

/** SQL that SQLite and PostgreSQL both take, with `?` for parameters. */
export interface Statement<Parameter = Param> {
  sql: string;
  params: Parameter[];
  /** If it changes no row, its whole transaction is undone. */
  required?: boolean;
  /** One that "frees" never runs beside one that "holds", or it could delete a record that a session has just begun to use. */
  records?: "holds" | "frees";
  /** Transactions that name the same lock run one after another, from this statement on. */
  lock?: string;
}

/** The little that the store needs of a database. Every fault is a `StoreError`. */
export interface Database<Parameter = Param> {
  rows<Row>(sql: string, params?: Parameter[]): Promise<Row[]>;
  /**
   * Runs all the statements or none, durably. False if a required one changed nothing.
   * `changed` names the sessions whose watchers are to be told.
   */
  transact(statements: Statement<Parameter>[], changed?: string[]): Promise<boolean>;
  /** Calls `onChange` after a change to the session, and perhaps at other times. Returns a function that stops it. */
  watch(sessionId: string, onChange: () => void): () => void;
  /** Gives the space of deleted rows back to the disk, and leaves none of their bytes. */
  reclaim(): Promise<void>;
  /** Tells this database from a copy of it, such as one that was restored from a backup. */
  copyId(): Promise<string>;
  close(): Promise<void>;
}

/** SQLite or PostgreSQL itself, which gets content once it is sealed. */
export type Driver = Database<Value>;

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
