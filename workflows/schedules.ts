import { executeChild, patched, sleep, workflowInfo } from "@temporalio/workflow";
import { describeError } from "../core/errors.ts";
import { WORKFLOW_TASK_TIMEOUT_MS } from "../core/protocol.ts";
import { type Firing, scheduledSessionId } from "../core/schedule.ts";
import { activities } from "./activities.ts";
import { conversation } from "./conversation.ts";
import { signalSubagent } from "./subagents.ts";

const MAX_WAIT_MS = 600_000;

/**
 * One firing of a schedule: a new session. It lasts as long as the session's turn, which is how overlaps are skipped.
 * A repair outlives it, and holds later firings back through the store.
 */
export async function scheduledRun({ scheduleId, template, sessionId: started }: Firing): Promise<string> {
  const { startTime, runId, taskQueue } = workflowInfo();
  const run = { template, sessionId: started ?? scheduledSessionId(scheduleId, startTime, runId), taskQueue };
  if (!started && !(await activities("Make the session").createScheduledSession(run)))
    return "Skipped: the schedule was removed, or its job is being repaired.";

  await runToItsEnd(scheduleId, run.sessionId);
  const repair =
    patched("job-upkeep") && (await activities("Remove old runs, or begin a repair").finishScheduledRun(run));
  if (repair) await signalSubagent(repair, "wake", `Repair ${scheduleId}`);
  // Not the session's answer: Temporal copies a firing's result to the schedule and the next firing, which outlive a delete.
  return `Ran the session ${run.sessionId}.`;
}

async function runToItsEnd(scheduleId: string, sessionId: string): Promise<string> {
  for (let waitMs = 1000; ; waitMs = Math.min(waitMs * 2, MAX_WAIT_MS)) {
    try {
      return await executeChild(conversation, {
        workflowId: sessionId,
        // Tells the workflow of the session's one input, since a cancel stops only inputs that the workflow knows of.
        args: [{ lastInput: 1, woken: false }],
        parentClosePolicy: "ABANDON",
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        staticSummary: `Schedule ${scheduleId}`,
      });
    } catch (error) {
      // A client that attached at once has started the workflow. It can be started again when its turn is over.
      if (describeError(error).name !== "WorkflowExecutionAlreadyStartedError") throw error;
      await sleep(waitMs);
    }
  }
}
