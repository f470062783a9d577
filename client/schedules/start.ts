import { randomUUID } from "node:crypto";
import { describeError, UsageError } from "../../core/errors.ts";
import { createRun, isUnfinished, jobEnvironment, openRepairOf, originIn } from "../../core/host/jobs/runs.ts";
import { scriptIn, withScript } from "../../core/host/jobs/templates.ts";
import type { Json } from "../../core/json.ts";
import { WORKFLOW_TASK_TIMEOUT_MS } from "../../core/protocol.ts";
import { type Firing, FIRING_PREFIX, SCHEDULED_RUN_WORKFLOW } from "../../core/schedule.ts";
import { type Backend, notTaken } from "../sessions/backend.ts";
import { earlierInput, IdempotencyKeyReused, requestKey } from "../sessions/idempotency.ts";
import { findSession } from "../sessions/lookup.ts";
import { placeInLog } from "../sessions/submit.ts";
import { Turn } from "../sessions/turn.ts";
import { RepairOpen } from "./errors.ts";
import { jobsNamed } from "./lookup.ts";
import { describeInTemporal } from "./temporal.ts";

export interface JobRunOptions {
  /** In place of the job's own. */
  input?: Json;
  /** A request that repeats a key follows the first one's run. A key belongs to its job. */
  idempotencyKey?: string;
  /** Cancels the run. */
  signal?: AbortSignal;
}

export async function startJob(backend: Backend, scheduleId: string, options: JobRunOptions): Promise<Turn> {
  const { store, home } = backend;
  const { input, idempotencyKey = randomUUID(), signal } = options;
  signal?.throwIfAborted();
  const [job] = await jobsNamed(store, scheduleId);
  const script = scriptIn(job.current);
  if (!script && input !== undefined)
    throw new UsageError(`The job ${scheduleId} runs a prompt, which takes no input.`);
  const key = requestKey(store, idempotencyKey, { workspace: job.key }, { input });
  const sessionId = `${scheduleId}-${key.sessionId}`;
  const found = await describeInTemporal(await backend.temporal(backend.taskQueue), job);
  const taskQueue = found?.action.taskQueue ?? backend.taskQueue;

  let receipt = await earlierInput(store, sessionId, key);
  if (!receipt) {
    if (await store.sessions.wasDeleted(sessionId))
      throw new IdempotencyKeyReused("That idempotency key started a run that has been deleted since. Send a new key.");
    const repair = await openRepairOf(store, job);
    // Its amend holds only firings back, as any run does. It may wait for days.
    if (repair && isUnfinished(repair))
      throw new RepairOpen(
        `The job ${scheduleId} starts no run while it is being repaired. See the session ${repair.id}.`,
      );
    const template = script && input !== undefined ? withScript(job.current, { ...script, input }) : job.current;
    const origin = originIn(job, sessionId, taskQueue);
    const run = {
      origin,
      template,
      env: jobEnvironment(home, job.hash),
      inputId: key.inputId,
      uniquePrefix: key.prefix,
    };
    receipt = (await createRun(store, home, run)) ?? (await earlierInput(store, sessionId, key));
    if (!receipt) throw new UsageError(`The session ${sessionId} was deleted. Start the job again.`);
  }
  const session = await findSession(store, sessionId);
  const isNew = await fire(backend, session.taskQueue, { scheduleId, template: job.hash, sessionId });
  if (isNew) await store.jobs.count(job, "started");
  return new Turn(backend, session, placeInLog(receipt), { signal });
}

/** The run gets the workflow of a firing, which sees to its repair and to old runs. False if it has had one before. */
async function fire(backend: Backend, taskQueue: string, firing: Required<Firing>): Promise<boolean> {
  const client = await backend.temporal(taskQueue);
  try {
    await client.workflow.start(SCHEDULED_RUN_WORKFLOW, {
      workflowId: FIRING_PREFIX + firing.sessionId,
      workflowIdReusePolicy: "REJECT_DUPLICATE",
      taskQueue,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      args: [firing],
    });
    return true;
  } catch (error) {
    if (describeError(error).name === "WorkflowExecutionAlreadyStartedError") return false;
    throw notTaken(error, firing.sessionId);
  }
}
