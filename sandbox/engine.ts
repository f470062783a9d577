import type { ErrorInfo } from "../core/errors.ts";
import type { Json } from "../core/json.ts";
import type { Settings } from "../core/settings/index.ts";
import type { Language } from "../core/settings/scripts.ts";
import type { FunctionDeclaration, Outcome } from "../core/tools.ts";
import type { BriefDeclaration } from "./brief.ts";

/** The functions that scripts may call. Equal ids mean equal contents, so work on a surface can be cached by id. */
export interface Surface {
  id: string;
  functions: FunctionDeclaration[];
  /** Tools that only the model may call, so that a script which tries is told so. */
  directOnly: string[];
}

export interface ScriptRequest {
  language: Language;
  source: string;
  /** What the script reads as the global `input`. */
  input: Json;
  /** Decides `Math.random` and `crypto.randomUUID`. */
  seed: string;
  surface: Surface;
  /** Where the packages in `settings.imports` are looked for. */
  workspace: string;
  settings: Pick<Settings, "imports" | "script_cpu_seconds" | "script_memory_mb">;
}

/** A checked script with all that its run depends on. It is the first record of a journal, so its shape is a stored format. */
export interface Program {
  language: Language;
  source: string;
  input: Json;
  seed: string;
  /** The `path` of each function that the script starts with. */
  functions: string[][];
  cpuMs: number;
  memoryMb: number;
  /** What the language's engine made of the source, such as JavaScript and bundled libraries. */
  compiled: Json;
  /** For an amend: what the clock reads first. The real clock takes over when these run out. */
  clock?: ClockReadings;
}

export type Prepared = { ok: true; program: Program } | { ok: false; error: ErrorInfo };

/** A call that a script made. Ids count from 0 in the order of asking. `name` is the function's `toolName`. */
export interface AskedCall {
  id: number;
  name: string;
  args: Json;
  /** Made inside `fresh(() => …)`. Its outcome must be delivered alone, so that the calls which follow from it are known. */
  fresh?: true;
}

/** The clock as a script read it: each value, with how many readings in a row gave it. */
export type ClockReadings = [value: number, count: number][];

export interface Delivery {
  /** Outcomes of earlier calls, in the order that the script is to see them. Empty for the first exchange. */
  settled: { id: number; outcome: Outcome }[];
  /** Given on replay only: what the clock read the first time. */
  clock?: ClockReadings;
  /** Given in a walk only, where timers do not wait: how far the script's clock is ahead of the real one. */
  aheadMs?: number;
}

export interface ScriptError extends ErrorInfo {
  /** In the source as written, from 1. */
  line?: number;
}

/** With `next`, the script called `continue_with`, and has ended only a lap. */
export type ScriptEnd = { ok: true; value: Json; next?: { input: Json } } | { ok: false; error: ScriptError };

export interface Reaction {
  asked: AskedCall[];
  /** Ids of `sleep` calls that the script no longer waits for, after `clearTimeout`, and of a `continue_with`. */
  withdrawn: number[];
  logs: string[];
  clock: ClockReadings;
  /**
   * Set when the script's body returns or anything in it fails. After a return, calls that it left unawaited are still
   * delivered, and may ask for more or fail it. After a failure nothing is delivered.
   */
  end?: ScriptEnd;
}

/**
 * One run of one program. The same deliveries always give the same reactions.
 *
 * Besides its surface's functions, a script asks for these intrinsics:
 * - `sleep { ms }` → null
 * - `store { key, format, data }` → null, where `data` is text in the engine's own `format`
 * - `load { key }` → `{ format, data }` or null
 * - `stored {}` → the keys
 * - `continue_with { input }`, which gets no outcome
 */
export interface Machine {
  /**
   * Runs the script until it can only wait. Passing the limit on CPU time or memory is a failed `end`.
   * Rejects with `SandboxDied` when the process is lost and the script may not be to blame.
   */
  react(delivery: Delivery): Promise<Reaction>;
  /** About how much memory it holds while it waits. */
  measureMb?(): Promise<number>;
  dispose(): void;
}

/** The functions that each language wraps in one of its own. */
export const INTRINSICS: ReadonlySet<string> = new Set(["sleep", "store", "load", "stored", "continue_with"]);

export class SandboxDied extends Error {
  override name = "SandboxDied";
  /** Whether the process aborted for lack of memory, as opposed to being killed from outside. */
  readonly outOfMemory: boolean;

  constructor(message: string, outOfMemory: boolean) {
    super(message);
    this.outOfMemory = outOfMemory;
  }
}

/** An engine stopped a script by the wall clock, before it had had its CPU time. In a process of its own, none does. */
export class Starved extends SandboxDied {
  constructor() {
    super("The machine was too busy for the script to get its CPU time.", false);
  }
}

export interface Sandbox {
  /** Checks and compiles. A refusal names line, column and the right signature. */
  prepare(request: ScriptRequest): Promise<Prepared>;
  /** `alone` gives the script a process of its own, so that a death there is its own doing. */
  start(program: Program, options?: { alone?: boolean }): Machine;
  /** Starts, ahead of the first script, the processes that it would wait for. */
  warm(): void;
  close(): Promise<void>;
}

/** How a language shows functions to models and people. Light to load: it needs no compiler. */
export interface Dialect {
  /** `execute_code` or `execute_python`. */
  toolName: string;
  /** The fixed part of the code tool's description. */
  instructions(imports: readonly string[]): string;
  /** Compact declarations with descriptions, as the model reads them. `all` is the surface that decides their names. */
  stubs(shown: readonly FunctionDeclaration[], all: readonly FunctionDeclaration[]): string;
  /** A line for each. Only a language with a type check has this, since there a wrong guess is refused before any effect. */
  briefs?(shown: readonly BriefDeclaration[], all: readonly FunctionDeclaration[]): string;
  /** What a script writes to call it, such as `mcp.my_server.get_sum`. */
  callName(tool: FunctionDeclaration, all: readonly FunctionDeclaration[]): string;
}
