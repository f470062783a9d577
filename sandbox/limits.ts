import type { ErrorInfo } from "../core/errors.ts";
import type { Program } from "./engine.ts";

/** A replayed exchange has kept to the budget once already, and must not fail because the machine is now slower. */
export function budgetMs({ cpuMs }: Program, isReplay: boolean): number {
  return isReplay ? cpuMs * 10 : cpuMs;
}

export function cpuLimit({ cpuMs }: Program): ErrorInfo {
  const message = `The script computed for more than ${cpuMs / 1000} s without waiting, the limit of script_cpu_seconds. Look for an endless loop.`;
  return { name: "CpuLimitError", message };
}

export function memoryLimit({ memoryMb }: Pick<Program, "memoryMb">): ErrorInfo {
  const message = `The script used more than ${memoryMb} MB of memory, the limit of script_memory_mb. Work on less data at a time.`;
  return { name: "MemoryLimitError", message };
}
