import pg from "pg";
import { codeOf, messageOf } from "../../errors.ts";
import { type Driver, type Statement, StoreError, type Value } from "./database.ts";
import { migrationsFrom, STORE_VERSION, TABLES } from "./migrations.ts";
import { type NamedQuery, Overtaken, sendAll } from "./postgres-batch.ts";
import { hashOf } from "./records.ts";

// No setting is tied to a connection: poolers refuse start-up options, and may lend the connection to another program.
// So each query names the schema, and each transaction makes its own settings.

const SCHEMA = "perdure";
const TABLE_IN_QUERY = new RegExp(`\\b(FROM|JOIN|INTO|UPDATE)\\s+(${TABLES.join("|")})\\b`, "g");
const CHANNEL = "perdure";
const MIGRATION_LOCK = 0x70657264;
const RECORDS_LOCK = MIGRATION_LOCK + 1;
const DEADLOCK = "40P01";
const ENDED_AS_IDLE = "25P03";
/** A prepared statement is missing, or is there already: the connection was swapped under this client. */
const SWAPPED_CONNECTION = new Set<unknown>(["26000", "42P05"]);
const MAX_LOSSES = 2;
const RELISTEN_MS = 1000;
/** The server ends a transaction whose client has frozen, so that its locks do not hold up the worker that takes over. */
const FROZEN_CLIENT_MS = 10_000;
const BEGIN = ["BEGIN", `SET LOCAL idle_in_transaction_session_timeout = ${FROZEN_CLIENT_MS}`];

export async function openPostgres(url: string): Promise<Driver> {
  const database = new PostgresDatabase(url);
  try {
    await database.migrate();
    return database;
  } catch (error) {
    await database.close();
    throw error;
  }
}

class PostgresDatabase implements Driver {
  readonly #config: pg.ClientConfig;
  readonly #pool: pg.Pool;
  /** The address without its credentials. */
  readonly #name: string;
  readonly #queries = new Map<string, { name: string; text: string }>();
  readonly #watchers = new Map<string, Set<() => void>>();
  #listener: pg.Client | undefined;
  #closed = false;

  constructor(url: string) {
    const types = new pg.TypeOverrides();
    types.setTypeParser(pg.types.builtins.INT8, Number);
    this.#config = {
      connectionString: url,
      types,
      application_name: "perdure",
      connectionTimeoutMillis: 30_000,
      keepAlive: true,
    };
    this.#name = url.replace(/\/\/.*@/, "//").replace(/\?.*/, "");
    this.#pool = new pg.Pool({ ...this.#config, max: 10, allowExitOnIdle: true });
    // A broken connection fails its next query, which is where the fault is reported.
    this.#pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  }

  /** Workers that start together take turns, and all but the first find nothing to do. */
  async migrate(): Promise<void> {
    const pending = async (client: pg.PoolClient): Promise<readonly string[]> => {
      const tables = await client.query("SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'format'", [
        SCHEMA,
      ]);
      const format = tables.rowCount
        ? await client.query<{ version: number }>(`SELECT version FROM ${SCHEMA}.format`)
        : undefined;
      return migrationsFrom(format?.rows[0]?.version ?? 0, this.#name);
    };
    await this.#inTransaction(async (client): Promise<boolean> => {
      await client.query(BEGIN.join(";"));
      if ((await pending(client)).length === 0) return false;
      await client.query("SELECT pg_advisory_xact_lock($1)", [MIGRATION_LOCK]);
      const migrations = await pending(client);
      if (migrations.length === 0) return false;
      // Even with IF NOT EXISTS, creating a schema takes a right that the owner of a ready-made one may lack.
      const schema = await client.query("SELECT 1 FROM pg_namespace WHERE nspname = $1", [SCHEMA]);
      if (!schema.rowCount) await client.query(`CREATE SCHEMA ${SCHEMA}`);
      await client.query(`SET LOCAL search_path = ${SCHEMA}`);
      await client.query("CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)");
      for (const sql of migrations) await client.query(sql);
      await client.query(`DELETE FROM format; INSERT INTO format VALUES (${STORE_VERSION})`);
      return true;
    });
  }

  async rows<Row>(sql: string, params: Value[] = []): Promise<Row[]> {
    try {
      return (await this.#pool.query(this.#query(sql, params))).rows as Row[];
    } catch (error) {
      throw this.#fault(error);
    }
  }

  transact(statements: Statement<Value>[], changed: string[] = []): Promise<boolean> {
    const uses = new Set(statements.map((statement) => statement.records));
    const queries = BEGIN.map((sql) => this.#query(sql));
    if (uses.has("frees")) queries.push(this.#query(`SELECT pg_advisory_xact_lock(${RECORDS_LOCK})`));
    else if (uses.has("holds")) queries.push(this.#query(`SELECT pg_advisory_xact_lock_shared(${RECORDS_LOCK})`));
    for (const { sql, params, required, lock } of statements) {
      if (lock) queries.push(this.#query(`SELECT pg_advisory_xact_lock(${MIGRATION_LOCK}, hashtext(?))`, [lock]));
      queries.push({ ...this.#query(sql, params), required });
    }
    for (const id of new Set(changed)) queries.push(this.#query("SELECT pg_notify(?, ?)", [CHANNEL, id]));
    return this.#inTransaction((client) => sendAll(client, queries));
  }

  watch(sessionId: string, onChange: () => void): () => void {
    const watchers = this.#watchers.get(sessionId) ?? new Set();
    this.#watchers.set(sessionId, watchers.add(onChange));
    if (!this.#listener) void this.#listen();
    return (): void => {
      watchers.delete(onChange);
      if (watchers.size === 0) this.#watchers.delete(sessionId);
      if (this.#watchers.size === 0) this.#stopListening();
    };
  }

  /** The server's files, log and backups are its administrator's. Autovacuum frees the space. */
  async reclaim(): Promise<void> {}

  /** Restoring a dump makes the tables anew, and the server numbers each table that it makes. */
  async copyId(): Promise<string> {
    const [row] = await this.rows<{ id: string }>(`SELECT to_regclass('${SCHEMA}.sessions')::oid::text AS id`);
    return row!.id;
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    this.#stopListening();
    await this.#pool.end();
  }

  /** `work` begins the transaction, and says whether to commit it. */
  async #inTransaction(work: (client: pg.PoolClient) => Promise<boolean>): Promise<boolean> {
    for (let losses = 0; ;) {
      let client: pg.PoolClient | undefined;
      let isLost = false;
      let mayHaveCommitted = false;
      const lose = (): void => void (isLost = true);
      try {
        client = (await this.#pool.connect()).on("error", lose);
        const applied = await work(client);
        mayHaveCommitted = !isLost;
        await client.query(applied ? "COMMIT" : "ROLLBACK");
        client.off("error", lose).release();
        return applied;
      } catch (error) {
        // Closing the connection undoes whatever state its transaction is in.
        client?.release(true);
        if (error instanceof Overtaken) return false;
        // The server ends a transaction that stalls. If it says so, even in answer to COMMIT, nothing was committed.
        const wasEnded = codeOf(error) === ENDED_AS_IDLE || (isLost && !mayHaveCommitted);
        const canRunAgain = codeOf(error) === DEADLOCK || (wasEnded && losses++ < MAX_LOSSES);
        if (!canRunAgain) throw this.#fault(error);
      }
    }
  }

  async #listen(): Promise<void> {
    const listener = new pg.Client(this.#config);
    const tell = (watchers: Iterable<() => void> = []): void => {
      for (const watcher of watchers) watcher();
    };
    const listenAgain = (): void => {
      if (this.#listener !== listener) return;
      this.#stopListening();
      const again = (): unknown => !this.#closed && !this.#listener && this.#watchers.size > 0 && this.#listen();
      setTimeout(again, RELISTEN_MS).unref();
    };
    this.#listener = listener;
    listener.on("error", listenAgain).on("notification", ({ payload = "" }) => tell(this.#watchers.get(payload)));
    try {
      await listener.connect();
      await listener.query(`LISTEN ${CHANNEL}`);
      // A change before this point sent its notification to nobody.
      for (const watchers of this.#watchers.values()) tell(watchers);
    } catch {
      listenAgain();
    }
  }

  #stopListening(): void {
    this.#listener?.end().catch(() => {});
    this.#listener = undefined;
  }

  /** Named, so that each connection plans it once. The name comes from the text, so all processes mean the same by it. */
  #query(sql: string, values: Value[] = []): NamedQuery {
    let position = 0;
    const query = this.#queries.get(sql) ?? {
      name: hashOf(sql).slice(0, 32),
      text: sql.replace(TABLE_IN_QUERY, `$1 ${SCHEMA}.$2`).replace(/\?/g, () => `$${++position}`),
    };
    this.#queries.set(sql, query);
    return { ...query, values };
  }

  #fault(error: unknown): StoreError {
    if (error instanceof StoreError) return error;
    const reason = messageOf(error) || codeOf(error);
    const advice = SWAPPED_CONNECTION.has(codeOf(error))
      ? "Connect directly, or through a pooler in session mode"
      : "Check PERDURE_STORE and the server";
    return new StoreError(`Cannot use the store ${this.#name}: ${reason}. ${advice}.`, { cause: error });
  }
}
