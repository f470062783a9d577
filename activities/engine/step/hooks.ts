import type { Request, Session } from "../../../core/session.ts";
import type { Effect } from "../../../core/tools.ts";
import type { SessionContext } from "../tool.ts";
import type { StepDraft } from "./draft.ts";

/**
 * How a feature, such as rewind or webhooks, attaches to the engine. What a hook adds to the draft commits with the step.
 * A step that does not commit is run again, so whatever else a hook does must be safe to repeat. A subagent is a session
 * of its own, and its steps call the hooks too.
 */
export interface StepHooks {
  /** The step is about to release a call, which can start as soon as the step commits. */
  beforeCall?(step: StepDraft, call: { summary: string; effects: Effect[] }): Promise<void>;
  /**
   * Every released call has finished and the step releases no other, so none runs until the next `beforeCall`. The
   * session may now be waiting for the model, a person, a timer or a subagent. It can be told twice of one such gap.
   */
  afterCalls?(step: StepDraft): Promise<void>;
  /** The turn has completed, failed or been cancelled, and its `TurnRecord` is written next. */
  turnEnded?(step: StepDraft): Promise<void>;
  /** A turn that had failed or been cancelled is resumed. */
  turnReopened?(step: StepDraft): Promise<void>;
  /** The step drops the laps that ran in this time, and these subagents of theirs. */
  lapsDropped?(step: StepDraft, time: { from: number; to: number }, subagents: Session[]): Promise<void>;
  beforeCommit?(step: StepDraft): Promise<void>;
  /** A running call has asked the user a question. This happens outside any step, and the call does not wait for it. */
  questionAsked?(session: Session, question: Request, context: SessionContext): void;
}
