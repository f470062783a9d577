import { isDiskFault, messageOf } from "../../../core/errors.ts";
import type { Retry } from "../../../core/events.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { redactKnown } from "../../../core/redact.ts";
import { type Outcome, toolName } from "../../../core/tools.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import { INJECTED_FAULT, injectsFault, retryDelay, waitDelay } from "../retries.ts";
import { type CallContext, type Tool, ToolError, TransientError } from "../tool.ts";
import { untilAborted } from "../until-aborted.ts";
import { callFailure } from "./gate.ts";

/** A result has to fit in a script's memory, and in one record. */
export const MAX_RESULT_BYTES = 64 * 1024 * 1024;

/** Thrown into an attempt when another has taken its call over. */
export class Superseded extends Error {
  override name = "Superseded";
}

export interface Fault {
  kind: Retry["kind"];
  cause: string;
  delayMs: number;
  beforeEffect: boolean;
  /** The other side said how long to wait. */
  isWait?: boolean;
}

type Attempted = { outcome: Outcome } | { fault: Fault } | { timedOut: true };

interface CallAttempt {
  tool: Tool;
  args: JsonObject;
  /** Its place among its script's calls. */
  ordinal: number;
  /** Transient faults so far. */
  faults: number;
  context: CallContext;
}

/** Runs a tool once, within its time limit. Throws only if `context.signal` aborts or the store fails. */
export async function attemptCall({ tool, args, ordinal, faults, context }: CallAttempt): Promise<Attempted> {
  const name = toolName(tool);
  if (injectsFault(context.settings, [name, ordinal, args], faults)) {
    return { fault: { kind: "injected", ...INJECTED_FAULT, beforeEffect: true } };
  }
  const { signal } = context;
  signal.throwIfAborted();
  const controller = new AbortController();
  try {
    const result = tool.run(args, {
      ...context,
      // Making a signal costs about as much as reading a small file, which never asks for it.
      get signal(): AbortSignal {
        return controller.signal;
      },
    });
    const value = isPending(result) ? await withinTime(result, tool.timeoutMs, controller, signal) : result;
    return { outcome: { ok: true, value: (value as Json | undefined) ?? null } };
  } catch (error) {
    signal.throwIfAborted();
    if (isWorkerFault(error) || error instanceof Superseded) throw error;
    if (controller.signal.aborted) return { timedOut: true };
    const transient = transientOf(tool, error);
    if (!transient) return { outcome: callFailure(name, error, context.secretValues) };
    const cause = redactKnown(transient.message, context.secretValues);
    const { beforeEffect, retryAfterMs } = transient;
    const isWait = Number.isFinite(retryAfterMs);
    const delayMs = isWait ? waitDelay(faults + 1, retryAfterMs!) : retryDelay(faults + 1, undefined);
    return { fault: { kind: "fault", cause, beforeEffect, delayMs, isWait } };
  }
}

function isPending(result: Json | Promise<Json> | undefined): result is Promise<Json> {
  return typeof (result as Partial<Promise<Json>> | null | undefined)?.then === "function";
}

/** Gives `work` up at the time limit or when `signal` aborts, and tells it so through `controller`. */
async function withinTime(
  work: Promise<Json>,
  timeoutMs: number,
  controller: AbortController,
  signal: AbortSignal,
): Promise<Json> {
  const giveUp = (): void => controller.abort();
  const timer = timeoutMs > 0 ? setTimeout(giveUp, timeoutMs) : undefined;
  signal.addEventListener("abort", giveUp);
  try {
    return await untilAborted(Promise.resolve(work), controller.signal);
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", giveUp);
  }
}

function transientOf(tool: Tool, error: unknown): TransientError | undefined {
  if (error instanceof TransientError) return error;
  // A fault in a tool's own bookkeeping can follow its effect, so it must not pass for the call's failure.
  const isBookkeeping = tool.recovery === "reconcile" && isDiskFault(error) && !(error instanceof ToolError);
  return isBookkeeping ? new TransientError(messageOf(error), { beforeEffect: false }) : undefined;
}

export function timeoutFailure(tool: Tool): Outcome {
  return callFailure(toolName(tool), { name: "TimeoutError", message: `no result within ${tool.timeoutMs / 1000} s.` });
}

export function oversizeFailure(name: string): Outcome {
  const message = `the call ran, but its result is over the limit of ${MAX_RESULT_BYTES / 2 ** 20} MB. Ask for less at a time.`;
  return callFailure(name, { name: "ResultTooLarge", message });
}
