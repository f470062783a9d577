import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { codeOf, messageOf } from "../../core/errors.ts";
import { builtFile } from "../../core/host/paths.ts";
import type { HostedMachine } from "../adapter.ts";
import { type Program, type Reaction, SandboxDied } from "../engine.ts";
import { budgetMs, cpuLimit, memoryLimit } from "../limits.ts";
import type { Packed } from "../packed.ts";
import type { ExchangeRequest } from "./thread.ts";

/** Monty stops a script itself, but not in the middle of one long operation, such as a huge power. */
const GRACE_MS = 5000;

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

/** Monty blocks while it runs, so each script has a thread. */
class PythonMachine implements HostedMachine {
  readonly #program: Program;
  readonly #thread = takeThread();
  readonly #disposed = new AbortController();
  #started = false;
  #returned = false;

  constructor(program: Program) {
    this.#program = program;
  }

  async react(delivery: Packed, isReplay: boolean): Promise<Reaction> {
    const nothing: Reaction = { asked: [], withdrawn: [], logs: [], clock: [] };
    if (this.#returned) return nothing;
    const request: ExchangeRequest = this.#started ? { delivery } : { delivery, program: this.#program };
    this.#started = true;
    let late = false;
    const timer = setTimeout(
      () => {
        late = true;
        this.dispose();
      },
      Math.min(budgetMs(this.#program, isReplay) + GRACE_MS, 2 ** 31 - 1),
    );
    try {
      this.#thread.postMessage(request);
      const [reaction] = (await once(this.#thread, "message", { signal: this.#disposed.signal })) as [Reaction];
      this.#returned = reaction.end?.ok === true;
      return reaction;
    } catch (error) {
      if (late) return { ...nothing, end: { ok: false, error: cpuLimit(this.#program) } };
      if (codeOf(error) !== "ERR_WORKER_OUT_OF_MEMORY") {
        throw new SandboxDied(`The Python thread stopped: ${messageOf(error)}`, false);
      }
      return { ...nothing, end: { ok: false, error: memoryLimit(this.#program) } };
    } finally {
      clearTimeout(timer);
    }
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

export function startMachine(program: Program): HostedMachine {
  return new PythonMachine(program);
}
