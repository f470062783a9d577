// A job's schedule in Temporal. It holds only the times, and the address of the job.
import type { Client, ScheduleDescription } from "@temporalio/client";
import { codeOf, describeError, messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import { WORKFLOW_TASK_TIMEOUT_MS } from "../../core/protocol.ts";
import { type Firing, FIRING_PREFIX, SCHEDULED_RUN_WORKFLOW } from "../../core/schedule.ts";
import { oneLine } from "../../core/text.ts";
import type { Timing } from "./timing.ts";

const INVALID_ARGUMENT = 3;

export async function createInTemporal(
  client: Client,
  { hash, first: { scheduleId, title } }: StoredJob,
  timing: Timing,
  taskQueue: string,
): Promise<void> {
  try {
    await client.schedule.create({
      scheduleId,
      spec: timing.spec,
      policies: { overlap: "SKIP", catchupWindow: "1 day" },
      action: {
        type: "startWorkflow",
        workflowType: SCHEDULED_RUN_WORKFLOW,
        workflowId: FIRING_PREFIX + scheduleId,
        args: [{ scheduleId, template: hash } satisfies Firing],
        taskQueue,
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
        staticSummary: title,
      },
    });
  } catch (error) {
    throw explain(error, scheduleId, timing.when);
  }
}

/** Undefined if Temporal has no schedule that runs this job. One of the same id may be someone else's. */
export async function describeInTemporal(client: Client, job: StoredJob): Promise<ScheduleDescription | undefined> {
  const { scheduleId, when } = job.current;
  try {
    const found = await client.schedule.getHandle(scheduleId).describe();
    return (found.action.args?.[0] as Firing | undefined)?.template === job.hash ? found : undefined;
  } catch (error) {
    if (describeError(error).name === "ScheduleNotFoundError") return undefined;
    throw explain(error, scheduleId, when);
  }
}

/** Leaves the old times in place if the new ones are refused, or would never come. */
export async function retime(client: Client, before: ScheduleDescription, timing: Timing): Promise<void> {
  const handle = client.schedule.getHandle(before.scheduleId);
  const set = (spec: Timing["spec"] | ScheduleDescription["spec"]): Promise<void> =>
    handle
      .update((schedule) => ({ ...schedule, spec }))
      .catch((error: unknown) => Promise.reject(explain(error, before.scheduleId, timing.when)));
  await set(timing.spec);
  if (comes(await handle.describe(), timing)) return;
  await set(before.spec);
  throw neverRuns(timing);
}

export function comes(schedule: ScheduleDescription | undefined, { isOnDemand }: Timing): boolean {
  return isOnDemand === true || (schedule?.info.nextActionTimes.length ?? 0) > 0;
}

export function neverRuns({ when }: Timing): UsageError {
  return new UsageError(`The schedule "${oneLine(when)}" would never run. Check its days and months.`);
}

function explain(error: unknown, scheduleId: string, when: string): Error {
  if (describeError(error).name === "ScheduleAlreadyRunning")
    return new UsageError(
      `There is already a schedule ${scheduleId}. Change it with "perdure schedule update", or choose another id.`,
    );
  const cause: unknown = (error as Error).cause ?? error;
  const reason = messageOf(cause).replace(/^\d+ [A-Z_]+: /, "");
  return codeOf(cause) === INVALID_ARGUMENT || error instanceof TypeError
    ? new UsageError(`Temporal refused the schedule "${oneLine(when)}": ${reason}. See docs/jobs.md.`)
    : new UnavailableError(`Temporal did not answer about the schedule: ${reason}. Run "perdure doctor".`);
}
