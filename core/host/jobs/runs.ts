// A job's sessions, for the client that lists or starts them and for the worker that fires the job.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import type { Hash } from "../../json.ts";
import { isMidTurn } from "../../phases.ts";
import { isSessionOf, SCHEDULES_FOLDER } from "../../schedule.ts";
import { firstCheckpoint, identityOf, isActive, type Session, type SessionOrigin } from "../../session.ts";
import { readEnvironment, writeEnvironment } from "../environment/saved.ts";
import type { Environment } from "../paths.ts";
import type { Store } from "../store/index.ts";
import type { Receipt } from "../store/inputs.ts";
import type { StoredJob, Template } from "../store/jobs.ts";

export function jobEnvironment(home: string, template: Hash): Environment | undefined {
  return readEnvironment(join(home, SCHEDULES_FOLDER), template);
}

export function originIn(job: StoredJob, id: string, taskQueue: string): SessionOrigin {
  const { workspace, version } = job.current;
  const traceId = randomBytes(16).toString("hex");
  const about = { job: { template: job.hash, version }, ...identityOf(job.current) };
  return { id, workspace, taskQueue, traceId, createdAt: Date.now(), oneTurn: true, ...about };
}

interface NewRun {
  origin: SessionOrigin;
  template: Template;
  env: Environment | undefined;
  /** As `Inputs.add` takes them. */
  inputId: string;
  uniquePrefix?: string;
}

/** Makes a session with its one input. Safe to repeat. */
export async function createRun(store: Store, home: string, run: NewRun): Promise<Receipt | undefined> {
  const { origin, template, env, inputId, uniquePrefix } = run;
  const { settings, title, input, records, secrets } = template;
  await store.sessions.create({ origin, checkpoint: firstCheckpoint(settings, title), records, secrets });
  if (env) writeEnvironment(home, origin.id, env, inputId);
  // An earlier attempt may have made the session from an older version.
  return store.inputs.add(origin.id, inputId, { ...input, settings }, records, uniquePrefix);
}

/** The job's runs and their repairs, newest first. */
export async function sessionsOf(store: Store, { hash, first }: StoredJob): Promise<Session[]> {
  const { scheduleId, workspace, createdAt } = first;
  // Format 1 marked a run only by the form of its id.
  const isOwn = (session: Session): boolean =>
    session.job
      ? session.job.template === hash
      : session.oneTurn === true && isSessionOf(scheduleId, session.id) && session.createdAt >= createdAt;
  return (await store.sessions.list({ workspace, idPrefix: `${scheduleId}-` }))
    .filter((session) => session.lastInput > 0 && isOwn(session))
    .sort((a, b) => b.createdAt - a.createdAt);
}

export const isRun = (session: Session): boolean => session.job?.repairs === undefined;

/** The runs that have completed, by themselves or through an amend. Newest first. */
export async function goodRuns(store: Store, job: StoredJob): Promise<Session[]> {
  // One that a person went on with as a conversation no longer shows what the job does.
  const isGood = (session: Session): boolean =>
    session.checkpoint.state === "completed" && session.checkpoint.turn.kind === "script" && !isActive(session);
  return (await sessionsOf(store, job)).filter((session) => isRun(session) && isGood(session));
}

export function isUnfinished(session: Session | undefined): boolean {
  return session !== undefined && (session.lastInput === 0 || isMidTurn(session));
}

/** The repair that holds the job's firings back. It does so from its start until the run that it amends has ended. */
export async function openRepairOf(store: Store, { repairId }: StoredJob): Promise<Session | undefined> {
  // Read in this order, because a repair hands the run its amend before it ends.
  const repair = repairId === null ? undefined : await store.sessions.get(repairId);
  const run = repair?.job?.repairs === undefined ? undefined : await store.sessions.get(repair.job.repairs);
  return isUnfinished(repair) || isUnfinished(run) ? repair : undefined;
}
