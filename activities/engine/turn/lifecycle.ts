import { randomBytes } from "node:crypto";
import type { ErrorInfo } from "../../../core/errors.ts";
import type { Json } from "../../../core/json.ts";
import { conversationOf, emptyTurn, type Pause, type TurnState, type TurnRecord } from "../../../core/session.ts";
import { clip } from "../../../core/text.ts";
import type { Step } from "../step/step.ts";
import { answerForCaller } from "./subagent-result.ts";

export const PREVIEW_LENGTH = 2000;

type Stop =
  | { state: "completed" }
  | { state: "failed"; error: ErrorInfo }
  | { state: "paused"; pause: Pause }
  /** `through` is the last input that the cancel covers, if that is not all which the turn took in. */
  | { state: "cancelled"; through?: number };

export function beginTurn(step: Step, kind: TurnState["kind"]): void {
  const { session, turn, changes } = step;
  // If this step also cancelled the last turn, the workflow still has to cancel that turn's subagents.
  const untold = turn.abandoned?.filter((id) => !session.checkpoint.turn.abandoned?.includes(id)) ?? [];
  step.checkpoint.turn = emptyTurn(turn.number + 1, kind, session.lastEvent + changes.events.length);
  if (untold.length > 0) step.turn.abandoned = untold;
  beginRun(step);
}

/** Marks the turn as running, at its start and at each resume. */
export function beginRun(step: Step): void {
  const { turn, checkpoint, session } = step;
  turn.runId = randomBytes(8).toString("hex");
  turn.runStartedAt = Date.now();
  turn.error = undefined;
  turn.pause = undefined;
  checkpoint.state = "running";
  step.emit({ type: "session", state: "running", turn: turn.number, runId: turn.runId, traceId: session.traceId });
}

export async function stopTurn(step: Step, stop: Stop): Promise<void> {
  const { turn, checkpoint, session } = step;
  const { state } = stop;
  const error = state === "failed" ? stop.error : undefined;
  const pause = state === "paused" ? stop.pause : undefined;
  if (checkpoint.state === "running") turn.elapsedMs += Date.now() - turn.runStartedAt;
  turn.error = error;
  turn.pause = pause;
  checkpoint.state = state;

  const text = turn.text ? await step.get<string>(turn.text) : "";
  const value = turn.value ? await step.get<Json>(turn.value) : null;
  const [queued] = checkpoint.queue;
  const taken = queued && state !== "paused" ? queued.number - 1 : checkpoint.inbox;
  const through = (state === "cancelled" ? stop.through : undefined) ?? taken;
  const ending = { text, value, error: error ?? null, reason: pause?.reason ?? null, usage: turn.usage };
  if (error) step.emit({ type: "error", error });
  step.emit({
    type: "session",
    state,
    turn: turn.number,
    runId: turn.runId,
    through,
    ...ending,
    ...turn.script,
    pauseCause: pause?.cause,
  });
  checkpoint.preview = clip(
    `${state}: ${error?.message ?? pause?.reason ?? (text || JSON.stringify(value))}`,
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

/** Pauses the turn, with `advice` for its person. No person follows a subagent, so that fails, and its caller deals with it. */
export function pauseOrFail(step: Step, cause: Pause["cause"], error: ErrorInfo, advice: string): Promise<void> {
  if (step.session.parent) return stopTurn(step, { state: "failed", error });
  return stopTurn(step, { state: "paused", pause: { cause, reason: `${error.message} ${advice}` } });
}

/** Adds what fork and rewind need to land on this turn's end. A turn that is reopened gets another record when it ends again. */
async function recordTurn(step: Step): Promise<void> {
  await step.reportIfCallsEnded();
  await step.runHooks((hooks) => hooks.turnEnded?.(step));
  const { checkpoint, turn } = step;
  const { number, snapshot, remoteCalls } = turn;
  const conversation = conversationOf(checkpoint);
  const record: TurnRecord = { number, step: step.number, conversation, snapshot, remoteCalls };
  checkpoint.pastTurns = step.put(record, checkpoint.pastTurns);
}
