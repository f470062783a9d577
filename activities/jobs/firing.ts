// What a job's firing does before its run and after it. Each part is safe to repeat.
import { pruneSnapshots, reclaimFolders, releaseSession } from "../../core/host/history/reclaim.ts";
import { createRun, isRun, jobEnvironment, openRepairOf, originIn, sessionsOf } from "../../core/host/jobs/runs.ts";
import { homeOf } from "../../core/host/paths.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import { Retention } from "../../core/host/store/retention.ts";
import type { Hash } from "../../core/json.ts";
import { isActive, type Session } from "../../core/session.ts";
import { storedSettingsSchema } from "../../core/settings/stored.ts";
import type { Services } from "../engine/step/services.ts";
import { isBeingDelivered } from "../reports/webhook.ts";
import { beginRepair } from "./repair.ts";

/** Freeing the bytes of snapshots reads all that a workspace has, which is too much to do after every run. */
const TIDY_EVERY_MS = 600_000;
const tidiedAt = new Map<string, number>();

/** Whether a report is still on its way to a webhook. */
type IsUnderWay = (report: Hash) => Promise<boolean>;

export interface ScheduledSession {
  template: Hash;
  sessionId: string;
  taskQueue: string;
}

/** Makes a firing's session, with its one input. False if the schedule has been removed, or is being repaired. */
export async function createScheduledSession({ store, env }: Services, request: ScheduledSession): Promise<boolean> {
  const { template, sessionId, taskQueue } = request;
  const existing = await store.sessions.get(sessionId);
  if (existing?.lastInput) return true;
  const home = homeOf(env);
  // Removing a schedule deletes its template and then this file. Reading them in the other order never finds only the template.
  const kept = jobEnvironment(home, template);
  const job = await store.jobs.get(template);
  if (!job) return false;
  if (!existing && (await openRepairOf(store, job))) {
    await store.jobs.count(job, "held");
    return false;
  }
  // A repair may have added its version and ended between the two reads.
  const latest = (await store.jobs.get(template)) ?? job;
  const run = {
    origin: originIn(latest, sessionId, taskQueue),
    template: latest.current,
    env: kept,
    inputId: "schedule",
  };
  return (await createRun(store, home, run)) !== undefined;
}

/** Removes old runs after one that completed. After one that failed, returns the session of its repair, if it gets one. */
export async function finishScheduledRun(
  services: Services,
  request: ScheduledSession,
  isUnderWay: IsUnderWay = isBeingDelivered,
): Promise<string | undefined> {
  const { store } = services;
  const job = await store.jobs.get(request.template);
  const run = await store.sessions.get(request.sessionId);
  if (!job || !run) return undefined;
  if (run.checkpoint.state === "failed" && job.current.repair) return beginRepair(services, job, run);
  // The next firing waits for this one to end, and tries again.
  await removeOldRuns(services, job, isUnderWay).catch((error: unknown) =>
    services.log.warn({ err: error, scheduleId: job.first.scheduleId }, "A job's old runs could not be removed"),
  );
  return undefined;
}

/** A run with a second turn has failed and been amended, or a person has worked in it. Either way it stays. */
function isSpent(session: Session): boolean {
  const { state, turn } = session.checkpoint;
  return isRun(session) && state === "completed" && turn.number === 1 && !isActive(session);
}

async function removeOldRuns({ store, env }: Services, job: StoredJob, isUnderWay: IsUnderWay): Promise<void> {
  const { keep, workspace } = job.current;
  const home = homeOf(env);
  if (keep === undefined) return;
  const spent = (await sessionsOf(store, job)).filter(isSpent).sort((a, b) => b.updatedAt - a.updatedAt);
  const retention = new Retention(store.database);
  for (const { id } of spent.slice(keep).reverse()) {
    const session = await store.sessions.get(id);
    if (!session || !isSpent(session)) continue;
    const { webhook } = storedSettingsSchema.parse(await store.records.get(session.checkpoint.settings));
    const reports = webhook ? await retention.reportsOf(id) : [];
    // A delivery needs its session, and gives up within a day. The later runs' reports are most likely waiting too.
    if ((await Promise.all(reports.map(isUnderWay))).includes(true)) break;
    await releaseSession(store, home, jobEnvironment(home, job.hash) ?? env, session);
    await retention.remove(id);
  }
  if (spent.length <= keep || Date.now() < (tidiedAt.get(workspace) ?? 0) + TIDY_EVERY_MS) return;
  tidiedAt.set(workspace, Date.now());
  await reclaimFolders(store, home);
  await pruneSnapshots(home, workspace);
}
