import { createContext, Script } from "node:vm";
import { codeOf } from "../../errors.ts";

/** For loading an extension, for its `register`, and by default for each hook. */
export const DEADLINE_MS = 10_000;

export class DeadlinePassed extends Error {
  override name = "DeadlinePassed";
}

let runner: { script: Script; context: { work?: () => unknown } } | undefined;

/** Gives up on `work` after `limitMs`. A busy loop is stopped too, if it comes before the first `await`. */
export async function withDeadline<Result>(
  what: string,
  limitMs: number,
  work: () => Result,
): Promise<Awaited<Result>> {
  const late = (): Error => new DeadlinePassed(`${what} did not finish within ${limitMs / 1000} s`);
  let timer: NodeJS.Timeout | undefined;
  try {
    runner ??= { script: new Script("work()"), context: createContext() };
    const context = Object.assign(runner.context, { work });
    const result = runner.script.runInContext(context, { timeout: limitMs, displayErrors: false }) as Result;
    return await Promise.race([
      result,
      new Promise<never>((_, reject) => (timer = setTimeout(() => reject(late()), limitMs))),
    ]);
  } catch (error) {
    throw codeOf(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? late() : error;
  } finally {
    clearTimeout(timer);
  }
}
