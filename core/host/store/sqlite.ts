import { realpathSync, statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import Sqlite from "better-sqlite3";
import { codeOf, messageOf } from "../../errors.ts";
import { createOnce } from "../files/create-once.ts";
import { type Driver, type Statement, StoreError, type Value } from "./database.ts";
import { migrationsFrom, STORE_VERSION } from "./migrations.ts";
import { vacuum } from "./vacuum.ts";

const LOCK_PATIENCE_MS = 30_000;
const WATCH_INTERVAL_MS = 10;
const NOT_BUILT = `SQLite is not built for Node ${process.version}. Install Perdure again with this Node, or run "perdure doctor".`;

interface Write {
  statements: Statement<Value>[];
  resolve(applied: boolean): void;
  reject(error: unknown): void;
}

export async function openSqlite(path: string): Promise<Driver> {
  const connection = await patiently(path, (): Sqlite.Database => {
    // Opening and closing a file that exists would drop the locks of this process's other connections to it.
    createOnce(path, "");
    // Waiting for a lock inside SQLite would block the event loop, and with it every heartbeat.
    const opened = new Sqlite(path, { timeout: 0 });
    try {
      migrate(opened, path);
      return opened;
    } catch (error) {
      opened.close();
      throw error;
    }
  });
  return new SqliteDatabase(connection, path);
}

function migrate(connection: Sqlite.Database, path: string): void {
  const pending = (): readonly string[] =>
    migrationsFrom(Number(connection.pragma("user_version", { simple: true })), path);
  if (pending().length > 0) {
    connection.pragma("auto_vacuum = INCREMENTAL");
    connection.pragma("journal_mode = WAL");
    const upgrade = connection.transaction((): void => {
      for (const sql of pending()) connection.exec(sql);
      connection.pragma(`user_version = ${STORE_VERSION}`);
    });
    upgrade.immediate();
  }
  connection.pragma("synchronous = FULL");
  connection.pragma(`journal_size_limit = ${64 * 1024 * 1024}`);
}

/** After a change of Node, or an install that ran no scripts. */
function isNotBuilt(error: unknown): boolean {
  return String(codeOf(error)).startsWith("ERR_DLOPEN") || messageOf(error).startsWith("Could not locate the bindings");
}

async function patiently<Result>(path: string, attempt: () => Result): Promise<Result> {
  const deadline = Date.now() + LOCK_PATIENCE_MS;
  for (let wait = 1; ; wait = Math.min(wait * 2, 50)) {
    try {
      return attempt();
    } catch (error) {
      if (error instanceof StoreError) throw error;
      if (isNotBuilt(error)) throw new StoreError(NOT_BUILT, { cause: error });
      const locked = String(codeOf(error)).startsWith("SQLITE_BUSY");
      if (!locked || Date.now() > deadline) {
        const advice = locked ? "Close the program that holds it." : "Check the file and the free space on its disk.";
        throw new StoreError(`Cannot use the store ${path}: ${messageOf(error)}. ${advice}`, { cause: error });
      }
    }
    await delay(wait);
  }
}

class SqliteDatabase implements Driver {
  readonly #connection: Sqlite.Database;
  readonly #path: string;
  readonly #prepared = new Map<string, Sqlite.Statement<Value[]>>();
  readonly #watchers = new Set<() => void>();
  #writes: Write[] = [];
  #flushed: Promise<void> = Promise.resolve();
  #poll: NodeJS.Timeout | undefined;
  #seenVersion: unknown;
  #copyId: string | undefined;

  constructor(connection: Sqlite.Database, path: string) {
    this.#connection = connection;
    this.#path = path;
  }

  rows<Row>(sql: string, params: Value[] = []): Promise<Row[]> {
    return patiently(this.#path, (): Row[] => this.#prepare(sql).all(...params) as Row[]);
  }

  /** Writes that arrive together share one commit, and so one sync of the disk. */
  transact(statements: Statement<Value>[]): Promise<boolean> {
    return new Promise((resolve, reject): void => {
      if (this.#writes.push({ statements, resolve, reject }) > 1) return;
      this.#flushed = this.#flushed.then(() => new Promise(setImmediate)).then(() => this.#flush());
    });
  }

  watch(_sessionId: string, onChange: () => void): () => void {
    this.#watchers.add(onChange);
    this.#poll ??= setInterval(() => this.#lookForChanges(), WATCH_INTERVAL_MS);
    return (): void => {
      this.#watchers.delete(onChange);
      if (this.#watchers.size > 0) return;
      clearInterval(this.#poll);
      this.#poll = undefined;
    };
  }

  reclaim(): Promise<void> {
    return vacuum(this.#path);
  }

  /** The birth of an empty file beside the store. Not of the store itself: some systems give the last change in its place. */
  async copyId(): Promise<string> {
    if (this.#copyId !== undefined) return this.#copyId;
    const file = `${realpathSync(this.#path)}-birth`;
    createOnce(file, "");
    return (this.#copyId = String(statSync(file, { bigint: true }).birthtimeNs));
  }

  async close(): Promise<void> {
    await this.#flushed;
    clearInterval(this.#poll);
    this.#connection.close();
  }

  async #flush(): Promise<void> {
    const writes = this.#writes;
    this.#writes = [];
    try {
      const applyAll = this.#connection.transaction((): boolean[] => writes.map((write) => this.#apply(write)));
      const applied = await patiently(this.#path, (): boolean[] => applyAll.immediate());
      writes.forEach((write, index) => write.resolve(applied[index] === true));
      for (const watcher of this.#watchers) watcher();
    } catch (error) {
      for (const write of writes) write.reject(error);
    }
  }

  #apply({ statements }: Write): boolean {
    this.#prepare("SAVEPOINT one").run();
    const applied = statements.every(({ sql, params, required }): boolean => {
      return this.#prepare(sql).run(...params).changes > 0 || !required;
    });
    if (!applied) this.#prepare("ROLLBACK TO one").run();
    this.#prepare("RELEASE one").run();
    return applied;
  }

  #lookForChanges(): void {
    try {
      const version = this.#prepare("PRAGMA data_version").pluck().get();
      if (version === this.#seenVersion) return;
      this.#seenVersion = version;
    } catch {
      // Watchers meet the same fault when they read, and can report it.
    }
    for (const watcher of this.#watchers) watcher();
  }

  #prepare(sql: string): Sqlite.Statement<Value[]> {
    const prepared = this.#prepared.get(sql) ?? this.#connection.prepare<Value[]>(sql);
    this.#prepared.set(sql, prepared);
    return prepared;
  }
}
