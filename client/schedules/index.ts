import { randomBytes } from "node:crypto";
import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Client, ScheduleDescription } from "@temporalio/client";
import { codeOf, describeError, messageOf, UnavailableError, UsageError } from "../../core/errors.ts";
import { writeEnvironment } from "../../core/host/environment/saved.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { type Template, Templates } from "../../core/host/store/templates.ts";
import type { Hash } from "../../core/json.ts";
import { WORKFLOW_TASK_TIMEOUT_MS } from "../../core/protocol.ts";
import {
  type Firing,
  FIRING_PREFIX,
  isSessionOf,
  SCHEDULED_RUN_WORKFLOW,
  SCHEDULES_FOLDER,
} from "../../core/schedule.ts";
import type { SessionState } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Backend } from "../sessions/backend.ts";
import { checkRules } from "../sessions/check-rules.ts";
import { stateOf } from "../sessions/lookup.ts";
import { pack, type ScriptDetails, scriptWork } from "../sessions/submit.ts";
import { placeOf, type SettingsOptions, settleSettings } from "../sessions/turn-settings.ts";
import type { Prompt } from "../media/prompt.ts";
import { timingOf, type TimingOptions } from "./timing.ts";

/** Leaves room in a session's id for the time of its firing. */
const SCHEDULE_ID = /^[A-Za-z0-9][\w.-]{0,69}$/;
const INVALID_ARGUMENT = 3;

export interface ScheduleOptions extends SettingsOptions, TimingOptions {
  /** The ids of its sessions start with this. */
  id?: string;
  /** In every run, approve all that policy does not deny. */
  yes?: boolean;
}

/** What a schedule runs: a prompt, or a script. */
export type Job = { prompt: Prompt } | ({ source: string } & ScriptDetails);

export interface ScheduleSummary {
  scheduleId: string;
  title: string;
  when: string;
  workspace: string;
  /** `paused` or `missing` if someone paused or deleted it in Temporal's own CLI or Web UI. */
  state: "active" | "paused" | "missing";
  nextRunAt: string | null;
  runs: number;
  /** Firings that came while a run was under way. */
  skipped: number;
  lastSession: { sessionId: string; state: SessionState } | null;
}

type Kept = Template & { hash: Hash };

export async function addSchedule(
  backend: Backend,
  job: Job,
  options: ScheduleOptions,
): Promise<{ schedule: ScheduleSummary; warnings: string[] }> {
  const { id: scheduleId = randomBytes(4).toString("hex"), yes } = options;
  const timing = timingOf(options);
  const work = "prompt" in job ? ({ kind: "prompt", prompt: job.prompt } as const) : scriptWork(job.source, job);
  if (!SCHEDULE_ID.test(scheduleId)) {
    throw new UsageError(
      `"${oneLine(scheduleId)}" cannot be a schedule's id. Use up to 70 letters, digits, dots, dashes and underscores, starting with a letter or digit.`,
    );
  }
  const place = placeOf(backend, options.workspace);
  const { workspace, taskQueue } = place;
  const settled = await settleSettings({ ...options, ...place, usesModel: work.kind === "prompt" });
  const { title, input, records, warnings } = await pack(work, workspace);
  await checkRules(backend, { ...place, ...settled });
  const settings = recordOf(settled.settings);
  const client = await backend.temporal(taskQueue);

  const start = { title, settings: settings.hash, input: { ...input, yes }, records: [settings, ...records] };
  const template = { scheduleId, when: timing.when, createdAt: Date.now(), workspace, ...start };
  const hash = await new Templates(backend.store.database).add(template);
  writeEnvironment(join(backend.home, SCHEDULES_FOLDER), hash, settled.env);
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
    const refusal = explain(error, template);
    // After any other fault the schedule may exist, so its template stays for `list` and `remove` to find.
    if (refusal instanceof UsageError) await forget(backend, hash);
    throw refusal;
  }
  const schedule = await summaryOf(backend, client, { ...template, hash });
  if (schedule.nextRunAt !== null) return { schedule, warnings: [...settled.warnings, ...warnings] };
  await removeSchedule(backend, scheduleId);
  throw new UsageError(`The schedule "${oneLine(timing.when)}" would never run. Check its days and months.`);
}

export async function listSchedules(backend: Backend): Promise<ScheduleSummary[]> {
  const templates = (await new Templates(backend.store.database).all()).sort((a, b) => a.createdAt - b.createdAt);
  if (templates.length === 0) return [];
  const client = await backend.temporal(backend.taskQueue);
  const summaries: ScheduleSummary[] = [];
  for (const template of templates) summaries.push(await summaryOf(backend, client, template));
  return summaries;
}

export async function removeSchedule(backend: Backend, scheduleId: string): Promise<void> {
  const templates = (await new Templates(backend.store.database).all()).filter((t) => t.scheduleId === scheduleId);
  if (templates.length === 0)
    throw new UsageError(`There is no schedule "${oneLine(scheduleId)}". See "perdure schedule list".`);
  const client = await backend.temporal(backend.taskQueue);
  for (const template of templates) {
    if (await describe(client, template)) await client.schedule.getHandle(scheduleId).delete();
    await forget(backend, template.hash);
  }
}

async function forget({ store, home }: Backend, template: Hash): Promise<void> {
  await new Templates(store.database).remove(template);
  rmSync(sessionFolder(join(home, SCHEDULES_FOLDER), template), { recursive: true, force: true });
}

/** Undefined if Temporal has no schedule that runs this template. One of the same id may be someone else's. */
async function describe(client: Client, template: Kept): Promise<ScheduleDescription | undefined> {
  try {
    const found = await client.schedule.getHandle(template.scheduleId).describe();
    return (found.action.args?.[0] as Firing | undefined)?.template === template.hash ? found : undefined;
  } catch (error) {
    if (describeError(error).name === "ScheduleNotFoundError") return undefined;
    throw explain(error, template);
  }
}

async function summaryOf({ store }: Backend, client: Client, template: Kept): Promise<ScheduleSummary> {
  const { scheduleId, title, when, workspace } = template;
  const found = await describe(client, template);
  const sessions = await store.sessions.list({ workspace, idPrefix: `${scheduleId}-` });
  // Until its input is stored, a session reads as completed.
  const [last] = sessions
    .filter(({ id, lastInput }) => lastInput > 0 && isSessionOf(scheduleId, id))
    .sort((a, b) => b.createdAt - a.createdAt);
  const state = found ? (found.state.paused ? "paused" : "active") : "missing";
  return {
    scheduleId,
    title,
    when,
    workspace,
    state,
    nextRunAt: (state === "active" && found?.info.nextActionTimes[0]?.toISOString()) || null,
    runs: found?.info.numActionsTaken ?? 0,
    skipped: found?.info.numActionsSkippedOverlap ?? 0,
    lastSession: last ? { sessionId: last.id, state: await stateOf(store, last) } : null,
  };
}

function explain(error: unknown, { scheduleId, when }: Template): Error {
  if (describeError(error).name === "ScheduleAlreadyRunning")
    return new UsageError(`There is already a schedule ${scheduleId}. Remove it first, or choose another id.`);
  const cause: unknown = (error as Error).cause ?? error;
  const reason = messageOf(cause).replace(/^\d+ [A-Z_]+: /, "");
  return codeOf(cause) === INVALID_ARGUMENT || error instanceof TypeError
    ? new UsageError(`Temporal refused the schedule "${oneLine(when)}": ${reason}. See docs/jobs.md.`)
    : new UnavailableError(`Temporal did not answer about the schedule: ${reason}. Run "perdure doctor".`);
}
