import { UnavailableError } from "../core/errors.ts";
import type { Session } from "../core/session.ts";
import type { Backend } from "./backend.ts";

const QUIET_MS = 5000;
const RPC_DEADLINE_MS = 3000;
/** A worker polls at least once a minute, and Temporal goes on listing one for minutes after it has gone. */
const POLL_INTERVAL_MS = 75_000;

/** Looks into a running session that has gone quiet, so that nobody waits in silence on what will not happen. */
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
    if (!found) return 'Temporal does not answer. The session goes on when it is back; "perdure up" starts the local one.';
    if (found.status === "TERMINATED" || found.status === "FAILED" || found.status === "TIMED_OUT") {
      throw new UnavailableError(`The session's workflow has ended (${found.status.toLowerCase()}). Go on with "perdure resume ${session.id}".`);
    }
    if (found.hasWorker) return undefined;
    return `No worker is polling the task queue ${session.taskQueue}. The session goes on when one starts: "perdure worker --task-queue ${session.taskQueue}".`;
  }

  async #ask({ id, taskQueue }: Session): Promise<{ status: string; hasWorker: boolean }> {
    const client = await this.#backend.temporal();
    return client.withDeadline(Date.now() + RPC_DEADLINE_MS, async () => {
      const { status } = await client.workflow.getHandle(id).describe();
      const { namespace } = client.options;
      const { pollers } = await client.workflowService.describeTaskQueue({ namespace, taskQueue: { name: taskQueue }, taskQueueType: 1 });
      const hasWorker = pollers.some((poller) => Date.now() - Number(poller.lastAccessTime?.seconds ?? 0) * 1000 < POLL_INTERVAL_MS);
      return { status: status.name, hasWorker };
    });
  }
}
