import { codeOf } from "../../errors.ts";
import { withinTimeLimit } from "../time-limit.ts";

/** For loading an extension, for its `register`, and by default for each hook. */
export const DEADLINE_MS = 10_000;

export class DeadlinePassed extends Error {
  override name = "DeadlinePassed";
}

/** Gives up on `work` after `limitMs`. A busy loop is stopped too, if it comes before the first `await`. */
export async function withDeadline<Result>(
  what: string,
  limitMs: number,
  work: () => Result,
): Promise<Awaited<Result>> {
  const late = (): Error => new DeadlinePassed(`${what} did not finish within ${limitMs / 1000} s`);
  let timer: NodeJS.Timeout | undefined;
  try {
    return await Promise.race([
      withinTimeLimit(limitMs, work),
      new Promise<never>((_, reject) => (timer = setTimeout(() => reject(late()), limitMs))),
    ]);
  } catch (error) {
    throw codeOf(error) === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? late() : error;
  } finally {
    clearTimeout(timer);
  }
}
