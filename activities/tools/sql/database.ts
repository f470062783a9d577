// Runs requests against SQLite. It blocks, so it lives in a process of its own.
//
// A write and its row in the calls table commit together, and the first row for a call is final. Failures and cancels get a
// row too: otherwise a frozen attempt could still act after the script had been told that nothing happened.
import Database from "better-sqlite3";
import { codeOf, describeError } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import { failure, type Outcome } from "../../../core/tools.ts";
import { CANCELLED } from "../files/once.ts";
import { identityOf } from "../files/paths.ts";
import { ToolError } from "../../engine/tool.ts";
import { changesDatabase, ERASED, CALLS_TABLE, type Statement } from "./statements.ts";
import { bindingsOf, type Params, rowsOf } from "./values.ts";

export interface Request {
  /** It exists. Paths here and in `statements` are absolute, and policy has seen them. */
  file: string;
  /** What the file was when the attempt began. */
  identity: string | null;
  /** The session's own database, which nothing else opens. */
  own: boolean;
  callId: string;
  /** "cancel" closes the call, unless it has happened. "erase" takes its returned rows out of the calls table. */
  statements: Statement[] | "cancel" | "erase";
  params: Params;
}

/** An `unrecorded` failure is not in the calls table, so it says nothing about other attempts at the call. */
export type Reply = Outcome & { unrecorded?: true };

const BUSY_TIMEOUT_MS = 10_000;

/** Only a session's database stays open: the user may move or replace a workspace's at any time. */
let kept: { key: string; db: Database.Database } | undefined;

function open({ file, identity, own }: Request): Database.Database {
  const db = new Database(file, { fileMustExist: true, timeout: BUSY_TIMEOUT_MS });
  try {
    if (identityOf(file) !== identity)
      throw new ToolError("The database file was replaced. Run the query again.", "ESTALE");
    if (own) db.pragma("journal_mode = WAL");
    db.pragma("synchronous = FULL");
    db.pragma("secure_delete = ON");
    return db;
  } catch (error) {
    db.close();
    throw error;
  }
}

/** A commit is atomic in one file only, and the calls table is in the main one. */
function refuseWritesToAttached(db: Database.Database, text: string, bindings: unknown[]): void {
  const program = db.prepare(`EXPLAIN ${text}`).all(...bindings) as { opcode: string; p1: number; p2: number }[];
  if (program.some(({ opcode, p1, p2 }) => opcode === "Transaction" && p1 > 1 && p2 !== 0)) {
    throw new ToolError("An attached database is read-only. Name the one to change in db_path.", "SQLITE_READONLY");
  }
}

function failed(error: unknown): Outcome {
  return { ok: false, error: { ...describeError(error), name: "ToolError" } };
}

function recorded(db: Database.Database, callId: string): Outcome | undefined {
  db.exec(`CREATE TABLE IF NOT EXISTS main.${CALLS_TABLE} (id TEXT PRIMARY KEY, outcome TEXT NOT NULL) WITHOUT ROWID`);
  const text = db.prepare(`SELECT outcome FROM main.${CALLS_TABLE} WHERE id = ?`).pluck().get(callId);
  return typeof text === "string" ? (JSON.parse(text) as Outcome) : undefined;
}

function settle(db: Database.Database, callId: string, act: () => Outcome): Outcome {
  const transaction = db.transaction((): Outcome => {
    const earlier = recorded(db, callId);
    if (earlier) return earlier;
    const outcome = act();
    db.prepare(`INSERT INTO main.${CALLS_TABLE} VALUES (?, ?)`).run(callId, JSON.stringify(outcome));
    return outcome;
  });
  return transaction.immediate();
}

/** The call's id stays, so that a frozen attempt still finds that it has happened. */
function erase(db: Database.Database, callId: string): Outcome {
  const erased = failure(ERASED, "The write has happened, but the rows that it returned are no longer here.");
  db.prepare(`UPDATE main.${CALLS_TABLE} SET outcome = ? WHERE id = ?`).run(JSON.stringify(erased), callId);
  return { ok: true, value: null };
}

function execute(db: Database.Database, { callId, params }: Request, statements: Statement[]): Outcome {
  const bindings = bindingsOf(statements, params);
  const attaches = statements.some(({ kind }) => kind === "attach");
  let rows: JsonObject[] = [];
  const runAll = (kinds: Statement["kind"][]): Outcome => {
    for (const [index, statement] of statements.entries()) {
      if (!kinds.includes(statement.kind)) continue;
      const values = bindings[index] ?? [];
      if (statement.kind === "attach") db.prepare("ATTACH ? AS ?").run(statement.file, statement.alias);
      else if (statement.kind === "export") db.prepare("VACUUM INTO ?").run(statement.file);
      else {
        if (attaches && statement.kind === "write") refuseWritesToAttached(db, statement.text, values);
        const prepared = db.prepare(statement.text);
        const result = rowsOf(prepared, values);
        if (prepared.reader) rows = result;
      }
    }
    return { ok: true, value: rows };
  };

  const readOnly = !statements.some((statement) => changesDatabase(statement) || statement.kind === "export");
  db.pragma(`query_only = ${readOnly}`);
  runAll(["setup", "attach", "export"]);
  if (!statements.some(({ kind }) => kind === "write")) return db.transaction(() => runAll(["read"]))();
  try {
    return settle(db, callId, () => runAll(["read", "write"]));
  } catch (error) {
    if (String(codeOf(error)).startsWith("SQLITE_BUSY")) throw error;
    return settle(db, callId, () => failed(error));
  }
}

/** Whether the next call would find the connection as a new one. */
function isPristine(db: Database.Database, statements: Statement[]): boolean {
  if (statements.some(({ kind }) => kind === "setup" || kind === "attach")) return false;
  return db.prepare("SELECT 1 FROM sqlite_temp_schema").get() === undefined;
}

export function handle(request: Request): Reply {
  const { statements, own } = request;
  const key = `${request.identity} ${request.file}`;
  let db = kept?.key === key ? kept.db : undefined;
  if (!db) kept?.db.close();
  kept = undefined;
  try {
    db ??= open(request);
    const isQuery = Array.isArray(statements);
    if (!isQuery) db.pragma("query_only = false");
    const outcome = isQuery
      ? execute(db, request, statements)
      : statements === "erase"
        ? erase(db, request.callId)
        : settle(db, request.callId, () => ({ ok: false, error: CANCELLED }));
    if (own && isPristine(db, isQuery ? statements : [])) kept = { key, db };
    return outcome;
  } catch (error) {
    return { ...failed(error), unrecorded: true };
  } finally {
    if (!kept) db?.close();
  }
}
