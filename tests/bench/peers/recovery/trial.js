import { spawn } from "node:child_process";
import { EventEmitter, on, once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { startLedger } from "./ledger.js";

const LIMIT_MINUTES = 15;

/**
 * Runs one system's way through the job, against a new ledger, and counts what it did. `way` is given:
 * - `start`, which runs the program that makes the payments, in place of the one before. After a kill it is started again.
 * - `message`, the next thing that this program sent with `process.send`.
 * - `until`, which polls for a condition.
 */
export async function runTrial(way, { kills, env, signal }) {
  signal.throwIfAborted();
  const events = new EventEmitter();
  const messages = on(events, "message");
  const ended = new AbortController();
  let program;
  let output = "";

  function launch(command, args, options) {
    const child = spawn(command, args, { ...options, detached: true, stdio: ["ignore", "pipe", "pipe", "ipc"] });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => (output += text));
    child.on("message", (message) => events.emit("message", message));
    child.on("exit", (code) => program?.child === child && ended.abort(new Error(`${args[0]} exited with ${code}.`)));
    program = { child, again: () => launch(command, args, options) };
  }
  async function kill() {
    const { child } = program ?? {};
    program = undefined;
    if (!child || child.exitCode !== null || child.signalCode !== null) return;
    // The whole group, as when a container dies: `eve start` keeps its server in a child process.
    process.kill(-child.pid, "SIGKILL");
    await once(child, "exit");
  }

  const ledger = await startLedger(kills, async () => {
    const { again } = program;
    await kill();
    if (!ended.signal.aborted) again();
  });
  const trial = {
    async start(command, args, options = {}) {
      await kill();
      launch(command, args, { ...options, env: { ...env, LEDGER_URL: ledger.url, ...options.env } });
    },
    message: async () => (await messages.next()).value[0],
    async until(condition) {
      for (;;) {
        const value = await condition();
        if (value) return value;
        await delay(200, undefined, { signal: ended.signal });
      }
    },
  };

  const timer = setTimeout(() => ended.abort(new Error(`No end in ${LIMIT_MINUTES} minutes.`)), LIMIT_MINUTES * 60_000);
  process.on("exit", kill);
  try {
    const either = AbortSignal.any([ended.signal, signal]);
    const aborted = once(either, "abort").then(() => either.throwIfAborted());
    const report = await Promise.race([way(trial), aborted]);
    return { ...report, ...ledger.tally(report) };
  } catch (error) {
    console.error(output);
    throw error;
  } finally {
    clearTimeout(timer);
    ended.abort();
    process.off("exit", kill);
    await kill();
    ledger.close();
  }
}
