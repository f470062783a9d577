import { once } from "node:events";
import type { CallToolResult, InputRequiredResult } from "@modelcontextprotocol/server";
import { UsageError } from "../../core/errors.ts";
import { oneLine } from "../../core/text.ts";
import type { PendingRequest, Plan, TurnResult } from "../index.ts";
import { ask, type Asked, askedIn, MAX_ROUNDS, settle } from "./asking.ts";
import { type Exchange, wasCancelled } from "./exchange.ts";
import { Job } from "./job.ts";
import { replyOn } from "./replies.ts";

/** Past this, the person is asked about the one call. */
const PLAN_PATIENCE_MS = 20_000;

export type Reply = CallToolResult | InputRequiredResult;

const aborted = async (signal: AbortSignal): Promise<undefined> =>
  signal.aborted ? undefined : void (await once(signal, "abort"));

/** A handle is a session and the number of one of its inputs. A session alone stands for its latest script. */
export async function jobOf(exchange: Exchange, handle: string | undefined): Promise<Job> {
  const { caller, connection } = exchange;
  const [, name = handle, input] = /^(.+):([1-9]\d{0,8})$/.exec(handle ?? "") ?? [];
  const { sessionId, stored } = await connection.resolve(caller, name);
  if (!stored)
    throw new UsageError(
      `${handle === undefined ? "No script has run on this connection" : `There is no script "${oneLine(handle)}" here`}. Give the handle that execute_code gave, or its session.`,
    );
  const turn = await caller.perdure.attach(sessionId, { input: input === undefined ? undefined : Number(input) });
  connection.use(sessionId);
  return new Job(exchange, turn);
}

export async function wait(
  exchange: Exchange,
  { handle, cancel }: { handle?: string; cancel?: boolean },
): Promise<Reply> {
  const asked = askedIn(exchange);
  const job = await jobOf(exchange, asked?.handle ?? handle);
  if (asked) return goOnAfter(exchange, job, asked);
  if (cancel) await job.cancel();
  return attend(exchange, job, { isKnownToWait: true });
}

/** The next round of either tool, which brings a person's answer. */
export async function goOnAfter(exchange: Exchange, job: Job, asked: Asked): Promise<Reply> {
  job.progress = asked.progress;
  const isSettled = await settle(exchange, job.turn.sessionId, asked).catch((error: unknown) => {
    if (!(error instanceof UsageError)) throw error;
    job.remarks.push(`The user's answer was not taken: ${error.message}`);
    return false;
  });
  return attend({ ...exchange, canElicit: exchange.canElicit && isSettled }, job, { round: asked.round + 1 });
}

/** The plan takes a moment to make. One that holds only the call that asks adds nothing. */
async function planOf(
  { caller, gone }: Exchange,
  { sessionId }: TurnResult,
  request: PendingRequest,
): Promise<Plan | undefined> {
  if (request.kind !== "approval") return undefined;
  const making = caller.perdure.plan(sessionId, { request: request.id }).catch(() => undefined);
  const plan = await Promise.race([making, aborted(AbortSignal.any([gone, AbortSignal.timeout(PLAN_PATIENCE_MS)]))]);
  return plan && plan.calls.length > 1 && plan.calls.some(({ firm, verdict }) => firm && verdict === "ask")
    ? plan
    : undefined;
}

/** Follows a script until there is something to answer with. `isKnownToWait` says that the model needs no early word of a wait. */
export async function attend(exchange: Exchange, job: Job, { round = 0, isKnownToWait = false } = {}): Promise<Reply> {
  const { caller, canElicit, due, gone } = exchange;
  const { perdure } = caller;
  for (let isPatient = isKnownToWait; ; isPatient = false) {
    const result = await job.follow();
    if (wasCancelled(exchange)) await job.cancel();
    gone.throwIfAborted();
    const { sessionId, state, pending } = result;
    const askable = pending.find(({ kind }) => canElicit && (kind === "question" || caller.isApprover));
    const request = askable ?? pending[0];
    if (state !== "waiting" || !request) return replyOn(exchange, job, result);
    if (askable && round >= MAX_ROUNDS) return replyOn(exchange, job, { ...result, state: "running" });
    if (!askable && isPatient) {
      await perdure.whilePending(sessionId, request.id, (settled) => aborted(AbortSignal.any([settled, due])));
      continue;
    }
    const plan = await planOf(exchange, result, request);
    const isStillPending = (await perdure.result(sessionId)).pending.some(({ id }) => id === request.id);
    if (!isStillPending || gone.aborted) continue;
    return askable ? ask(exchange, job, { request, plan, round }) : replyOn(exchange, job, result, plan);
  }
}
