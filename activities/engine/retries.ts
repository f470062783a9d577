import { createHash } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import { ApplicationFailure } from "@temporalio/common";
import type { Logger } from "../../core/host/logger.ts";
import { StoreError } from "../../core/host/store/database.ts";
import type { Settings } from "../../core/settings/index.ts";

const FIRST_DELAY_MS = 500;
const LONGEST_BACKOFF_MS = 60_000;
const LONGEST_SPREAD_MS = 10_000;
const LONGEST_STORE_DELAY_MS = 4000;
const LONGEST_RETRY_AFTER_MS = 3_600_000;
/** Injected faults stop after this many in a row, so that even a rate of 1 lets work finish. */
const INJECTED_IN_A_ROW = 2;
const INJECTED_DELAY_MS = 50;

export const INJECTED_FAULT = { cause: "Injected fault", delayMs: INJECTED_DELAY_MS } as const;

/** How long to wait after the nth fault in a row: what the other side asked for, or a capped backoff. */
export function retryDelay(faults: number, retryAfterMs: number | undefined): number {
  if (retryAfterMs !== undefined) return Math.min(Math.max(1, Math.ceil(retryAfterMs)), LONGEST_RETRY_AFTER_MS);
  const backoff = Math.min(FIRST_DELAY_MS * 2 ** (faults - 1), LONGEST_BACKOFF_MS);
  return Math.round(backoff * (0.75 + Math.random() / 4));
}

/** Calls that were all told the same wait would come back together, so one that is told again adds a growing share of its own. */
export function waitDelay(faults: number, retryAfterMs: number): number {
  const spread = faults > 1 ? Math.min(FIRST_DELAY_MS * 2 ** (faults - 1), LONGEST_SPREAD_MS) : 0;
  return retryDelay(faults, retryAfterMs + Math.random() * spread);
}

/** Thrown from an activity, it has Temporal try again after `delayMs`. */
export function tryAgain(cause: string, delayMs: number): ApplicationFailure {
  return ApplicationFailure.create({ message: cause, type: "TransientFault", nextRetryDelay: delayMs });
}

/** As `tryAgain`, for a wait that is no fault, and so stays out of the worker's warnings. */
export function comeBack(reason: string, delayMs: number): ApplicationFailure {
  return ApplicationFailure.create({
    message: reason,
    type: "TransientFault",
    nextRetryDelay: delayMs,
    category: "BENIGN",
  });
}

/** Whether `inject_faults` fails this attempt. It depends only on the seed, the call and its earlier faults, so runs repeat. */
export function injectsFault({ inject_faults: plan }: Settings, call: unknown, faults: number): boolean {
  if (!plan || faults >= INJECTED_IN_A_ROW) return false;
  const draw = createHash("sha256")
    .update(JSON.stringify([plan.seed, call, faults]))
    .digest();
  return draw.readUInt32BE() / 2 ** 32 < plan.rate;
}

/** Repeats a write while the store is full or locked. Failing the activity would lose what only it holds, such as a paid reply. */
export async function retryWrite<Result>(
  write: () => Promise<Result>,
  log: Logger,
  signal: AbortSignal,
): Promise<Result> {
  for (let faults = 1; ; faults++) {
    try {
      return await write();
    } catch (error) {
      if (!(error instanceof StoreError)) throw error;
      log.error({ err: error }, "Cannot write to the store yet");
      await delay(Math.min(retryDelay(faults, undefined), LONGEST_STORE_DELAY_MS), undefined, { signal });
    }
  }
}
