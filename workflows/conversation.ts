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
import { areEventsStored, listenForEvents } from "./outside-events.ts";
import { driveScript } from "./script.ts";
import { listen, type PendingSignals } from "./signals.ts";
import { askModel, cancel, open, pause, stepAfter } from "./steps.ts";
import { signalSubagent, tell } from "./subagents.ts";
import { sendWebhook } from "./webhook.ts";

/**
 * One session. The store holds its state, so a first start, a continue-as-new and a start after termination are the
 * same thing: load the checkpoint, and do what it says.
 */
export async function conversation(pending: PendingSignals = { lastInput: 0, woken: false }): Promise<string> {
  let work: CancellationScope | undefined;
  listen(pending, () => work?.cancel());
  listenForEvents(pending);

  /** Calls the model or drives the script. Activities that are left running go on in the worker, and commit by themselves. */
  const runNext = async (position: Position): Promise<Position> => {
    const { next } = position;
    pending.resume = undefined;
    work = new CancellationScope();
    try {
      return await work.run(() =>
        next.kind === "model" ? askModel(position, next.summary, pending) : driveScript(position, pending),
      );
    } catch (error) {
      if (isCancellation(error)) return position;
      throw error;
    } finally {
      work.cancel();
      // Forget a `resume` that came while the script ran, or it would undo a later pause at a limit.
      if (next.kind === "script" && pending.cancel === undefined) pending.resume = undefined;
    }
  };

  return CancellationScope.nonCancellable(async (): Promise<string> => {
    const abandoned = new Set<string>();
    let position = await open(pending);
    for (;;) {
      setCurrentDetails(`${position.title}\n\n${position.preview}`);
      pending.lastInput = Math.max(pending.lastInput, position.inbox);
      pending.seen = stepAfter(position);
      await sendWebhook(position);
      for (const id of position.abandoned?.filter((subagent) => !abandoned.has(subagent)) ?? []) {
        abandoned.add(id);
        await signalSubagent(id, "cancel");
      }

      if (pending.cancel !== undefined) position = await cancel(position, pending);
      else if (workflowInfo().continueAsNewSuggested) {
        // Events that are not stored would end with this run.
        await (areEventsStored() ? continueAsNew<typeof conversation>(pending) : condition(areEventsStored));
      } else if (position.next.kind === "stopped") {
        if (position.parent) await tell(position.parent, "wake");
        if (!(await awaitMoreWork(position.next, pending)) && (await mayEnd(position.next, pending))) break;
        if (pending.cancel === undefined) position = await open(pending);
      } else if (pending.resume?.prompt !== undefined) position = await open(pending);
      else if (pending.pause !== undefined) position = await pause(position, pending, false);
      else position = await runNext(position);
    }
    if (pending.exit) throw new CancelledFailure("The turn was cancelled. The session is kept.");
    return position.preview;
  });
}

function hasSignalForWork({ woken, resume, cancel }: PendingSignals): boolean {
  return woken || resume !== undefined || cancel !== undefined;
}

/** Tells extensions of the end. A signal that comes meanwhile keeps the workflow open after all. */
async function mayEnd({ hooked }: Stopped, pending: PendingSignals): Promise<boolean> {
  if (hooked) await activities("End the session").endSession(workflowInfo().workflowId);
  if (!areEventsStored()) await condition(areEventsStored);
  return !hasSignalForWork(pending);
}

/** Waits for a prompt, a resume or a cancel. False if none comes in `lingerMs`. */
async function awaitMoreWork({ more, lingerMs }: Stopped, pending: PendingSignals): Promise<boolean> {
  const hasWork = (): boolean => more || hasSignalForWork(pending);
  if (hasWork() || pending.exit || lingerMs === 0) return hasWork();
  if (lingerMs === undefined) await condition(hasWork);
  else await condition(hasWork, lingerMs, { summary: "Wait for the next prompt" });
  // A pause that came while the session was idle must not pause the next prompt's turn.
  if (pending.pause !== undefined && pending.pause < pending.lastInput) pending.pause = undefined;
  return hasWork();
}
