import { CancellationScope, log, proxyActivities, startChild, workflowInfo } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";
import { type Position, webhookWorkflowId } from "../core/protocol.ts";

const { callWebhook } = proxyActivities<Activities>({
  summary: "Call the webhook",
  startToCloseTimeout: "30 seconds",
  scheduleToCloseTimeout: "1 day",
  retry: { initialInterval: "1 second", maximumInterval: "5 minutes" },
});

/** A workflow of its own, so that a receiver that is down holds up no session. */
export function webhook(sessionId: string, report: string): Promise<void> {
  return callWebhook({ sessionId, report });
}

export async function sendWebhook({ webhook: report }: Position): Promise<void> {
  if (report === undefined) return;
  try {
    // If a child's start is cancelled while under way, its promise may never settle.
    await CancellationScope.nonCancellable(() =>
      startChild(webhook, {
        workflowId: webhookWorkflowId(report),
        workflowIdReusePolicy: "REJECT_DUPLICATE",
        parentClosePolicy: "ABANDON",
        args: [workflowInfo().workflowId, report],
      }),
    );
  } catch (error) {
    log.debug("The report has been sent before", { report, error });
  }
}
