// Tells what each statement of a query does. Policy needs that before any database is opened. It errs only
// towards refusing: SQLite itself accepts one statement at a time, and runs reads with writing switched off.
import { ToolError } from "../../engine/tool.ts";
import { split, type Token, unquote } from "./tokens.ts";

/** Holds the id and outcome of each write, so that a retry finds it done. */
export const CALLS_TABLE = "_perdure_calls";
/** Names the error that takes the place of a write's rows in the calls table, once the store has them. */
export const ERASED = "RowsErased";

type Kind =
  | { kind: "read" | "write" }
  /** Runs before the transaction and is safe to repeat. It may leave its mark on the connection. */
  | { kind: "setup"; writes: boolean }
  | { kind: "attach"; file: string; alias: string }
  | { kind: "export"; file: string };

/** `slots` is how many `?` it has. */
export type Statement = Kind & { text: string; slots: number };

const words = (list: string): Set<string> => new Set(list.split(" "));
const CHANGES = words("INSERT UPDATE DELETE REPLACE");
const DEFINITIONS = words("CREATE DROP ALTER ANALYZE REINDEX");
const TRANSACTION_CONTROL = words("BEGIN COMMIT END ROLLBACK SAVEPOINT RELEASE");
const REPORTING_PRAGMAS = words(
  "COLLATION_LIST COMPILE_OPTIONS DATABASE_LIST ENCODING FOREIGN_KEY_CHECK FOREIGN_KEY_LIST FREELIST_COUNT " +
    "FUNCTION_LIST INDEX_INFO INDEX_LIST INDEX_XINFO INTEGRITY_CHECK MODULE_LIST PAGE_COUNT QUICK_CHECK " +
    "TABLE_INFO TABLE_LIST TABLE_XINFO",
);
const STORED_PRAGMAS = words("USER_VERSION APPLICATION_ID");
const CONNECTION_PRAGMAS = words(
  "CACHE_SIZE CASE_SENSITIVE_LIKE DEFER_FOREIGN_KEYS FOREIGN_KEYS LEGACY_ALTER_TABLE RECURSIVE_TRIGGERS TEMP_STORE",
);
const FIXED_PRAGMAS = words("AUTO_VACUUM BUSY_TIMEOUT JOURNAL_MODE PAGE_SIZE SCHEMA_VERSION SYNCHRONOUS");

const refusal = (message: string): ToolError => new ToolError(message, "SQLITE_MISUSE");

function fileNamedBy(token: Token | undefined, parameter: unknown): string | undefined {
  const file = token?.word === "?" ? parameter : token && /^['"]/.test(token.text) ? unquote(token) : undefined;
  return typeof file === "string" && file !== "" && !/^(file:|:memory:$)/i.test(file) ? file : undefined;
}

/** In upper case. */
function pragmaOf(tokens: Token[]): { name: string; value: string | undefined } {
  const [name = "", , value] = tokens
    .slice(tokens[2]?.word === "." ? 3 : 1)
    .map((token) => unquote(token).toUpperCase());
  return { name, value };
}

function pragmaKind(tokens: Token[]): Kind {
  const { name, value } = pragmaOf(tokens);
  const known = [STORED_PRAGMAS, CONNECTION_PRAGMAS, FIXED_PRAGMAS].some((names) => names.has(name));
  if (REPORTING_PRAGMAS.has(name) || (known && value === undefined)) return { kind: "read" };
  if (STORED_PRAGMAS.has(name)) return { kind: "write" };
  if (CONNECTION_PRAGMAS.has(name)) return { kind: "setup", writes: false };
  const safeJournal = name === "JOURNAL_MODE" && (value === "WAL" || value === "DELETE") && tokens[2]?.word !== ".";
  if (safeJournal) return { kind: "setup", writes: true };
  throw refusal(`PRAGMA ${name.toLowerCase()} is not available in this form. Leave it out.`);
}

function kindOf(tokens: Token[], parameter: unknown): Kind {
  const first = tokens[0]?.word ?? "";
  if (first === "PRAGMA") return pragmaKind(tokens);
  if (first === "VACUUM") {
    if (tokens.length === 1) return { kind: "setup", writes: true };
    const rest = tokens.slice(tokens[1]?.word === "MAIN" ? 2 : 1);
    const file = rest.length === 2 && rest[0]?.word === "INTO" && fileNamedBy(rest[1], parameter);
    if (file) return { kind: "export", file };
    throw refusal("Write VACUUM, or VACUUM INTO 'path' with a plain path in the workspace.");
  }
  if (first === "ATTACH") {
    const [path, as, alias, extra] = tokens.slice(tokens[1]?.word === "DATABASE" ? 2 : 1);
    const file = fileNamedBy(path, parameter);
    if (file && as?.word === "AS" && alias && !extra) return { kind: "attach", file, alias: unquote(alias) };
    throw refusal("Write ATTACH 'path' AS name, with a plain path in the workspace.");
  }
  if (TRANSACTION_CONTROL.has(first)) {
    throw refusal(
      `Each call is one transaction, so leave out ${first}. Put statements that belong together in one query.`,
    );
  }
  if (first === "EXPLAIN") {
    // SQLite carries out a pragma while it compiles it.
    if (tokens.slice(1, 4).some(({ word }) => word === "PRAGMA")) throw refusal("Leave out EXPLAIN before PRAGMA.");
    return { kind: "read" };
  }
  const changes = ({ word }: Token, at: number): boolean => CHANGES.has(word) && tokens[at + 1]?.word !== "(";
  if (!CHANGES.has(first) && !DEFINITIONS.has(first) && !(first === "WITH" && tokens.some(changes)))
    return { kind: "read" };
  const namesCallsTable = (token: Token, at: number): boolean =>
    unquote(token).toLowerCase() === CALLS_TABLE && !/^[=>]$/.test(tokens[at - 1]?.word ?? "");
  if (tokens.some(namesCallsTable))
    throw refusal(`${CALLS_TABLE} records which writes have happened. Leave it as it is.`);
  return { kind: "write" };
}

/** Shadows the schema table with one that lacks the calls table, so that listings show only the user's tables. */
function hideCallsTable(text: string, tokens: Token[]): string {
  const names = ["SQLITE_MASTER", "SQLITE_SCHEMA"].filter((name) => tokens.some(({ word }) => word === name));
  if (tokens[0]?.word !== "SELECT" || names.length === 0) return text;
  const columns = tokens.some(({ word }) => word === "ROWID") ? "rowid, *" : "*";
  const view = `SELECT ${columns} FROM main.sqlite_schema WHERE tbl_name <> '${CALLS_TABLE}'`;
  return `WITH ${names.map((name) => `${name} AS (${view})`).join(", ")} ${text}`;
}

function endsWithTheCall(tokens: Token[]): boolean {
  const [first, second] = tokens.map(({ word }) => word);
  return first === "ATTACH" || (first === "CREATE" && (second === "TEMP" || second === "TEMPORARY"));
}

/** Whether a pragma changes what the statements after it do. Each call starts with foreign keys on. */
function changesMeaning(tokens: Token[]): boolean {
  const { name, value = "" } = pragmaOf(tokens);
  if (name === "FOREIGN_KEYS") return !/^(ON|1|TRUE|YES)$/.test(value);
  return name !== "CACHE_SIZE" && name !== "TEMP_STORE" && !/^(OFF|0|FALSE|NO)$/.test(value);
}

export function parseStatements(sql: string, params: unknown): Statement[] {
  if (sql.includes("\0")) throw refusal("The query holds a NUL character. Pass such text in params.");
  let groups = split(sql).filter((tokens, at, all) => tokens[0]?.word !== "DETACH" || at < all.length - 1);
  const begin = groups.findIndex((tokens) => tokens[0]?.word === "BEGIN");
  if (begin >= 0 && /^(COMMIT|END)$/.test(groups.at(-1)?.[0]?.word ?? ""))
    groups = groups.toSpliced(begin, 1).slice(0, -1);
  if (groups.length === 0) throw refusal("The query is empty. Write a statement.");

  let used = 0;
  let started = false;
  const statements = groups.map((tokens): Statement => {
    const last = tokens.at(-1) as Token;
    const text = hideCallsTable(sql.slice(tokens[0]?.start, last.start + last.text.length), tokens);
    const slots = tokens.filter(({ word }) => word === "?").length;
    const kind = kindOf(tokens, Array.isArray(params) ? params[used] : undefined);
    used += slots;
    if (kind.kind === "export" && groups.length > 1) throw refusal("VACUUM INTO needs a call of its own.");
    if (kind.kind === "read" || kind.kind === "write") started = true;
    else if (started)
      throw refusal(`This ${tokens[0]?.word} cannot run inside a transaction. Put it first in the query.`);
    return { text, slots, ...kind };
  });
  // A pragma ends with its call. After a lone `PRAGMA foreign_keys = OFF`, the next call's DROP TABLE would still cascade.
  const isIdlePragma = (statement: Statement, at: number): boolean =>
    statement.kind === "setup" && !statement.writes && changesMeaning(groups[at] as Token[]);
  if (endsWithTheCall(groups.at(-1) as Token[]) || (!started && statements.some(isIdlePragma))) {
    throw refusal(
      "ATTACH, TEMP and connection pragmas last for one call. Put the statements that use them in the same query, after a semicolon.",
    );
  }
  return statements;
}

export function changesDatabase(statement: Statement): boolean {
  return statement.kind === "write" || (statement.kind === "setup" && statement.writes);
}
