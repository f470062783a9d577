import type { ChildProcess } from "node:child_process";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../../../core/errors.ts";
import type { Logger } from "../../../core/host/logger.ts";
import { identify, type ProcessIdentity } from "../../../core/host/processes/identity.ts";
import { oneLine } from "../../../core/text.ts";
import { stopProcess } from "../stop-process.ts";
import type { LogFile } from "./log-file.ts";

const READY_TIMEOUT_MS = 60_000;
/** A process that was ready for this long was not part of a crash loop. */
const STEADY_MS = 5000;
const FAILED_STARTS_TO_REPORT = 3;

interface ServiceOptions {
  title: string;
  /** Spawns the process with its output piped, and calls `ready` when it serves. */
  launch(ready: () => void): Promise<ChildProcess>;
  graceMs: number;
  output: LogFile;
  log: Logger;
  onChange(): void;
}

/** The first restarts come at once. The cap keeps a repaired fault from costing more than a few seconds. */
export function restartDelay(shortLives: number): number {
  return shortLives <= 2 ? 0 : Math.min(250 * 2 ** (shortLives - 3), 8000);
}

/** What a line of output says went wrong, if anything: a JSON log's error, or the headline of an uncaught one. */
function complaintIn(line: string): string | undefined {
  if (!line.startsWith("{")) return /^\s*(at |Node\.js v|\W*$)/.test(line) ? undefined : line;
  try {
    const { level, msg, err, error } = JSON.parse(line);
    const isError = level >= 50 || level === "ERROR";
    return isError ? [...new Set([msg, err?.message ?? error])].filter(Boolean).join(": ") : undefined;
  } catch {
    return line;
  }
}

/** One child process, started again whenever it ends. */
export class Service {
  identity: ProcessIdentity | undefined;
  ready = false;
  /** Set while the process fails to start, time after time. */
  problem: string | undefined;
  readonly #options: ServiceOptions;
  readonly #stopping = new AbortController();
  #running: Promise<void> | undefined;

  constructor(options: ServiceOptions) {
    this.#options = options;
  }

  start(): void {
    this.#running ??= this.#keepRunning();
  }

  async restart(): Promise<void> {
    this.ready = false;
    await stopProcess(this.identity, this.#options.graceMs);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await stopProcess(this.identity, this.#options.graceMs);
    await this.#running;
  }

  async #keepRunning(): Promise<void> {
    const { title, log, onChange } = this.#options;
    const { signal } = this.#stopping;
    let shortLives = 0;
    let failedStarts = 0;
    while (!signal.aborted) {
      const { readyAt, cause } = await this.#live().catch((error) => ({ readyAt: 0, cause: messageOf(error) }));
      this.identity = undefined;
      this.ready = false;
      if (signal.aborted) return;
      shortLives = readyAt && Date.now() - readyAt > STEADY_MS ? 0 : shortLives + 1;
      failedStarts = readyAt ? 0 : failedStarts + 1;
      if (failedStarts >= FAILED_STARTS_TO_REPORT) this.problem = `${title} does not start. ${cause}`;
      log.warn({ cause, restartInMs: restartDelay(shortLives) }, `${title} ended`);
      onChange();
      await delay(restartDelay(shortLives), undefined, { signal }).catch(() => {});
    }
  }

  /** Runs the process once, to its end. */
  async #live(): Promise<{ readyAt: number; cause: string }> {
    const { title, launch, output, log, onChange } = this.#options;
    let readyAt = 0;
    const child = await launch(() => {
      if (readyAt || child.exitCode !== null || child.signalCode) return;
      readyAt = Date.now();
      this.ready = true;
      this.problem = undefined;
      log.info({ childPid: child.pid }, `${title} is ready`);
      onChange();
    });
    let complaints: string[] = [];
    for (const input of [child.stdout, child.stderr]) {
      if (!input) continue;
      createInterface({ input }).on("line", (line) => {
        output.write(`${line}\n`);
        const complaint = !readyAt && complaintIn(line);
        if (complaint) complaints = [...complaints.slice(-3), oneLine(complaint, 400)];
      });
    }
    const closed = new Promise((resolve) => child.once("close", resolve));
    const ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.once("exit", (code, signal) => resolve(signal ? `It was ended by ${signal}.` : `It exited with ${code}.`));
    });
    const watchdog = setTimeout(() => readyAt || child.kill("SIGKILL"), READY_TIMEOUT_MS);
    if (this.#stopping.signal.aborted) child.kill("SIGKILL");
    this.identity = identify(child.pid ?? 0);
    onChange();
    const how = await ended;
    clearTimeout(watchdog);
    if (readyAt) return { readyAt, cause: how };
    // Its last output may still be in the pipes. The wait is limited, because its children can hold those open.
    await Promise.race([closed, delay(200)]);
    return { readyAt, cause: [how, ...complaints].join("\n  ") };
  }
}
