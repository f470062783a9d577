import type { ErrorInfo } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import type { Machine, Program, ScriptRequest } from "./engine.ts";

// A language is a folder with three modules: `dialect.ts` exports `dialect`, `compiler.ts` exports `createCompiler`,
// and `runtime.ts` exports `startMachine`. The last is loaded only in the sandbox process.

export type Compiled = { ok: true; compiled: Json } | { ok: false; error: ErrorInfo };

export interface Compiler {
  compile(request: ScriptRequest): Promise<Compiled>;
  /** Does ahead of time what the first `compile` would wait for. */
  warm?(): Promise<void>;
  close(): Promise<void>;
}

export type StartMachine = (program: Program) => Machine;

/** What `runtime.ts` exports. */
export interface Runtime {
  startMachine: StartMachine;
  /** Does ahead of time what the first machine would wait for. */
  warm?(): void;
}
