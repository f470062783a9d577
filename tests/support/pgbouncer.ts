import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { tempFolder, until } from "./basics.ts";
import { freePort } from "./postgres.js";

export const PGBOUNCER = [...process.env.PATH!.split(delimiter), "/usr/sbin"]
  .map((folder) => join(folder, "pgbouncer"))
  .find(existsSync);

/** A pooler on loopback, for the role `app`. */
export async function startPgBouncer(serverUrl: string, settings = "pool_mode = session") {
  const port = await freePort();
  const serverPort = new URL(serverUrl).port;
  const folder = tempFolder({
    users: '"app" ""\n',
    "pgbouncer.ini": `[databases]
* = host=127.0.0.1 port=${serverPort}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port}
unix_socket_dir =
auth_type = trust
auth_file = users
${settings}
`,
  });
  chmodSync(folder, 0o755);
  // PgBouncer refuses to run as root.
  const user = process.getuid!() === 0 ? ["-u", "nobody"] : [];
  const pooler = spawn(PGBOUNCER!, [...user, "pgbouncer.ini"], { cwd: folder, stdio: ["ignore", "ignore", "pipe"] });
  const exited = once(pooler, "exit");
  let log = "";
  pooler.stderr.on("data", (text) => (log += text));
  await until(() => log.includes("process up") || pooler.exitCode !== null);
  if (pooler.exitCode !== null) throw new Error(log);
  return {
    through: (url: string) => url.replace(`:${serverPort}/`, `:${port}/`),
    async stop() {
      pooler.kill("SIGKILL");
      await exited;
    },
  };
}
