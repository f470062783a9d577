import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { writeEnvironment } from "../../core/host/environment/saved.ts";
import { jobEnvironment, openRepairOf } from "../../core/host/jobs/runs.ts";
import { scriptIn } from "../../core/host/jobs/templates.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import type { Json } from "../../core/json.ts";
import { SCHEDULES_FOLDER } from "../../core/schedule.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Backend } from "../sessions/backend.ts";
import { stop } from "../sessions/control.ts";
import { jobsNamed, type ScheduleSummary, summaryOf } from "./lookup.ts";
import { comes, createInTemporal, describeInTemporal, neverRuns, retime } from "./temporal.ts";
import { timingOf, type TimingOptions } from "./timing.ts";
import { type Job, makeVersion, type VersionOptions } from "./version.ts";

/** Leaves room in a session's id for the time of its firing. */
const SCHEDULE_ID = /^[A-Za-z0-9][\w.-]{0,69}$/;

export interface ScheduleOptions extends VersionOptions, TimingOptions {
  /** The ids of its sessions start with this. */
  id?: string;
}

/** What is left out stays as it is. */
export interface ScheduleChanges extends Omit<VersionOptions, "workspace">, TimingOptions {
  job?: Job;
  /** In place of `job`: the script and input of this earlier version. */
  version?: number;
  input?: Json;
  /** Reads the settings from the configuration files again, and does not add to those that the job has. */
  reload?: boolean;
}

export interface SavedSchedule {
  schedule: ScheduleSummary;
  warnings: string[];
}

export async function addSchedule(backend: Backend, given: Job, options: ScheduleOptions): Promise<SavedSchedule> {
  const { store, home } = backend;
  const { id: scheduleId = randomBytes(4).toString("hex") } = options;
  const timing = timingOf(options);
  if (!SCHEDULE_ID.test(scheduleId)) {
    throw new UsageError(
      `"${oneLine(scheduleId)}" cannot be a schedule's id. Use up to 70 letters, digits, dots, dashes and underscores, starting with a letter or digit.`,
    );
  }
  const { template, taskQueue, env, warnings } = await makeVersion(backend, { ...options, job: oneJob(given) });
  const client = await backend.temporal(taskQueue);

  const job = await store.jobs.add({ ...template, scheduleId, when: timing.when, createdAt: Date.now(), version: 1 });
  writeEnvironment(join(home, SCHEDULES_FOLDER), job.hash, env);
  try {
    await createInTemporal(client, job, timing, taskQueue);
  } catch (error) {
    // After any other fault the schedule may exist, so the job stays for `list` and `remove` to find.
    if (error instanceof UsageError) await forget(backend, job);
    throw error;
  }
  if (comes(await describeInTemporal(client, job), timing))
    return { schedule: await summaryOf(store, client, job), warnings };
  await removeSchedule(backend, scheduleId);
  throw neverRuns(timing);
}

export async function updateSchedule(
  backend: Backend,
  scheduleId: string,
  changes: ScheduleChanges,
): Promise<SavedSchedule> {
  const { store, home } = backend;
  const [job] = await jobsNamed(store, scheduleId);
  const { every, cron, timezone, onDemand } = changes;
  const timing = (every ?? cron ?? timezone ?? onDemand) === undefined ? undefined : timingOf(changes);
  const client = await backend.temporal(backend.taskQueue);
  const found = await describeInTemporal(client, job);
  if (!found) throw new UsageError(`The schedule ${scheduleId} was deleted in Temporal. Remove it, and add it again.`);

  const before = { template: job.current, taskQueue: found.action.taskQueue, env: jobEnvironment(home, job.hash) };
  const request = { ...changes, job: await changedJob(backend, job, changes), before };
  const { template, env, warnings } = await makeVersion(backend, request);
  if (timing) await retime(client, found, timing);
  writeEnvironment(join(home, SCHEDULES_FOLDER), job.hash, env);
  if (!(await store.jobs.addVersion(job, { ...template, when: timing?.when ?? job.current.when })))
    throw new UsageError(`The schedule ${scheduleId} was changed meanwhile. Look at it, and update it again.`);

  const [updated] = await jobsNamed(store, scheduleId);
  const keepsRepair = template.repair && scriptIn(updated.current)?.source === scriptIn(job.current)?.source;
  const failed = keepsRepair ? undefined : await withdrawRepair(backend, updated);
  if (failed)
    warnings.push(`Its repair was withdrawn, so the run ${failed} stays unfinished. See "perdure show ${failed}".`);
  return { schedule: await summaryOf(store, client, updated), warnings };
}

export async function removeSchedule(backend: Backend, scheduleId: string): Promise<void> {
  const jobs = await jobsNamed(backend.store, scheduleId);
  const client = await backend.temporal(backend.taskQueue);
  for (const job of jobs) {
    if (await describeInTemporal(client, job)) await client.schedule.getHandle(scheduleId).delete();
    await withdrawRepair(backend, job);
    await forget(backend, job);
  }
}

function oneJob(job: Job): Job {
  const given = Object.entries(job).filter(([, value]) => value !== undefined);
  if (given.filter(([name]) => ["prompt", "source", "sessionId"].includes(name)).length !== 1)
    throw new UsageError("Give one thing to run: a source, a prompt or a sessionId.");
  return Object.fromEntries(given) as Job;
}

async function changedJob({ store }: Backend, job: StoredJob, changes: ScheduleChanges): Promise<Job | undefined> {
  if (changes.version === undefined) return changes.job && oneJob(changes.job);
  if (changes.job) throw new UsageError("An earlier version and a new thing to run exclude each other. Give one.");
  const versions = await store.jobs.versions(job);
  const template = versions.find(({ version }) => version === changes.version);
  if (!template)
    throw new UsageError(`There is no version ${changes.version}: the job has ${plural(versions.length, "version")}.`);
  const script = scriptIn(template);
  if (!script) throw new UsageError(`Version ${changes.version} ran a prompt. Give it again with --prompt.`);
  return script;
}

/** Cancels a repair whose patch could no longer be applied. Returns the run that it was for. */
async function withdrawRepair(backend: Backend, job: StoredJob): Promise<string | undefined> {
  const repair = await openRepairOf(backend.store, job);
  const wasCancelled = repair && (await stop(backend, repair, "cancel")).state === "cancelled";
  return wasCancelled ? repair.job?.repairs : undefined;
}

async function forget({ store, home }: Backend, job: StoredJob): Promise<void> {
  await store.jobs.remove(job);
  rmSync(sessionFolder(join(home, SCHEDULES_FOLDER), job.hash), { recursive: true, force: true });
}
