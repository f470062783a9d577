import type { Language } from "../core/settings/scripts.ts";
import type { Compiler } from "./adapter.ts";
import { Relay } from "./cpython/relay.ts";
import type { Machine, Prepared, Sandbox } from "./engine.ts";
import { endingLaps } from "./laps.ts";
import { SandboxProcess } from "./process.ts";

const MAX_SOURCE_CHARACTERS = 4_000_000;
const PROCESS_MB = 60;

async function loadCompiler(language: Language): Promise<Compiler> {
  const { createCompiler } = (await import(`./${language}/compiler.ts`)) as { createCompiler(): Compiler };
  return createCompiler();
}

export function createSandbox(): Sandbox {
  const compilers = new Map<Language, Promise<Compiler>>();
  const processes = new Set<SandboxProcess>();
  let shared: SandboxProcess | undefined;

  function compilerFor(language: Language): Promise<Compiler> {
    if (!compilers.has(language)) compilers.set(language, loadCompiler(language));
    return compilers.get(language)!;
  }

  function spawn(): SandboxProcess {
    const child = new SandboxProcess();
    processes.add(child);
    void child.ended.then(() => processes.delete(child));
    return child;
  }

  function sharedProcess(): SandboxProcess {
    if (!shared?.alive) shared = spawn();
    return shared;
  }

  return {
    async prepare(request): Promise<Prepared> {
      const { language, source, input, seed, surface, settings } = request;
      if (source.length > MAX_SOURCE_CHARACTERS) {
        const message = "The script is longer than 4,000,000 characters. Keep its data in a file and read that.";
        return { ok: false, error: { name: "RangeError", message } };
      }
      const result = await (await compilerFor(language)).compile(request);
      if (!result.ok) return result;
      const functions = surface.functions.map(({ path }) => path);
      const limits = { cpuMs: settings.script_cpu_seconds * 1000, memoryMb: settings.script_memory_mb };
      return { ok: true, program: { language, source, input, seed, functions, ...limits, compiled: result.compiled } };
    },

    start(program, options): Machine {
      if (program.language === "cpython") return new Relay(program);
      if (!options?.alone) return endingLaps(sharedProcess().host(program));
      const own = spawn();
      const { react, measureMb } = own.host(program, true);
      return endingLaps({
        react,
        measureMb: async () => PROCESS_MB + (await measureMb()),
        dispose: () => void own.stop(),
      });
    },

    warm(): void {
      sharedProcess().warm("typescript");
      // If a compiler cannot load, the first script meets the same error and reports it.
      compilerFor("typescript")
        .then((compiler) => compiler.warm?.())
        .catch(() => {});
    },

    async close(): Promise<void> {
      const closing = [...compilers.values()].map(async (compiler) => (await compiler).close());
      compilers.clear();
      await Promise.allSettled([...closing, ...[...processes].map((child) => child.stop())]);
    },
  };
}
