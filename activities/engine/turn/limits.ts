import { hasOpenTurn, scriptOf } from "../../../core/phases.ts";
import { type Pause, rootOf, type Session, type TurnState } from "../../../core/session.ts";
import type { Settings } from "../../../core/settings/index.ts";
import { storedSettingsSchema } from "../../../core/settings/stored.ts";
import { plural } from "../../../core/text.ts";
import { addUsage, totalTokens } from "../../../core/usage.ts";
import type { Step } from "../step/step.ts";

export function stepsLeft({ max_steps }: Settings, turn: TurnState): number {
  return max_steps === 0 ? Infinity : max_steps - (turn.usage.steps - turn.forgivenSteps);
}

/** When the turn's time runs out, if it has a limit. Time while paused does not count. */
export function deadlineOf({ max_seconds }: Settings, turn: TurnState): number | undefined {
  return max_seconds === 0 ? undefined : turn.runStartedAt + max_seconds * 1000 - turn.elapsedMs;
}

export function timeLimitReached(settings: Settings, turn: TurnState): Pause | undefined {
  if (Date.now() < (deadlineOf(settings, turn) ?? Infinity)) return undefined;
  const reason = `The turn reached its time limit of ${plural(settings.max_seconds, "second")}. Resume with a higher --max-seconds.`;
  return { cause: "max_seconds", reason };
}

/** The root session's turn, with the usage of its unfinished subagents added. That of finished ones is in it already. */
export async function turnWithSubagents(step: Step, root: Session | undefined): Promise<TurnState> {
  const { sessions } = step.services.store;
  const turn = root?.checkpoint.turn ?? step.turn;
  if (!scriptOf(turn)?.subagents.length) return turn;
  const others = (await sessions.subagentsOf(rootOf(step.session))).filter(
    ({ id, checkpoint }) => id !== step.session.id && hasOpenTurn(checkpoint),
  );
  const live = [...others.map((other) => other.checkpoint.turn.usage), ...(root ? [step.turn.usage] : [])];
  return { ...turn, usage: live.reduce(addUsage, turn.usage) };
}

/** Undefined for a session that a person started. */
export async function rootOfSubagent({ session, services }: Step): Promise<Session | undefined> {
  return session.parent && services.store.sessions.get(rootOf(session));
}

export function pauseOfRoot(root: Session | undefined): Pause | undefined {
  return root?.checkpoint.turn.pause;
}

/** Why the model may not be called again, if it may not. Subagents share the limits of the session that a person started. */
export async function dueToPause(step: Step): Promise<Pause | undefined> {
  const root = await rootOfSubagent(step);
  const settings = storedSettingsSchema.parse(await step.get((root ?? step).checkpoint.settings));
  return pauseOfRoot(root) ?? limitReached(settings, await turnWithSubagents(step, root));
}

function limitReached(settings: Settings, turn: TurnState): Pause | undefined {
  const { max_steps, max_tokens, max_cost } = settings;
  if (stepsLeft(settings, turn) <= 0) {
    const reason = `The turn reached its limit of ${plural(max_steps, "step")}. Resume for as many again, or with a higher --max-steps.`;
    return { cause: "max_steps", reason };
  }
  if (max_tokens > 0 && totalTokens(turn.usage) >= max_tokens) {
    const reason = `The turn reached its limit of ${plural(max_tokens, "token")}. Resume with a higher --max-tokens.`;
    return { cause: "max_tokens", reason };
  }
  if (max_cost > 0 && turn.usage.cost === null) {
    const reason =
      "The turn has a cost limit, but its cost is unknown. Resume with --max-cost 0, or add the model to `prices`.";
    return { cause: "max_cost", reason };
  }
  if (max_cost > 0 && (turn.usage.cost ?? 0) >= max_cost) {
    const reason = `The turn reached its cost limit of $${max_cost}. Resume with a higher --max-cost.`;
    return { cause: "max_cost", reason };
  }
  return timeLimitReached(settings, turn);
}
