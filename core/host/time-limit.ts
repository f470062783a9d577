import { createContext, Script } from "node:vm";

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/** Stops synchronous work, which no timer can. Past the limit it throws with the code `ERR_SCRIPT_EXECUTION_TIMEOUT`. */
export function withinTimeLimit<Result>(limitMs: number, work: () => Result): Result {
  runner ??= { script: new Script("work()"), context: createContext() };
  const context = Object.assign(runner.context, { work });
  return runner.script.runInContext(context, { timeout: limitMs, displayErrors: false }) as Result;
}
