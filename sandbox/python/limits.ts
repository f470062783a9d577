import type { ErrorInfo } from "../../core/errors.ts";
import type { Program } from "../engine.ts";

export const MAX_LOG_CHARACTERS = 1_000_000;

export function cpuLimit({ cpuMs }: Program): ErrorInfo {
  return { name: "CpuLimit", message: `The script computed for more than ${cpuMs / 1000} s without waiting.` };
}

export function memoryLimit({ memoryMb }: Program): ErrorInfo {
  return { name: "MemoryLimit", message: `The script used more than ${memoryMb} MB of memory.` };
}

export function logLimit(): ErrorInfo {
  return { name: "LogLimit", message: `The script logged more than ${MAX_LOG_CHARACTERS} characters.` };
}
