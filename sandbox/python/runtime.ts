import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { codeOf, messageOf } from "../../core/errors.ts";
import { builtFile } from "../../core/host/paths.ts";
import type { HostedMachine } from "../adapter.ts";
import { CpuMeter } from "../cpu-meter.ts";
import { type Program, type Reaction, SandboxDied, Starved } from "../engine.ts";
import { budgetMs, cpuLimit, memoryLimit } from "../limits.ts";
import type { Packed } from "../packed.ts";
import type { ExchangeRequest } from "./thread.ts";

/** Monty stops a script itself, but not in the middle of one long operation, such as a huge power. */
const GRACE_MS = 5000;
/** What starting a thread and loading Monty take. */
const THREAD = { cpuMs: 500, memoryMb: 12 };

/** A thread whose script returned, which saves the next script the wait for a new one. */
let spare: Worker | undefined;

function takeThread(): Worker {
  // Monty recurses on nested data, and an overflow of its stack would end the whole process.
  const options = { resourceLimits: { stackSizeMb: 256 }, execArgv: [] };
  const thread = spare ?? new Worker(builtFile("sandbox/python/thread.js"), options).on("error", () => {});
  spare = undefined;
  thread.unref();
  return thread;
}

/**
 * Monty blocks while it runs, so each script has a thread. Only Monty's own limit can stop that thread, and it goes by the
 * wall clock. So a script that it stops too early is `Starved`, and runs again alone, where its process can be killed.
 */
class PythonMachine implements HostedMachine {
  readonly #program: Program;
  readonly #alone: boolean;
  readonly #thread = takeThread();
  readonly #disposed = new AbortController();
  #started = false;
  #returned = false;

  constructor(program: Program, alone: boolean) {
    this.#alone = alone;
    this.#program = program;
  }

  async react(delivery: Packed, isReplay: boolean): Promise<Reaction> {
    const nothing: Reaction = { asked: [], withdrawn: [], logs: [], clock: [] };
    if (this.#returned) return nothing;
    const start = this.#started ? undefined : { program: this.#program, hasTimeLimit: !this.#alone };
    this.#started = true;
    let late = false;
    const budget = budgetMs(this.#program, isReplay);
    const meter = new CpuMeter(budget + (this.#alone ? THREAD.cpuMs : GRACE_MS), (): void => {
      late = true;
      this.dispose();
    });
    try {
      this.#thread.postMessage({ delivery, start } satisfies ExchangeRequest);
      const reaction = await this.#reply<Reaction>();
      if (reaction.end?.ok === false && reaction.end.error.message === cpuLimit(this.#program).message) {
        CpuMeter.check();
        if (meter.usedMs < budget) throw new Starved();
      }
      this.#returned = reaction.end?.ok === true;
      return reaction;
    } catch (error) {
      if (error instanceof Starved) throw error;
      if (late) return { ...nothing, end: { ok: false, error: cpuLimit(this.#program) } };
      if (codeOf(error) !== "ERR_WORKER_OUT_OF_MEMORY") {
        throw new SandboxDied(`The Python thread stopped: ${messageOf(error)}`, false);
      }
      return { ...nothing, end: { ok: false, error: memoryLimit(this.#program) } };
    } finally {
      meter.stop();
    }
  }

  async measureMb(): Promise<number> {
    this.#thread.postMessage("measure");
    return THREAD.memoryMb + (await this.#reply<number>());
  }

  async #reply<Reply>(): Promise<Reply> {
    return (await once(this.#thread, "message", { signal: this.#disposed.signal }))[0] as Reply;
  }

  dispose(): void {
    if (this.#disposed.signal.aborted) return;
    this.#disposed.abort();
    if (this.#returned && !spare) {
      spare = this.#thread;
      spare.unref();
    } else void this.#thread.terminate();
  }
}

export function startMachine(program: Program, alone: boolean): HostedMachine {
  return new PythonMachine(program, alone);
}
