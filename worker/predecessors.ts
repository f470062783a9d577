// The local stack runs one worker at a time. So whatever Temporal has given to an earlier one will never be answered,
// and need not wait out its timeout. This only does sooner what those timeouts do, and may fail at any point.
import { hostname } from "node:os";
import type { Client } from "@temporalio/client";

const OF_THE_STACK = `local-stack@${hostname()}:`;
const MAX_WORKFLOWS = 200;
const DEADLINE_MS = 10_000;
const PENDING_ACTIVITY_STARTED = 2;
const QUEUE_KIND_STICKY = 2;
const CAUSE_RESET_STICKY_TASK_QUEUE = 13;
const FAILURE = {
  message: "The worker died",
  applicationFailureInfo: { type: "TransientFault", nextRetryDelay: { nanos: 1_000_000 } },
};

/** How Temporal knows the local stack's worker. The name of its sticky queue begins with it too. */
export function stackIdentity(pid: number): string {
  return `${OF_THE_STACK}${pid}.`;
}

export interface Succession {
  taskQueue: string;
  identity: string;
  /** Whether the stack runs the server too. */
  ownsServer: boolean;
  onError(error: unknown): void;
}

interface Execution {
  workflowId: string;
  runId: string;
}

/**
 * To be awaited before the worker polls: an activity is failed by its id, which would hit a new attempt just as well.
 * Workflow tasks are failed by tokens, which cannot, so that part goes on in the background.
 */
export async function relievePredecessors(client: Client, succession: Succession): Promise<void> {
  const { taskQueue, identity, ownsServer, onError } = succession;
  const { workflowService: service, options } = client;
  const { namespace } = options;
  const isDead = (name: string | null | undefined): boolean =>
    Boolean(name?.startsWith(OF_THE_STACK) && !name.startsWith(identity));

  const failWorkflowTask = (taskToken: Uint8Array): Promise<unknown> =>
    service.respondWorkflowTaskFailed({ namespace, identity, taskToken, cause: CAUSE_RESET_STICKY_TASK_QUEUE });

  /** A task's events are the last of its history, since all that comes while it runs is held back. */
  const freeWorkflowTask = async (execution: Execution): Promise<void> => {
    const { history } = await service.getWorkflowExecutionHistoryReverse({ namespace, execution, maximumPageSize: 5 });
    const last = history?.events?.find(
      (event) => event.workflowTaskStartedEventAttributes ?? event.workflowTaskScheduledEventAttributes,
    );
    const started = last?.workflowTaskStartedEventAttributes;
    const queue = last?.workflowTaskScheduledEventAttributes?.taskQueue;
    if (queue?.kind === QUEUE_KIND_STICKY && isDead(queue.name)) {
      const { taskToken } = await service.pollWorkflowTaskQueue({ namespace, identity, taskQueue: queue });
      if (taskToken.length > 0) await failWorkflowTask(taskToken);
    } else if (started && isDead(started.identity) && ownsServer) {
      const { namespaceInfo } = await service.describeNamespace({ namespace });
      const events = { scheduled: Number(started.scheduledEventId), started: Number(last.eventId) };
      await failWorkflowTask(tokenOf(namespaceInfo?.id ?? "", execution, events));
    }
  };

  const relieve = async (execution: Execution): Promise<void> => {
    const { pendingActivities, pendingWorkflowTask } = await service.describeWorkflowExecution({
      namespace,
      execution,
    });
    // Either way its next task is not offered to the dead worker first. A reset would strand a task that waits there.
    if (pendingWorkflowTask) freeWorkflowTask(execution).catch(onError);
    else await service.resetStickyTaskQueue({ namespace, execution });
    const orphans = pendingActivities.filter(
      ({ state, lastWorkerIdentity }) => state === PENDING_ACTIVITY_STARTED && isDead(lastWorkerIdentity),
    );
    await Promise.all(
      orphans.map(({ activityId }) =>
        service
          .respondActivityTaskFailedById({ namespace, identity, ...execution, activityId, failure: FAILURE })
          .catch(onError),
      ),
    );
  };

  const relieveAll = async (): Promise<void> => {
    const query = `TaskQueue = ${JSON.stringify(taskQueue)} AND ExecutionStatus = "Running"`;
    const { executions } = await service.listWorkflowExecutions({ namespace, query, pageSize: MAX_WORKFLOWS });
    await Promise.all(executions.map(({ execution }) => relieve(execution as Execution).catch(onError)));
  };
  await client.withDeadline(Date.now() + DEADLINE_MS, relieveAll).catch(onError);
}

/**
 * The token of a workflow task's first attempt, which died with its worker, and which no request gives out again. Its
 * format is the server's own (`temporal.server.api.token.v1.Task`), so it is made only for the stack's server.
 */
function tokenOf(namespaceId: string, execution: Execution, events: { scheduled: number; started: number }): Buffer {
  const varint = (value: number): number[] =>
    value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
  const number = (field: number, value: number): number[] => [field * 8, ...varint(value)];
  const text = (field: number, value: string): number[] => [
    field * 8 + 2,
    ...varint(Buffer.byteLength(value)),
    ...Buffer.from(value),
  ];
  return Buffer.from([
    ...text(1, namespaceId),
    ...text(2, execution.workflowId),
    ...text(3, execution.runId),
    ...number(4, events.scheduled),
    ...number(5, 1),
    ...number(10, events.started),
  ]);
}
