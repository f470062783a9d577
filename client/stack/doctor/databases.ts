import { existsSync } from "node:fs";
import { join } from "node:path";
import { codeOf, messageOf, rootCause } from "../../../core/errors.ts";
import { type Environment, homeOf, temporalDatabase } from "../../../core/host/paths.ts";
import { STORE_VERSION } from "../../../core/host/store/migrations.ts";
import { oneLine } from "../../../core/text.ts";
import { error, type Finding, ok } from "./finding.ts";

// `openStore` would create or migrate the store, and a check must change nothing.

export function checkStore(env: Environment): Promise<Finding> {
  const url = env.PERDURE_STORE?.trim();
  if (url) return checkPostgres(url);
  const fix = 'Run "perdure down". Then restore it from a backup, or move it away to start with no sessions.';
  return checkSqlite(join(homeOf(env), "store.db"), fix, STORE_VERSION);
}

export function checkTemporalDatabase(env: Environment): Promise<Finding> {
  const fix = 'Run "perdure down", and move it away. Sessions go on when attached, but schedules must be added again.';
  return checkSqlite(temporalDatabase(homeOf(env)), fix);
}

async function checkSqlite(path: string, ifDamaged: string, newestFormat = Infinity): Promise<Finding> {
  if (!existsSync(path)) return ok(`${path} (made when first needed)`);
  const { default: Sqlite } = await import("better-sqlite3");
  const database = new Sqlite(path, { readonly: true });
  try {
    const verdict = String(database.pragma("quick_check(1)", { simple: true }));
    if (verdict !== "ok") return error(`${path} is damaged: ${oneLine(verdict, 200)}`, ifDamaged);
    const isNewer = Number(database.pragma("user_version", { simple: true })) > newestFormat;
    return isNewer ? error(`${path} is from a newer Perdure.`, "Upgrade Perdure.") : ok(path);
  } catch (failure) {
    const isDamaged = /^SQLITE_(NOTADB|CORRUPT)/.test(String(codeOf(failure)));
    const fix = isDamaged ? ifDamaged : "Check its permissions, and close any other program that holds it.";
    return error(`${path} cannot be read: ${messageOf(failure)}`, fix);
  } finally {
    database.close();
  }
}

async function checkPostgres(url: string): Promise<Finding> {
  const fix = "Correct PERDURE_STORE, or unset it to use SQLite under PERDURE_HOME.";
  if (!/^postgres(ql)?:\/\//i.test(url)) return error("PERDURE_STORE is not a postgres:// URL.", fix);
  const { default: pg } = await import("pg");
  try {
    const client = new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 }).on("error", () => {});
    await client.connect().finally(() => client.end());
    return ok(`PostgreSQL at ${client.host}:${client.port}`);
  } catch (failure) {
    return error(`Cannot connect to PostgreSQL: ${messageOf(rootCause(failure))}`, fix);
  }
}
