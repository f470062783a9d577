import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import pg from "pg";

const DEBIAN = "/usr/lib/postgresql";

/** The folder of PostgreSQL's server programs, if they are installed. */
export function postgresPrograms() {
  const debian = existsSync(DEBIAN) ? readdirSync(DEBIAN).map((version) => join(DEBIAN, version, "bin")) : [];
  return [...process.env.PATH.split(delimiter), ...debian].find((folder) => existsSync(join(folder, "initdb")));
}

export async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** A server of the test's own, on loopback. `create` makes another empty database, and gives its URL. */
export async function startPostgres() {
  const programs = postgresPrograms();
  if (!programs) throw new Error("PostgreSQL is not installed: initdb is not on PATH.");
  const folder = mkdtempSync(join(tmpdir(), "perdure-postgres-"));
  // PostgreSQL refuses to run as root.
  const nobody = (flag) => Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
  const user = process.getuid() === 0 ? { uid: nobody("-u"), gid: nobody("-g") } : {};
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, stdio: "ignore", env: { ...process.env, LC_ALL: "C" } };
  const data = join(folder, "data");
  execFileSync(
    join(programs, "initdb"),
    ["-D", data, "-U", "perdure", "-A", "trust", "-E", "UTF8", "--no-sync"],
    options,
  );

  const port = await freePort();
  const server = spawn(join(programs, "postgres"), ["-D", data, "-p", port, "-h", "127.0.0.1", "-k", folder], options);
  const exited = once(server, "exit");
  const urlOf = (database) => `postgres://perdure@127.0.0.1:${port}/${database}`;
  const query = async (url, sql) => {
    const client = new pg.Client(url).on("error", () => {});
    try {
      await client.connect();
      return (await client.query(sql)).rows;
    } finally {
      await client.end();
    }
  };
  while (!(await query(urlOf("postgres"), "SELECT 1").catch(() => false))) {
    if (server.exitCode !== null) throw new Error(`PostgreSQL exited with ${server.exitCode}.`);
    await delay(25);
  }

  let databases = 0;
  return {
    url: urlOf("postgres"),
    query,
    async create() {
      const name = `test_${++databases}`;
      await query(urlOf("postgres"), `CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    async stop() {
      server.kill("SIGINT");
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
