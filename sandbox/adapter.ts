import type { ErrorInfo } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import type { Program, Reaction, ScriptRequest } from "./engine.ts";
import type { Packed } from "./packed.ts";

// A language is a folder with three modules: `dialect.ts` exports `dialect`, `compiler.ts` exports `createCompiler`,
// and `runtime.ts` exports `startMachine`. The last is loaded only in the sandbox process. CPython, which runs in a
// process of its own, has a relay in its place.

export type Compiled = { ok: true; compiled: Json } | { ok: false; error: ErrorInfo };

export interface Compiler {
  compile(request: ScriptRequest): Promise<Compiled>;
  /** Does ahead of time what the first `compile` would wait for. */
  warm?(): Promise<void>;
  close(): Promise<void>;
}

/** A `Machine` as the sandbox process holds it. */
export interface HostedMachine {
  react(delivery: Packed, isReplay: boolean): Promise<Reaction>;
  measureMb(): Promise<number>;
  dispose(): void;
}

/** What `runtime.ts` exports. */
export interface Runtime {
  /** `alone` says that the process holds no other script, and is killed when this one ends. */
  startMachine(program: Program, alone: boolean): HostedMachine;
  /** Does ahead of time what the first machine would wait for. */
  warm?(): void;
}
