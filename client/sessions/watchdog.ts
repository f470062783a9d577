import type { Client } from "@temporalio/client";
import { UnavailableError } from "../../core/errors.ts";
import { messageOfFailure } from "../../core/host/encryption/codec.ts";
import { KEY_VARIABLE } from "../../core/host/encryption/keyring.ts";
import type { Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";

const QUIET_MS = 5000;
const ACTIVITY_QUEUE = 2;
/** For a question to Temporal that can go unanswered. */
export const RPC_DEADLINE_MS = 3000;
/** A worker polls at least once a minute, and Temporal goes on listing one for minutes after it has gone. */
const POLL_INTERVAL_MS = 75_000;

/** Asks Temporal why a running session has gone quiet, so that a person is told when it is stuck. */
export class Watchdog {
  readonly #backend: Backend;
  #quietSince = Date.now();
  #reported: string | undefined;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  heard(): void {
    this.#quietSince = Date.now();
    this.#reported = undefined;
  }

  /** Returns a warning that has not been given yet. Throws if the workflow was terminated. */
  async check(session: Session): Promise<string | undefined> {
    if (Date.now() - this.#quietSince < QUIET_MS) return undefined;
    const problem = await this.#diagnose(session);
    this.#quietSince = Date.now();
    if (problem === this.#reported) return undefined;
    this.#reported = problem;
    return problem;
  }

  async #diagnose(session: Session): Promise<string | undefined> {
    const found = await this.#ask(session).catch(() => undefined);
    if (!found)
      return 'Temporal does not answer. The session goes on when it is back; "perdure up" starts the local one.';
    if (found.status === "TERMINATED" || found.status === "FAILED" || found.status === "TIMED_OUT") {
      throw new UnavailableError(
        `The session's workflow has ended (${found.status.toLowerCase()}). Go on with "perdure resume ${session.id}".`,
      );
    }
    if (!found.isServed) return `${noWorker(session.taskQueue)} The session then goes on by itself.`;
    return found.fault && `A step keeps failing, and is tried again: ${found.fault}`;
  }

  async #ask({ id, taskQueue }: Session): Promise<{ status: string; isServed: boolean; fault?: string }> {
    const client = await this.#backend.temporal();
    return client.withDeadline(Date.now() + RPC_DEADLINE_MS, async () => {
      const { status, raw } = await client.workflow.getHandle(id).describe();
      // Faults of providers and tools are in the log already.
      const stuck = raw.pendingActivities?.find(({ attempt, lastFailure }) => {
        const type = lastFailure?.applicationFailureInfo?.type;
        return (attempt ?? 0) > 3 && type && type !== "TransientFault";
      });
      const isRefused = (raw.pendingWorkflowTask?.attempt ?? 0) > 2;
      const refusal = isRefused
        ? `no worker gets its workflow any further. Check the workers' logs, and their ${KEY_VARIABLE}.`
        : undefined;
      return {
        status: status.name,
        isServed: await hasWorker(client, taskQueue),
        fault: stuck?.lastFailure ? messageOfFailure(this.#backend.store.keyring, stuck.lastFailure) : refusal,
      };
    });
  }
}

export async function hasWorker({ workflowService, options }: Client, name: string): Promise<boolean> {
  const { pollers } = await workflowService.describeTaskQueue({
    namespace: options.namespace,
    taskQueue: { name },
    taskQueueType: ACTIVITY_QUEUE,
  });
  return pollers.some((poller) => Date.now() - Number(poller.lastAccessTime?.seconds ?? 0) * 1000 < POLL_INTERVAL_MS);
}

export function noWorker(taskQueue: string): string {
  return `No worker is polling the task queue ${taskQueue}. Start one with "perdure worker --task-queue ${taskQueue}".`;
}
