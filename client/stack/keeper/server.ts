import { type ChildProcess, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { type Environment, homeOf, temporalDatabase } from "../../../core/host/paths.ts";
import { serverEnvironment } from "../environment.ts";
import { choosePort, LOOPBACK } from "../ports.ts";
import type { Ports } from "../state.ts";
import { chooseHiddenAddress, serveWebUi } from "./web-ui.ts";

/** Only the default home asks for Temporal's usual ports, so no home takes another's during a restart. */
const USUAL_PORTS: Ports = { grpc: 7233, ui: 8233 };

/** The server waits for the lock while a delete rewrites its file. */
const PRAGMAS = ["journal_mode=WAL", "synchronous=FULL", "busy_timeout=30000"];

const DYNAMIC_CONFIG = [
  // An activity goes straight to the worker that asked for it.
  "system.enableActivityEagerExecution=true",
  // The default of 20 polls a second makes steps that follow each other wait.
  "history.transferProcessorMaxPollRPS=2000",
  // By default a retry or a timer that is due at once may wait for a second.
  'history.timerProcessorMaxTimeShift="100ms"',
  // The HTTP API cannot be turned off, and takes a POST from any web page. Nobody can have this name, so it refuses all.
  'frontend.httpAllowedHosts=["closed.invalid"]',
  // Otherwise the history of a session that has just ended outlasts its delete by up to a minute.
  "history.transferProcessorEnsureCloseBeforeDelete=false",
];

/** Runs the server beside a watcher that kills it when standard input closes, as it does when the keeper dies. */
const TETHER = 'exec 3<&0; (read -r _ <&3; kill 0) >/dev/null 2>&1 & exec "$@" 3<&- </dev/null';

export async function choosePorts(home: string, last: Ports | undefined): Promise<Ports> {
  const preferred = last ?? (home === homeOf({}) ? USUAL_PORTS : undefined);
  return {
    grpc: await choosePort(preferred?.grpc),
    ui: await choosePort(preferred?.ui),
  };
}

export async function launchServer(
  cli: string,
  ports: Ports,
  env: Environment,
  ready: () => void,
): Promise<ChildProcess> {
  const hidden = await chooseHiddenAddress();
  const webUi = await serveWebUi(ports.ui, hidden);
  const args = [
    ["server", "start-dev", "--log-format", "json"],
    ["--ip", LOOPBACK, "--port", String(ports.grpc), "--ui-ip", hidden.host, "--ui-port", String(hidden.port)],
    ["--db-filename", temporalDatabase(homeOf(env))],
    env.TEMPORAL_NAMESPACE ? [`--namespace=${env.TEMPORAL_NAMESPACE}`] : [],
    PRAGMAS.flatMap((pragma) => ["--sqlite-pragma", pragma]),
    DYNAMIC_CONFIG.flatMap((value) => ["--dynamic-config-value", value]),
  ].flat();
  // Detached, so that the watcher's process group holds only itself and the server.
  const server = spawn("/bin/sh", ["-c", TETHER, "sh", cli, ...args], { env: serverEnvironment(env), detached: true });
  for (const event of ["exit", "error"]) server.once(event, () => webUi.close().closeAllConnections());
  // Waits for the server to print its address, since a test connection could reach another program on that port.
  createInterface({ input: server.stdout }).on("line", (line) => line.trimEnd().endsWith(`:${ports.grpc}`) && ready());
  return server;
}
