import { closeSync, mkdirSync, openSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { z } from "zod";
import { isDiskFault } from "../../../core/errors.ts";
import { makePrivateFolder, SESSION_DATABASE } from "../../../core/host/paths.ts";
import type { Json } from "../../../core/json.ts";
import { oneLine } from "../../../core/text.ts";
import { explaining, fileError, requireFileName, succeeds } from "../files/errors.ts";
import { type Attempt, unwrap, writeNote } from "../files/once.ts";
import { isHosted } from "../../../core/settings/processes.ts";
import { entryAt, identityOf, locate, reads, writes } from "../files/paths.ts";
import { Pool, KeyedQueue } from "../files/pool.ts";
import { interruptReplace, replaceFile } from "../files/replace.ts";
import { requireRegular } from "../files/text.ts";
import {
  builtIn,
  type Inspection,
  type SessionContext,
  type ToolSource,
  TransientError,
  ToolError,
} from "../../engine/tool.ts";
import type { Reply, Request } from "./database.ts";
import { Runner } from "./runner.ts";
import { changesDatabase, ERASED, parseStatements, type Statement } from "./statements.ts";
import type { Params } from "./values.ts";

const MAX_PROCESSES = 8;

const input = z.strictObject({
  query: z.string(),
  params: z.union([z.array(z.any()), z.record(z.string(), z.any())]).optional(),
  db_path: z.string().min(1).optional(),
});
type Query = z.input<typeof input>;
type Send = (request: Request, signal: AbortSignal) => Promise<Reply>;

function inspect({ query, params, db_path }: Query, session: SessionContext): Inspection {
  const statements = parseStatements(query, params);
  const changes = statements.some(changesDatabase);
  const subjects = statements.flatMap((statement) =>
    "file" in statement ? [(statement.kind === "export" ? writes : reads)(locate(statement.file, session))] : [],
  );
  if (db_path !== undefined) {
    if (isHosted(session.settings.sandbox))
      throw new ToolError("db_path cannot open a file in a hosted sandbox. Query it with a command there.");
    const file = locate(db_path, session);
    subjects.push(...(changes ? [writes(file), reads(file)] : [reads(file)]));
  }
  const hasEffect = changes || statements[0]?.kind === "export";
  const reach = { subjects, usesFolder: db_path === undefined };
  return hasEffect ? { ...reach, effects: ["write"] } : { ...reach, effects: ["read"], recovery: "repeat" };
}

/** SQLite would create a missing file, and wait for ever on a FIFO. */
function existingFile(path: string, session: SessionContext): string {
  const file = locate(path, session);
  requireRegular(
    explaining(path, () => statSync(file)),
    path,
  );
  return file;
}

/** An empty file is an empty database. Returns whether this made it. */
function createIfMissing(file: string): boolean {
  mkdirSync(dirname(file), { recursive: true });
  return succeeds(["EEXIST"], () => closeSync(openSync(file, "wx")));
}

async function databaseOf(
  path: string | undefined,
  changes: boolean,
  call: Attempt,
): Promise<Pick<Request, "file" | "identity" | "own">> {
  if (path === undefined) {
    const file = join(call.folder, SESSION_DATABASE);
    if (!entryAt(file)) {
      makePrivateFolder(call.folder);
      createIfMissing(file);
    }
    return { file, identity: identityOf(file), own: true };
  }
  requireFileName(path);
  const created = changes && explaining(path, () => createIfMissing(locate(path, call)));
  const file = existingFile(path, call);
  const identity = identityOf(file);
  // A new file of the same name would lack the calls table, and a frozen attempt would write again. So check that this
  // attempt still holds the claim now that it knows the file, and let it touch only that file.
  if (changes) {
    await writeNote(call).catch((error: unknown) => {
      if (created && entryAt(file)?.size === 0n) rmSync(file);
      throw error;
    });
  }
  return { file, identity, own: false };
}

function unlessLocked(reply: Reply): Reply {
  if (!reply.ok && String(reply.error.code).startsWith("SQLITE_BUSY")) {
    throw new TransientError("The database is locked by another program. Try again when that is done.", {
      beforeEffect: false,
    });
  }
  return reply;
}

const keptRows = (call: Attempt): Json | undefined => (call.claim.note as { rows?: Json } | undefined)?.rows;

/** Gives the rows that the claim keeps. A failure to erase them is only logged, since the write has succeeded. */
async function eraseRows(path: string | undefined, call: Attempt, send: Send): Promise<Json> {
  try {
    const database = await databaseOf(path, false, call);
    await send({ ...database, callId: call.callId, statements: "erase", params: [] }, call.signal);
  } catch (error) {
    call.signal.throwIfAborted();
    call.log.warn({ err: error }, "The rows that a SQL write returned stay in its database");
  }
  return keptRows(call) ?? [];
}

/** Rows that a write returns may be the very ones it deleted. So they move from the user's database to the claim. */
async function resultOfWrite(reply: Reply, path: string | undefined, call: Attempt, send: Send): Promise<Json> {
  // Another attempt has moved them. That changed the claim, so this throws.
  if (!reply.ok && reply.error.name === ERASED) await writeNote(call);
  const rows = unwrap(reply) as Json[];
  if (rows.length === 0) return rows;
  await writeNote(call, { rows });
  return eraseRows(path, call, send);
}

async function run({ query, params = [], db_path }: Query, call: Attempt, send: Send): Promise<Json> {
  if (keptRows(call)) return eraseRows(db_path, call, send);
  const statements = parseStatements(query, params).map((statement): Statement =>
    statement.kind === "attach" ? { ...statement, file: existingFile(statement.file, call) } : statement,
  );
  const database = await databaseOf(db_path, statements.some(changesDatabase), call);
  const ask = async (list: Statement[]): Promise<Json> => {
    const request = { ...database, callId: call.callId, statements: list, params: params as Params };
    const reply = await send(request, call.signal);
    // The calls table that could not be read may hold an earlier attempt's write.
    if (!reply.ok && reply.unrecorded && call.recovering && isDiskFault(reply.error) && list.some(changesDatabase))
      throw new TransientError(reply.error.message, { beforeEffect: false });
    return list.some(({ kind }) => kind === "write") ? resultOfWrite(reply, db_path, call, send) : unwrap(reply);
  };

  const [first] = statements;
  if (first?.kind !== "export") return ask(statements);
  return replaceFile(call, first.file, ({ staged, target, exists }) => {
    if (exists && statSync(target).size > 0) throw fileError("EEXIST", first.file);
    return ask([{ ...first, file: staged }]);
  });
}

export function createSqlSource(): ToolSource {
  const runners = new Pool(MAX_PROCESSES, () => new Runner());
  const databases = new KeyedQueue();
  const running = new Map<string, AbortController>();

  const send: Send = async (request, signal) => {
    const stop = new AbortController();
    const abort = (): void => stop.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener("abort", abort);
    running.set(request.callId, stop);
    try {
      const ask = (): Promise<Reply> => runners.use(stop.signal, (runner) => runner.send(request));
      return unlessLocked(await databases.take(request.file, stop.signal, ask));
    } finally {
      signal.removeEventListener("abort", abort);
      if (running.get(request.callId) === stop) running.delete(request.callId);
    }
  };

  const tool = builtIn({
    name: "sql",
    description:
      "Run SQLite on the session's database, or on the file db_path. A call is one transaction and may hold several " +
      "statements. Returns the last rows selected; a write gives none without RETURNING.",
    brief: { note: "SQLite, by default the session's own; one transaction" },
    input,
    output: z.array(z.record(z.string(), z.any())),
    effects: ["read", "write"],
    recovery: "reconcile",
    timeoutMs: 600_000,
    inspect,
    conduct(args, session) {
      const files = args.db_path === undefined ? undefined : [locate(args.db_path, session)];
      const isRead = inspect(args, session).recovery === "repeat";
      // A read can attach other databases, so it names no file.
      return isRead ? { kind: "local-read" } : { kind: "harmful", files };
    },
    summarize: ({ query }) => oneLine(query),
    previewLanguage: "sql",
    preview: ({ query, params, db_path }) =>
      [db_path && `-- in ${JSON.stringify(db_path)}`, query, params && `-- with ${JSON.stringify(params)}`]
        .filter(Boolean)
        .join("\n"),
    run: (args, call) => run(args, call, send),
    async interrupt({ query, params, db_path }, call) {
      running.get(call.callId)?.abort();
      if (keptRows(call)) return { value: await eraseRows(db_path, call, send) };
      const statements = parseStatements(query, params);
      if (statements[0]?.kind === "export") return interruptReplace(call, statements[0].file);
      if (!statements.some(({ kind }) => kind === "write")) return undefined;
      if (db_path !== undefined) {
        await writeNote(call);
        if (!entryAt(locate(db_path, call))) return undefined;
      }
      const database = await databaseOf(db_path, false, call);
      const reply = await send({ ...database, callId: call.callId, statements: "cancel", params: [] }, call.signal);
      const didNothing = !reply.ok && !reply.unrecorded && reply.error.name !== ERASED;
      return didNothing ? undefined : { value: await resultOfWrite(reply, db_path, call, send) };
    },
  });
  return { offer: () => ({ tools: [tool] }), close: async () => runners.close() };
}
