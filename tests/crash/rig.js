// The processes of one round, each started again whenever it dies.
import { execFileSync, fork, spawn } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { choosePort, isListening, LOOPBACK } from "../../dist/client/stack/ports.js";
import { ensureTemporalCli } from "../../dist/client/stack/temporal-cli.js";
import { ROOT } from "../../tooling/files.js";
import { bundleProgram } from "../../tooling/programs/bundle.js";

/** Run however the campaign ends, newest first. */
export const atExit = new Set();
process.on("exit", () => [...atExit].reverse().forEach((cleanUp) => cleanUp()));

/** Emits each message of its process under the message's first key, and `died` after an exit that nobody caused. */
export class Part extends EventEmitter {
  ready = false;
  #launch;
  #child;
  #stopped = false;
  #kill = () => this.signal("SIGKILL");

  constructor(launch) {
    super();
    this.#launch = launch;
    this.on("ready", () => (this.ready = true));
    atExit.add(this.#kill);
    this.#start();
  }

  send(order) {
    if (this.#child.connected) this.#child.send(order, () => {});
  }

  signal(signal) {
    if (signal !== "SIGCONT") this.ready = false;
    this.#child.kill(signal);
  }

  async whenReady() {
    if (!this.ready) await once(this, "ready", { signal: AbortSignal.timeout(180_000) });
  }

  /** False if the process had to be killed because `signal` did not end it. */
  async stop(signal) {
    this.#stopped = true;
    const isOver = this.#child.exitCode !== null || this.#child.signalCode !== null;
    const exited = isOver || once(this.#child, "exit");
    this.signal(signal);
    const obeyed = await Promise.race([exited, delay(60_000, false, { ref: false })]);
    this.#kill();
    atExit.delete(this.#kill);
    return Boolean(obeyed);
  }

  #start() {
    if (this.#stopped) return;
    this.#child = this.#launch(this);
    this.#child.on("message", (message) => this.emit(Object.keys(message)[0], message));
    this.#child.on("exit", (code, signal) => {
      if (this.ready && signal !== "SIGKILL") this.emit("died", signal ?? code);
      this.ready = false;
      setTimeout(() => this.#start(), signal === "SIGKILL" ? 0 : 500);
    });
  }
}

/** As the product's own programs are bundled, since starting them again is much of what the campaign costs. */
const bundle = (name) => bundleProgram(join(ROOT, "tests/crash", `${name}.js`), join(ROOT, ".cache/crash", name));
const programs = { worker: await bundle("worker"), client: await bundle("client") };

export function startScript(name, env, logFile) {
  const log = openSync(logFile, "a");
  return new Part(() => fork(programs[name], { env, execArgv: [], stdio: ["ignore", log, log, "ipc"] }));
}

/** The dev server as the local stack runs it, except that a workflow is asked to continue as new every few calls. */
export async function startServer(folder) {
  const [cli, port] = await Promise.all([ensureTemporalCli(process.env), choosePort()]);
  const address = `${LOOPBACK}:${port}`;
  const config = [
    "system.enableActivityEagerExecution=true",
    "history.transferProcessorMaxPollRPS=2000",
    "limit.historyCount.suggestContinueAsNew=60",
  ];
  const args = [
    ["server", "start-dev", "--headless", "--ip", LOOPBACK, "--port", String(port)],
    ["--db-filename", join(folder, "temporal.db")],
    ["--sqlite-pragma", "journal_mode=WAL", "--sqlite-pragma", "synchronous=FULL"],
    config.flatMap((value) => ["--dynamic-config-value", value]),
  ].flat();
  const log = openSync(join(folder, "server.log"), "a");
  // Rounds run side by side, so each server spares the CPU: one thread, and few collections.
  const env = { ...process.env, GOMAXPROCS: "1", GOGC: "400" };
  const server = new Part((part) => {
    const child = spawn(cli, args, { env, stdio: ["ignore", "pipe", log] });
    child.stdout.once("data", async () => (await isListening(address)) && part.emit("ready"));
    return child;
  });
  await server.whenReady();
  return { server, address };
}

/** Mounts a small tmpfs, to be filled. Gives the function that unmounts it, or undefined where that is not permitted. */
export function mountSmallDisk(folder) {
  mkdirSync(folder, { recursive: true });
  try {
    execFileSync("mount", ["-t", "tmpfs", "-o", "size=192m", "tmpfs", folder], { stdio: "ignore" });
  } catch {
    return undefined;
  }
  const unmount = () => atExit.delete(unmount) && execFileSync("umount", ["-l", folder]);
  atExit.add(unmount);
  return unmount;
}
