import { randomBytes } from "node:crypto";
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import { conversationOf, emptyTurn, type StopState, type Turn, type TurnRecord } from "../../../core/session.ts";
import { clip } from "../../../core/text.ts";
import type { Step } from "../step/step.ts";
import { answerForCaller } from "./subagent-result.ts";

export const PREVIEW_LENGTH = 2000;

export function beginTurn(step: Step, kind: Turn["kind"]): void {
  const { session, turn, changes } = step;
  // The workflow has yet to hear of subagents that this very step abandoned.
  const untold = turn.abandoned?.filter((id) => !session.checkpoint.turn.abandoned?.includes(id)) ?? [];
  step.checkpoint.turn = emptyTurn(turn.number + 1, kind, session.lastEvent + changes.events.length);
  if (untold.length > 0) step.turn.abandoned = untold;
  beginRun(step);
}

/** Starts the turn, or takes it up again. */
export function beginRun(step: Step): void {
  const { turn, checkpoint, session } = step;
  Object.assign(turn, {
    runId: randomBytes(8).toString("hex"),
    runStartedAt: Date.now(),
    error: undefined,
    reason: undefined,
  });
  checkpoint.state = "running";
  step.emit({ type: "session", state: "running", turn: turn.number, runId: turn.runId, traceId: session.traceId });
}

export async function stopTurn(
  step: Step,
  state: StopState,
  why: { error?: ErrorInfo; reason?: string; through?: number } = {},
): Promise<void> {
  const { turn, checkpoint, session } = step;
  if (checkpoint.state === "running") turn.elapsedMs += Date.now() - turn.runStartedAt;
  Object.assign(turn, { error: why.error, reason: why.reason });
  checkpoint.state = state;

  const text = turn.text ? await step.get<string>(turn.text) : "";
  const value = turn.value ? await step.get<Json>(turn.value) : null;
  const [queued] = checkpoint.queue;
  const through = why.through ?? (queued && state !== "paused" ? queued.number - 1 : checkpoint.inbox);
  const ending = { text, value, error: why.error ?? null, reason: why.reason ?? null, usage: turn.usage };
  if (why.error) step.emit({ type: "error", error: why.error });
  step.emit({ type: "session", state, turn: turn.number, runId: turn.runId, through, ...ending });
  checkpoint.preview = clip(
    `${state}: ${why.error?.message ?? why.reason ?? (text || JSON.stringify(value))}`,
    PREVIEW_LENGTH,
  );

  if (state === "paused") return;
  if (session.parent)
    step.changes.report = { requestId: session.parent.callId, answer: answerForCaller(session, state, ending) };
  await recordTurn(step);
  const { hooks } = await step.toolbox();
  turn.hooked = hooks.any || undefined;
  await hooks.notify({ type: "turn_end", turn: turn.number, state, text });
}

/** A turn that was resumed after it ended has several records in a row. The last holds its conversation. */
async function recordTurn(step: Step): Promise<void> {
  await step.reportIfCallsEnded();
  await step.runHooks((hooks) => hooks.turnEnded?.(step));
  const { checkpoint, turn } = step;
  const { number, snapshot, remoteCalls } = turn;
  const conversation = conversationOf(checkpoint);
  const record: TurnRecord = { number, step: step.number, conversation, snapshot, remoteCalls };
  checkpoint.pastTurns = step.put(record, checkpoint.pastTurns);
}
