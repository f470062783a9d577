import type { ErrorInfo } from "../core/errors.ts";
import type { Program } from "./engine.ts";

export const MAX_LOG_LINES = 100_000;
export const MAX_LOG_CHARACTERS = 8_000_000;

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

export function logLimit(): ErrorInfo {
  const message = "The script logged more than 100,000 lines or 8,000,000 characters. Log a summary, or write a file.";
  return { name: "LogLimitError", message };
}
