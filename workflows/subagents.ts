import { CancellationScope, getExternalWorkflowHandle, log, startChild } from "@temporalio/workflow";
import { CONVERSATION_WORKFLOW, type SignalName, WORKFLOW_TASK_TIMEOUT_MS } from "../core/protocol.ts";
import type { PendingSignals } from "./signals.ts";

/**
 * Signals a subagent, starting its workflow if need be. It outlives its parent's run and reports through the store, so
 * starting one again does no harm.
 */
export function signalSubagent(sessionId: string, signal: "wake" | "cancel", summary = "Subagent"): Promise<void> {
  const pending: PendingSignals = { lastInput: 0, woken: false, cancel: signal === "cancel" ? 0 : undefined };
  // If a child's start is cancelled while under way, its promise may never settle.
  return CancellationScope.nonCancellable(async (): Promise<void> => {
    try {
      await startChild(CONVERSATION_WORKFLOW, {
        workflowId: sessionId,
        args: [pending],
        parentClosePolicy: "ABANDON",
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        staticSummary: summary,
      });
    } catch {
      await tell(sessionId, signal);
    }
  });
}

/** A session whose workflow has ended misses nothing: it reads the store when it next starts. */
export async function tell(sessionId: string, signal: SignalName): Promise<void> {
  try {
    await getExternalWorkflowHandle(sessionId).signal(signal);
  } catch (error) {
    log.debug("The session has no running workflow", { sessionId, error });
  }
}
