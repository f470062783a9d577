import { CancellationScope, defineSignal, type SignalDefinition, setHandler } from "@temporalio/workflow";
import type { SignalName, StepRef } from "../core/protocol.ts";

const signal = (name: SignalName): SignalDefinition<[unknown?]> => defineSignal<[unknown?]>(name);
const cancelSignal = signal("cancel");
const pauseSignal = signal("pause");
const resumeSignal = signal("resume");
const wakeSignal = signal("wake");

/** What signals have asked for and the workflow has yet to do. It is all that continue-as-new carries over. */
export interface PendingSignals {
  /** The number of the newest input that the workflow has heard of. */
  lastInput: number;
  woken: boolean;
  /** `cancel` and `pause` hold `lastInput` as it was when the signal came. They do not stop inputs that came later. */
  cancel?: number;
  pause?: number;
  resume?: { prompt?: string };
  /** The workflow itself was cancelled. It cancels its turn, and then ends. */
  exit?: boolean;
  /** Where the session stood at its last step. A store that is behind this has been restored. */
  seen?: StepRef;
}

/** People send these signals by hand too, so their arguments can be anything. */
export function listen(pending: PendingSignals, interrupt: () => void): void {
  const cancel = (): void => {
    pending.cancel = pending.lastInput;
    pending.pause = pending.resume = undefined;
    interrupt();
  };
  setHandler(wakeSignal, (input): void => {
    if (typeof input === "number") pending.lastInput = Math.max(pending.lastInput, input);
    pending.woken = true;
  });
  setHandler(cancelSignal, cancel);
  setHandler(pauseSignal, (): void => {
    pending.pause = pending.lastInput;
    pending.resume = undefined;
  });
  setHandler(resumeSignal, (prompt): void => {
    const hasPrompt = typeof prompt === "string" && prompt.trim() !== "";
    if (hasPrompt) cancel();
    pending.pause = undefined;
    pending.resume = hasPrompt ? { prompt } : {};
  });
  CancellationScope.current().cancelRequested.catch((): void => {
    pending.exit = true;
    cancel();
  });
}
