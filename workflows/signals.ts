import { CancellationScope, defineSignal, type SignalDefinition, setHandler } from "@temporalio/workflow";
import type { SignalName } from "../core/protocol.ts";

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
  /** These two hold `lastInput` as it was at the signal: later inputs are not theirs to stop. */
  cancel?: number;
  pause?: number;
  resume?: { prompt?: string };
  /** The workflow itself was cancelled, and ends once its turn is. */
  exit?: boolean;
}

/** People send these signals by hand too, so their arguments can be anything. */
export function listen(pending: PendingSignals, interrupt: () => void): void {
  const cancel = (): void => {
    Object.assign(pending, { cancel: pending.lastInput, pause: undefined, resume: undefined });
    interrupt();
  };
  setHandler(wakeSignal, (input): void => {
    if (typeof input === "number") pending.lastInput = Math.max(pending.lastInput, input);
    pending.woken = true;
  });
  setHandler(cancelSignal, cancel);
  setHandler(pauseSignal, (): void => {
    Object.assign(pending, { pause: pending.lastInput, resume: undefined });
  });
  setHandler(resumeSignal, (prompt): void => {
    const hasPrompt = typeof prompt === "string" && prompt.trim() !== "";
    if (hasPrompt) cancel();
    Object.assign(pending, { pause: undefined, resume: hasPrompt ? { prompt } : {} });
  });
  CancellationScope.current().cancelRequested.catch((): void => {
    pending.exit = true;
    cancel();
  });
}
