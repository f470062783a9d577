import { existsSync } from "node:fs";
import type { Client } from "pg";
import { codeOf, messageOf, rootCause } from "../../../core/errors.ts";
import { KEY_VARIABLE, keyringOf } from "../../../core/host/encryption/keyring.ts";
import { type Environment, homeOf, storeFile, temporalDatabase } from "../../../core/host/paths.ts";
import { isPostgresUrl, storeUrl } from "../../../core/host/store/location.ts";
import { STORE_VERSION } from "../../../core/host/store/migrations.ts";
import { oneLine } from "../../../core/text.ts";
import { error, type Finding, ok, warning } from "./finding.ts";

// `openStore` would create or migrate the store, and a check must change nothing.

export function checkStore(env: Environment): Promise<Finding> {
  const url = storeUrl(env);
  if (url) return checkPostgres(url);
  const fix = 'Run "perdure down". Then restore it from a backup, or move it away to start with no sessions.';
  return checkSqlite(storeFile(homeOf(env)), fix, STORE_VERSION);
}

export async function checkEncryption(env: Environment): Promise<Finding> {
  // A store that cannot be read is for `checkStore` to report, and one of format 1 has no keys.
  const used = await sealingKeysIn(env).catch((): string[] => []);
  try {
    const keyring = keyringOf(env);
    const missing = used.filter((id) => !keyring.ids.includes(id));
    if (missing.length === 0) return ok(keyring.current ? `on, with the key ${keyring.current.id}` : "off");
    const lack = `The store has content that is sealed with ${missing.join(", ")}, which ${KEY_VARIABLE} lacks.`;
    return (missing.length === used.length ? error : warning)(lack, `Add it to ${KEY_VARIABLE}.`);
  } catch (failure) {
    return error(messageOf(failure), `Correct ${KEY_VARIABLE}.`);
  }
}

async function sealingKeysIn(env: Environment): Promise<string[]> {
  const url = storeUrl(env);
  if (url) {
    if (!isPostgresUrl(url)) return [];
    const client = await postgresClient(url);
    const read = (): Promise<{ rows: { id: string }[] }> => client.query("SELECT id FROM perdure.sealing_keys");
    const { rows } = await client
      .connect()
      .then(read)
      .finally(() => client.end());
    return rows.map(({ id }) => id);
  }
  const { default: Sqlite } = await import("better-sqlite3");
  const database = new Sqlite(storeFile(homeOf(env)), { readonly: true });
  try {
    return database.prepare("SELECT id FROM sealing_keys").pluck().all() as string[];
  } finally {
    database.close();
  }
}

async function postgresClient(url: string): Promise<Client> {
  const { default: pg } = await import("pg");
  return new pg.Client({ connectionString: url, connectionTimeoutMillis: 10_000 }).on("error", () => {});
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
  if (!isPostgresUrl(url)) return error("PERDURE_STORE is not a postgres:// URL.", fix);
  try {
    const client = await postgresClient(url);
    await client.connect().finally(() => client.end());
    return ok(`PostgreSQL at ${client.host}:${client.port}`);
  } catch (failure) {
    return error(`Cannot connect to PostgreSQL: ${messageOf(rootCause(failure))}`, fix);
  }
}
