import type { Retry } from "../../../core/events.ts";
import { totalTokens } from "../../../core/usage.ts";
import type { ProviderError } from "../provider.ts";
import { retryDelay, tryAgain } from "../retries.ts";
import { pauseOrFail } from "./lifecycle.ts";
import { charge, InjectedFault, type ModelAttempt } from "./request.ts";
import { LiveEvents } from "./stream.ts";

// A failed attempt commits nothing. What the next one has to know of it travels in the `retry` event that it leaves.

function retryEvent(model: ModelAttempt, attempt: number, kind: Retry["kind"], cause: string, delayMs: number): Retry {
  const { step, spent, attemptsLeft } = model;
  const billed = totalTokens(spent) > 0 ? spent : undefined;
  const nextAttemptAt = Date.now() + delayMs;
  return { type: "retry", id: step.id, target: "model", attempt, kind, cause, nextAttemptAt, billed, attemptsLeft };
}

/** Takes over from the step's earlier attempts: counts what they were billed, and retracts what a dead one had shown. */
export async function takeOver(model: ModelAttempt): Promise<void> {
  const { step, attempt } = model;
  const last = await step.store.events.last(step.session);
  if (last?.type === "retry" && last.id === step.id) {
    if (last.billed) charge(model, last.billed);
    model.attemptsLeft = last.attemptsLeft;
    return;
  }
  const live = new LiveEvents(step);
  if (last?.type === "delta") live.emit({ type: "retract" });
  if (attempt > 1) live.emit(retryEvent(model, attempt - 1, "restart", "The worker was interrupted", 0));
  await live.flush();
}

/** Throws the failure that hands the retry to Temporal. If such faults have come too often, it pauses the turn instead. */
export async function retryOrPause(model: ModelAttempt, fault: ProviderError): Promise<void> {
  const { step, attempt } = model;
  const { message, retryAfterMs, patience } = fault;
  if (patience !== Infinity) model.attemptsLeft = Math.min(model.attemptsLeft ?? Infinity, patience) - 1;
  if (model.attemptsLeft === 0) {
    const error = { name: "ProviderError", message: `The model failed ${attempt} times in a row. ${message}` };
    return pauseOrFail(step, "model", error, "Resume to try again, or with another --model.");
  }
  const delayMs = retryDelay(attempt, retryAfterMs);
  const live = new LiveEvents(step);
  live.emit(retryEvent(model, attempt, fault instanceof InjectedFault ? "injected" : "fault", message, delayMs));
  await live.flush();
  throw tryAgain(message, delayMs);
}
