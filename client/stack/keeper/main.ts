// The keeper: one detached process for each home, which runs the Temporal server and the worker and restarts them.
// Its argument is the Temporal CLI. With none, it runs only a worker, for the server at TEMPORAL_ADDRESS.
import { type ChildProcess, spawn } from "node:child_process";
import { join } from "node:path";
import { createLogger } from "../../../core/host/logger.ts";
import { builtFile, homeOf } from "../../../core/host/paths.ts";
import { identify } from "../../../core/host/processes/identity.ts";
import { withStackAddress } from "../../../core/host/temporal.ts";
import { wiringOf } from "../environment.ts";
import { LOOPBACK } from "../ports.ts";
import { currentBuildId, logFolder, readState, type StackState, writeState } from "../state.ts";
import { DRAIN_SECONDS, GRACE_MS, stopProcess } from "../stop-process.ts";
import { takeLock } from "./lock.ts";
import { type LogFile, logFile } from "./log-file.ts";
import { choosePorts, launchServer } from "./server.ts";
import { Service } from "./service.ts";

/** For a dead keeper's worker and server, which have already begun to stop. */
const LEFTOVER_GRACE_MS = 2000;

const { env } = process;
const temporalCli = process.argv[2];
const home = homeOf(env);
const lock = takeLock(home) ?? process.exit(0);
const logOf = (name: string): LogFile => logFile(join(logFolder(home), `${name}.log`));
const log = createLogger(undefined, logOf("keeper"));
const last = readState(home);
const fixed = { keeper: identify(process.pid)!, buildId: currentBuildId(), wiring: wiringOf(env) };

let ports = last?.ports;
let workerAddress: string | undefined;
let hasBeenReady = false;
let stopping = false;

function temporalAddress(): string | undefined {
  return temporalCli ? ports && `${LOOPBACK}:${ports.grpc}` : env.TEMPORAL_ADDRESS;
}

async function launchWorker(ready: () => void): Promise<ChildProcess> {
  workerAddress = temporalAddress();
  const flags = { drainSeconds: DRAIN_SECONDS, stack: { ownsServer: Boolean(temporalCli) } };
  return spawn(process.execPath, [builtFile("worker/main.js"), JSON.stringify(flags)], {
    env: withStackAddress(env, workerAddress),
    stdio: ["ignore", "pipe", "pipe", "ipc"],
  }).on("message", (message) => message === "ready" && ready());
}

const worker = new Service({
  title: "The worker",
  launch: launchWorker,
  graceMs: GRACE_MS.worker,
  output: logOf("worker"),
  log,
  onChange,
});

const server = temporalCli
  ? new Service({
      title: "The Temporal server",
      launch: async (ready) => launchServer(temporalCli, (ports = await choosePorts(home, ports)), env, ready),
      graceMs: GRACE_MS.server,
      output: logOf("server"),
      log,
      onChange,
    })
  : undefined;

function problem(): string | undefined {
  return server?.problem ?? worker.problem;
}

function phase(): StackState["phase"] {
  if (stopping) return "stopping";
  if (problem()) return "failing";
  return worker.ready && (server?.ready ?? true) ? "ready" : "starting";
}

function publish(): void {
  // A home that was deleted and made again belongs to another keeper.
  if (!lock.isHeld()) return;
  try {
    writeState(home, {
      ...fixed,
      server: server?.identity,
      worker: worker.identity,
      phase: phase(),
      problem: problem(),
      temporalAddress: temporalAddress(),
      uiUrl: server && ports && `http://${LOOPBACK}:${ports.ui}`,
      ports,
    });
  } catch (error) {
    log.error({ err: error }, "Cannot record the stack's state");
  }
}

function onChange(): void {
  if (!stopping && (server?.ready ?? true)) {
    if (worker.identity && workerAddress !== temporalAddress()) void worker.restart();
    worker.start();
  }
  hasBeenReady ||= phase() === "ready";
  // A stack that never worked is most likely set up wrongly, and the next command may bring the right environment.
  if (problem() && !hasBeenReady) void stop("it cannot start", 1);
  publish();
}

async function stop(reason: string, exitCode = 0): Promise<void> {
  if (stopping) return;
  stopping = true;
  log.info(`The stack stops, because ${reason}`);
  publish();
  await worker.stop();
  await server?.stop();
  process.exit(exitCode);
}

/** Commands find the stack only through its state file, so one that is lost or out of date is written again. */
function watchHome(): void {
  if (!lock.isHeld()) return void stop("its home was deleted");
  const published = readState(home);
  if (published?.keeper.pid !== process.pid || published.phase !== phase()) publish();
}

for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => void stop(`it received ${signal}`));
process.on("SIGHUP", () => {});
await Promise.all([last?.worker, last?.server].map((leftover) => stopProcess(leftover, LEFTOVER_GRACE_MS)));
setInterval(watchHome, 1000);
server?.start();
onChange();
