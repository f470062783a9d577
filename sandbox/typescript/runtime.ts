import { createHash } from "node:crypto";
import { SourceMap, type SourceMapPayload } from "node:module";
import { describeError } from "../../core/errors.ts";
import type { HostedMachine } from "../adapter.ts";
import { CpuMeter } from "../cpu-meter.ts";
import type { Delivery, Program, Reaction, ScriptError } from "../engine.ts";
import { budgetMs, cpuLimit, memoryLimit } from "../limits.ts";
import { type Packed, unpack } from "../packed.ts";
import { adviceFor } from "./advice.ts";
import type { CompiledScript } from "./compiled.ts";
import { createIsolate, type FreshIsolate } from "./isolate.ts";
import type { Beginning, Report } from "./prelude/index.ts";

/** The memory limit of the first spare isolate. Later spares take the last script's. */
const USUAL_MEMORY_MB = 256;

let spare: { memoryMb: number; fresh: FreshIsolate } | undefined;

export function warm(memoryMb: number = USUAL_MEMORY_MB): void {
  if (spare?.memoryMb === memoryMb) return;
  spare?.fresh.isolate.dispose();
  spare = { memoryMb, fresh: createIsolate(memoryMb) };
}

function takeIsolate(memoryMb: number): FreshIsolate {
  warm(memoryMb);
  const { fresh } = spare!;
  spare = undefined;
  return fresh;
}

/** The standard library's types declare a few globals that the prelude removes. */
function withAdvice(error: ScriptError): ScriptError {
  const advice = adviceFor(/^(\S+) is not defined$/.exec(error.message)?.[1] ?? "");
  return advice ? { ...error, message: `${error.message}. ${advice}` } : error;
}

class IsolateMachine implements HostedMachine {
  readonly #program: Program;
  readonly #compiled: CompiledScript;
  readonly #fresh: FreshIsolate;
  #begun = false;

  constructor(program: Program) {
    this.#program = program;
    this.#compiled = program.compiled as CompiledScript;
    this.#fresh = takeIsolate(program.memoryMb);
  }

  async react(delivery: Packed, isReplay: boolean): Promise<Reaction> {
    const entries = await this.#fresh.entries;
    const { isolate, logs } = this.#fresh;
    const { memoryMb } = this.#program;
    const isFirst = !this.#begun;
    this.#begun = true;
    let meter: CpuMeter | undefined;
    try {
      const text = await new Promise<string>((resolve, reject) => {
        meter = new CpuMeter(budgetMs(this.#program, isReplay), () => reject(cpuLimit(this.#program)));
        // An isolate runs its tasks in order, and drains its microtasks after each.
        if (isFirst) entries.begin.apply(undefined, [JSON.stringify(this.#beginning(unpack(delivery)))]).catch(reject);
        else entries.deliver.applyIgnored(undefined, delivery);
        entries.collect.apply(undefined, []).then((report) => resolve(report as string), reject);
      });
      return this.#reaction(JSON.parse(text) as Report);
    } catch (cause) {
      const error = isolate.isDisposed ? memoryLimit(this.#program) : describeError(cause);
      this.dispose();
      return { asked: [], withdrawn: [], logs: logs.take(), clock: [], end: { ok: false, error } };
    } finally {
      meter?.stop();
      if (isFirst) setImmediate(warm, memoryMb);
    }
  }

  async measureMb(): Promise<number> {
    const heap = await this.#fresh.isolate.getHeapStatistics();
    return (heap.total_heap_size + heap.externally_allocated_size) / 2 ** 20;
  }

  dispose(): void {
    if (!this.#fresh.isolate.isDisposed) this.#fresh.isolate.dispose();
  }

  #beginning(delivery: Delivery): Beginning {
    const { input, functions, seed, clock: inheritedClock } = this.#program;
    const { mappings: _, ...script } = this.#compiled;
    const digest = createHash("sha256").update(seed).digest();
    return {
      ...script,
      input,
      functions,
      inheritedClock,
      delivery,
      seed: [0, 4, 8, 12].map((offset) => digest.readInt32LE(offset)),
    };
  }

  #reaction({ asked, withdrawn, clock, returned, failed }: Report): Reaction {
    const reaction = { asked, withdrawn, logs: this.#fresh.logs.take(), clock };
    if (failed) return { ...reaction, end: { ok: false, error: withAdvice(this.#locate(failed)) } };
    return returned === undefined ? reaction : { ...reaction, end: { ok: true, value: returned } };
  }

  /** Finds the innermost frame that is the script's own text, and not a helper that the compiler added. */
  #locate({ frames, ...error }: NonNullable<Report["failed"]>): ScriptError {
    const { mappings } = this.#compiled;
    const map = new SourceMap({ version: 3, sources: ["script"], names: [], mappings } as unknown as SourceMapPayload);
    for (const [line, column] of frames) {
      const entry = map.findEntry(line - 1, column - 1);
      if (!("originalLine" in entry) || entry.generatedLine !== line - 1) continue;
      return { ...error, line: Math.min(entry.originalLine + 1, this.#program.source.split(/\r\n?|\n/).length) };
    }
    return error;
  }
}

export function startMachine(program: Program): HostedMachine {
  return new IsolateMachine(program);
}
