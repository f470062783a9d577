import {
  CancellationScope,
  CancelledFailure,
  condition,
  continueAsNew,
  isCancellation,
  setCurrentDetails,
  workflowInfo,
} from "@temporalio/workflow";
import type { Position, Stopped } from "../core/protocol.ts";
import { activities } from "./activities.ts";
import { driveScript } from "./script.ts";
import { listen, type Wishes } from "./signals.ts";
import { askModel, cancel, open, pause } from "./steps.ts";
import { signalSubagent, tell } from "./subagents.ts";
import { sendWebhook } from "./webhook.ts";

/**
 * One session. The store holds its state, so a first start, a continue-as-new and a start after termination are the
 * same thing: load the checkpoint, and do what it says.
 */
export async function conversation(wishes: Wishes = { lastInput: 0, woken: false }): Promise<string> {
  let work: CancellationScope | undefined;
  listen(wishes, () => work?.cancel());

  /** Leaving the scope detaches whatever still runs in it. */
  const goOn = async (position: Position): Promise<Position> => {
    const { next } = position;
    wishes.resume = undefined;
    work = new CancellationScope();
    try {
      return await work.run(() =>
        next.kind === "model" ? askModel(position, next.summary, wishes) : driveScript(position, wishes),
      );
    } catch (error) {
      if (isCancellation(error)) return position;
      throw error;
    } finally {
      work.cancel();
      // A `resume` that found the script running must not lift a limit that is reached later.
      if (next.kind === "script" && wishes.cancel === undefined) wishes.resume = undefined;
    }
  };

  return CancellationScope.nonCancellable(async (): Promise<string> => {
    const abandoned = new Set<string>();
    let position = await open(wishes);
    for (;;) {
      setCurrentDetails(`${position.title}\n\n${position.preview}`);
      wishes.lastInput = Math.max(wishes.lastInput, position.inbox);
      await sendWebhook(position);
      for (const id of position.abandoned?.filter((subagent) => !abandoned.has(subagent)) ?? []) {
        abandoned.add(id);
        await signalSubagent(id, "cancel");
      }

      if (wishes.cancel !== undefined) position = await cancel(position, wishes);
      else if (workflowInfo().continueAsNewSuggested) await continueAsNew<typeof conversation>(wishes);
      else if (position.next.kind === "stopped") {
        if (position.parent) await tell(position.parent, "wake");
        if (!(await awaitMoreWork(position.next, wishes)) && (await mayEnd(position.next, wishes))) break;
        if (wishes.cancel === undefined) position = await open(wishes);
      } else if (wishes.resume?.prompt !== undefined) position = await open(wishes);
      else if (wishes.pause !== undefined) position = await pause(position, wishes, false);
      else position = await goOn(position);
    }
    if (wishes.exit) throw new CancelledFailure("The turn was cancelled. The session is kept.");
    return position.preview;
  });
}

function isWanted({ woken, resume, cancel }: Wishes): boolean {
  return woken || resume !== undefined || cancel !== undefined;
}

/** Tells extensions of the end. A signal that comes meanwhile keeps the workflow open after all. */
async function mayEnd({ hooked }: Stopped, wishes: Wishes): Promise<boolean> {
  if (hooked) await activities("End the session").endSession(workflowInfo().workflowId);
  return !isWanted(wishes);
}

/** False if none comes while the workflow lingers. */
async function awaitMoreWork({ more, lingerMs }: Stopped, wishes: Wishes): Promise<boolean> {
  const hasWork = (): boolean => more || isWanted(wishes);
  if (hasWork() || wishes.exit || lingerMs === 0) return hasWork();
  if (lingerMs === undefined) await condition(hasWork);
  else await condition(hasWork, lingerMs, { summary: "Wait for the next prompt" });
  // A pause that found nothing to stop must not stop a later prompt.
  if (wishes.pause !== undefined && wishes.pause < wishes.lastInput) wishes.pause = undefined;
  return hasWork();
}
