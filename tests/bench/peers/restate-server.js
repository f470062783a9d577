import { spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { freePort } from "../../support/postgres.js";

async function send(method, url, body) {
  const json = body && {
    headers: { "content-type": "application/json", accept: "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(url, { method, ...json });
  const text = await response.text();
  if (!response.ok) throw new Error(`Restate answered ${method} ${url} with ${response.status}: ${text}`);
  return text ? JSON.parse(text) : undefined;
}

/**
 * A one-node Restate on loopback, with its default durability: the log's write-ahead file is flushed with fsync before a
 * journal entry is acknowledged, and the partitions' state is rebuilt from that log.
 */
export async function startRestate() {
  const program = createRequire(import.meta.url).resolve(
    `@restatedev/restate-server-${process.platform}-${process.arch}/bin/restate-server`,
  );
  const folder = mkdtempSync(join(tmpdir(), "perdure-restate-"));
  const [node, admin, ingress] = (await Promise.all([freePort(), freePort(), freePort()])).map(
    (port) => `127.0.0.1:${port}`,
  );
  const env = {
    // The server still asks GitHub for its newest release as it starts. That has no switch, and may fail (the `octocrab` log).
    RESTATE_DISABLE_TELEMETRY: "true",
    RESTATE_LOG_FILTER: "error,octocrab=off",
    RESTATE_BASE_DIR: folder,
    RESTATE_LISTEN_MODE: "tcp",
    RESTATE_BIND_ADDRESS: node,
    RESTATE_ADVERTISED_HOST: "127.0.0.1",
    RESTATE_ADVERTISED_ADDRESS: `http://${node}`,
    RESTATE_ADMIN__BIND_ADDRESS: admin,
    RESTATE_INGRESS__BIND_ADDRESS: ingress,
  };
  const server = spawn(program, ["--no-logo"], { env, stdio: ["ignore", 2, 2] });
  const restate = {
    admin: (method, path, body) => send(method, `http://${admin}${path}`, body),
    invoke: (path, body) => send("POST", `http://${ingress}${path}`, body),
    output: (invocationId) => send("GET", `http://${ingress}/restate/invocation/${invocationId}/output`),
    /** Tells the server of the services on a port, and gives the id of that deployment. */
    register: async (port) => (await restate.admin("POST", "/deployments", { uri: `http://127.0.0.1:${port}` })).id,
    stop() {
      server.kill("SIGKILL");
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };

  const answers = (address, path) =>
    send("GET", `http://${address}${path}`).then(
      () => true,
      () => false,
    );
  while (!((await answers(admin, "/health")) && (await answers(ingress, "/restate/health")))) {
    if (server.exitCode !== null) throw new Error(`restate-server exited with ${server.exitCode}.`);
    await delay(50);
  }
  return restate;
}
