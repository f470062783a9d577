import { getExternalWorkflowHandle, isCancellation, log, startChild } from "@temporalio/workflow";
import { CONVERSATION_WORKFLOW, type SignalName, WORKFLOW_TASK_TIMEOUT_MS } from "../core/protocol.ts";

/** A subagent outlives its parent's run, and reports through the store. So starting one twice does no harm. */
export async function startSubagent(sessionId: string): Promise<void> {
  try {
    await startChild(CONVERSATION_WORKFLOW, {
      workflowId: sessionId,
      parentClosePolicy: "ABANDON",
      cancellationType: "ABANDON",
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      staticSummary: "Subagent",
    });
  } catch (error) {
    log.debug("The subagent already runs, or its start was cancelled", { sessionId, error });
    // It may be paused, with a `resume` in its inbox.
    if (!isCancellation(error)) await tell(sessionId, "wake");
  }
}

/** A session whose workflow has ended misses nothing: it reads the store when it next starts. */
export async function tell(sessionId: string, signal: SignalName): Promise<void> {
  try {
    await getExternalWorkflowHandle(sessionId).signal(signal);
  } catch (error) {
    log.debug("The session has no running workflow", { sessionId, error });
  }
}
