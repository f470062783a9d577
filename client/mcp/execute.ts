import { randomUUID } from "node:crypto";
import { isInputRequiredResult } from "@modelcontextprotocol/server";
import { UsageError } from "../../core/errors.ts";
import { oneLine, wellFormed } from "../../core/text.ts";
import type { SessionDetails, Turn } from "../index.ts";
import { askedIn } from "./asking.ts";
import { type Exchange, wasCancelled } from "./exchange.ts";
import { handleOf, isOver, Job } from "./job.ts";
import { callWait } from "./replies.ts";
import { type Attempt, Unanswered } from "./unanswered.ts";
import { attend, goOnAfter, jobOf, type Reply } from "./wait.ts";

/** A closed stream cancels only after this, so that a server which is shutting down, or a quick retry, cancels nothing. */
const CLOSING_GRACE_MS = 1000;

const ALREADY_STARTED =
  "This script was already started by an earlier request, so it did not start again. To run it anew, send it once it has ended.";

/** Looking at a session and giving it a script happen as one, by session. */
const starting = new Map<string, Promise<unknown>>();

async function oneAtATime<Result>(sessionId: string, work: () => Promise<Result>): Promise<Result> {
  const mine = (starting.get(sessionId) ?? Promise.resolve()).then(work, work);
  starting.set(sessionId, mine);
  try {
    return await mine;
  } finally {
    if (starting.get(sessionId) === mine) starting.delete(sessionId);
  }
}

async function submit({ caller }: Exchange, code: string, { sessionId, key }: Attempt): Promise<Turn> {
  const { perdure } = caller;
  const isNew = !(await caller.find(sessionId));
  const options = await caller.turnOptions(isNew ? undefined : sessionId);
  const { language } = (await perdure.outlook(isNew ? await caller.hostOptions() : { sessionId })).settings;
  const name = oneLine(
    code.split("\n").find((line) => /\w/.test(line) && !/@(amend|repeat)/.test(line)) ?? "script",
    80,
  );
  return perdure.startScript(code, {
    ...options,
    ...(isNew && { id: sessionId }),
    language,
    name,
    idempotencyKey: key,
  });
}

async function sourceOf(turn: Turn, { queued }: SessionDetails): Promise<string | undefined> {
  if (queued.length > 0) return queued.at(-1)?.text;
  for await (const event of turn.events({ signal: AbortSignal.timeout(5000) }))
    if (event.type === "tool_call") return event.script?.source;
  return undefined;
}

async function rejoin(exchange: Exchange, sessionId: string, input: number): Promise<Job> {
  const job = new Job(exchange, await exchange.caller.perdure.attach(sessionId, { input }));
  job.remarks.push(ALREADY_STARTED);
  return job;
}

/**
 * A session gets a script only while it has no other, so that cancelling one never cancels another. It waits for its
 * turn as long as the request may.
 */
async function start(exchange: Exchange, code: string, attempt: Attempt): Promise<Job> {
  const { caller, due, gone } = exchange;
  const { sessionId } = attempt;
  for (;;) {
    const found = await oneAtATime(sessionId, async (): Promise<Job | Turn> => {
      gone.throwIfAborted();
      const stored = await caller.find(sessionId);
      if (!stored || isOver(stored)) return new Job(exchange, await submit(exchange, code, attempt));
      const current = await caller.perdure.attach(sessionId);
      if ((await sourceOf(current, await caller.perdure.show(sessionId))) !== wellFormed(code)) return current;
      return rejoin(exchange, sessionId, current.input);
    });
    if (found instanceof Job) return found;
    const result = await found.result({ signal: due });
    if (isOver(result)) continue;
    throw new UsageError(
      `Nothing ran: the session's last script is still ${result.state}. Call ${callWait(handleOf(found))}, with cancel: true to stop it. To run beside it, give another name as session.`,
    );
  }
}

interface Sent {
  code: string;
  session?: string;
}

/** An earlier attempt at this script whose answer was lost, or else a new one. */
async function attemptAt({ caller, connection }: Exchange, { code, session }: Sent, lost: Attempt[]): Promise<Attempt> {
  const { sessionId, stored } = await connection.resolve(caller, session);
  const script = caller.idOf(`script ${code}`);
  // A new connection does not know which session its predecessor had.
  const fitsAnySession = session === undefined && connection.isFresh;
  const earlier = lost.find((each) => each.script === script && (fitsAnySession || each.sessionId === sessionId));
  if (earlier && (await caller.find(earlier.sessionId))) return earlier;
  // The engine would advise dropping the line, and the script would then repeat all that it did elsewhere.
  if (!stored && code.split("\n", 5).some((line) => /^\s*(\/\/|#)\s*@amend\b/.test(line)))
    throw new UsageError(
      "Nothing ran: this session is new, so it has nothing to amend. Keep @amend, and pass as session the one in which the script failed.",
    );
  return { script, sessionId, key: randomUUID() };
}

function cancelUnlessRetried(unanswered: Unanswered, attempt: Attempt, job: Job): void {
  const cancel = async (): Promise<void> => {
    if (!unanswered.lost().some(({ key }) => key === attempt.key)) return;
    unanswered.drop(attempt);
    await job.cancel();
  };
  // The library may have been closed by then.
  setTimeout(() => cancel().catch(() => {}), CLOSING_GRACE_MS).unref();
}

export async function execute(exchange: Exchange, sent: Sent): Promise<Reply> {
  const { caller, connection, gone } = exchange;
  const asked = askedIn(exchange);
  let job = asked && (await jobOf(exchange, asked.handle));
  const unanswered = new Unanswered(caller);
  const attempt = await attemptAt(exchange, job ? { ...sent, session: job.turn.sessionId } : sent, unanswered.lost());
  unanswered.hold(attempt);
  let isAnswered = false;
  try {
    const { sessionId, input } = attempt;
    job ??= await (input ? rejoin(exchange, sessionId, input) : start(exchange, sent.code, attempt));
    attempt.input = job.turn.input;
    unanswered.hold(attempt);
    connection.use(sessionId);
    const reply = await (asked ? goOnAfter(exchange, job, asked) : attend(exchange, job));
    isAnswered = !isInputRequiredResult(reply) && !gone.aborted;
    return reply;
  } catch (error) {
    // Any other fault may have come after the script was stored.
    isAnswered = error instanceof UsageError;
    throw error;
  } finally {
    if (isAnswered || wasCancelled(exchange)) unanswered.drop(attempt);
    else unanswered.leave(attempt);
    if (job && gone.aborted && exchange.cancelsByClosing) cancelUnlessRetried(unanswered, attempt, job);
  }
}
