import type { Client } from "@temporalio/client";
import type { ErrorInfo } from "../../core/errors.ts";
import { isRun, openRepairOf, sessionsOf } from "../../core/host/jobs/runs.ts";
import { recordIn, scriptIn } from "../../core/host/jobs/templates.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { StoredJob, Template } from "../../core/host/store/jobs.ts";
import { APPLY_PATCH, type Patch } from "../../core/schedule.ts";
import type { PromptContent, ScriptSource, Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import { textOf } from "../../core/transcript.ts";
import type { Backend } from "../sessions/backend.ts";
import { type SessionSummary, summaryOf as sessionSummaryOf } from "../sessions/lookup.ts";
import { ScheduleNotFound } from "./errors.ts";
import { describeInTemporal } from "./temporal.ts";

const RECENT_RUNS = 100;

type SessionRef = Pick<SessionSummary, "sessionId" | "state" | "denied">;

export interface ScheduleSummary {
  scheduleId: string;
  title: string;
  when: string;
  workspace: string;
  /** `paused` or `missing` if someone paused or deleted it in Temporal's own CLI or Web UI. */
  state: "active" | "paused" | "missing";
  nextRunAt: string | null;
  runs: number;
  /** Firings that came while a run or a repair was under way. */
  skipped: number;
  lastSession: SessionRef | null;
  version: number;
  /** How many completed runs stay. Null if all do. */
  keep: number | null;
  /** Whether a failed run calls the model. */
  repair: boolean;
  /** The repair that holds its runs back, and the session that failed. */
  openRepair: (SessionRef & { run: string }) | null;
}

export interface JobVersion {
  version: number;
  createdAt: string;
  madeBy: "add" | "update" | "repair";
  title: string;
  when: string;
  script: Pick<ScriptSource, "language" | "source" | "input"> | null;
  prompt: string | null;
}

export interface JobRun extends SessionRef {
  /** The version that it started with. */
  version: number;
  createdAt: string;
  error: ErrorInfo | null;
  repair: SessionRef | null;
}

/** A patch that waits for an answer to `request`, in the repair's session. */
export interface Proposal extends Patch {
  sessionId: string;
  request: string;
}

export interface ScheduleDetails extends ScheduleSummary {
  /** Both newest first. The runs are the last 100. */
  versions: JobVersion[];
  recentRuns: JobRun[];
  proposal: Proposal | null;
}

/** Newest first. There are several only if an id was added again after its schedule was deleted in Temporal. @internal */
export async function jobsNamed(store: Store, scheduleId: string): Promise<[StoredJob, ...StoredJob[]]> {
  const [job, ...older] = (await store.jobs.all()).filter(({ first }) => first.scheduleId === scheduleId).reverse();
  if (job) return [job, ...older];
  throw new ScheduleNotFound(`There is no schedule "${oneLine(String(scheduleId))}". See "perdure schedule list".`);
}

async function refOf(store: Store, session: Session): Promise<SessionRef> {
  const { sessionId, state, denied } = await sessionSummaryOf(store, session);
  return { sessionId, state, ...(denied && { denied }) };
}

/** @internal */
export async function summaryOf(store: Store, client: Client, job: StoredJob): Promise<ScheduleSummary> {
  const { scheduleId, title, when, workspace, version, keep = null, repair = false } = job.current;
  const found = await describeInTemporal(client, job);
  const last = (await sessionsOf(store, job)).find(isRun);
  const open = await openRepairOf(store, job);
  const state = found ? (found.state.paused ? "paused" : "active") : "missing";
  return {
    scheduleId,
    title,
    when,
    workspace,
    state,
    nextRunAt: (state === "active" && found?.info.nextActionTimes[0]?.toISOString()) || null,
    runs: Math.max(0, (found?.info.numActionsTaken ?? 0) - job.held) + job.started,
    skipped: (found?.info.numActionsSkippedOverlap ?? 0) + job.held,
    lastSession: last ? await refOf(store, last) : null,
    version,
    keep,
    repair,
    openRepair: open ? { ...(await refOf(store, open)), run: open.job!.repairs! } : null,
  };
}

export async function listSchedules(backend: Backend): Promise<ScheduleSummary[]> {
  const jobs = await backend.store.jobs.all();
  if (jobs.length === 0) return [];
  const client = await backend.temporal(backend.taskQueue);
  const summaries: ScheduleSummary[] = [];
  for (const job of jobs) summaries.push(await summaryOf(backend.store, client, job));
  return summaries;
}

export async function showSchedule(backend: Backend, scheduleId: string): Promise<ScheduleDetails> {
  const { store } = backend;
  const [job] = await jobsNamed(store, scheduleId);
  const summary = await summaryOf(store, await backend.temporal(backend.taskQueue), job);
  const sessions = await sessionsOf(store, job);
  const repairs = new Map(sessions.map((session) => [session.job?.repairs, session]));
  const runOf = async (run: Session): Promise<JobRun> => {
    const repair = repairs.get(run.id);
    return {
      ...(await refOf(store, run)),
      version: run.job?.version ?? 1,
      createdAt: new Date(run.createdAt).toISOString(),
      error: run.checkpoint.turn.error ?? null,
      repair: repair ? await refOf(store, repair) : null,
    };
  };
  return {
    ...summary,
    versions: (await store.jobs.versions(job)).map(versionOf),
    recentRuns: await Promise.all(sessions.filter(isRun).slice(0, RECENT_RUNS).map(runOf)),
    proposal: await proposalOf(store, job),
  };
}

function versionOf(template: Template): JobVersion {
  const { version, createdAt, repairedBy, title, when, input } = template;
  const script = scriptIn(template);
  return {
    version,
    createdAt: new Date(createdAt).toISOString(),
    madeBy: version === 1 ? "add" : repairedBy ? "repair" : "update",
    title,
    when,
    script: script ? { language: script.language, source: script.source, input: script.input } : null,
    prompt: input.kind === "prompt" ? textOf(recordIn<PromptContent>(template, input.content)) : null,
  };
}

/** Read from the request itself, so that what is shown is what an approval of it applies. */
async function proposalOf(store: Store, job: StoredJob): Promise<Proposal | null> {
  const repair = await openRepairOf(store, job);
  const request = repair && (await store.requests.pending(repair)).find(({ tool }) => tool === APPLY_PATCH);
  if (!request) return null;
  const { patch } = await store.records.get<{ patch: Patch }>((request.arguments as { patch: string }).patch);
  return { sessionId: repair.id, request: request.id, ...patch };
}
