import type { Backtest } from "./backtest.ts";
import type { Hash } from "./json.ts";
import type { Plan } from "./plan.ts";

export const SCHEDULED_RUN_WORKFLOW = "scheduledRun";
/** Starts the id of every firing's workflow. No session's id has a colon. */
export const FIRING_PREFIX = "schedule:";

/** Where a home keeps its schedules' environments. It has a home's layout, with a template's hash as the session id. */
export const SCHEDULES_FOLDER = "schedules";

/** All that Temporal knows of what a schedule runs. */
export interface Firing {
  scheduleId: string;
  /** The job's first version. A firing runs the newest. */
  template: Hash;
  /** For a run that was started by hand: its session, which is stored already. */
  sessionId?: string;
}

/** The tool by which a repair asks for approval, and then applies its patch. */
export const APPLY_PATCH = "repair.apply";

/** A patch that has passed its checks, with all that a person is shown of it. */
export interface Patch {
  /** The session that failed. */
  run: string;
  /** The version that it changes. */
  baseVersion: number;
  /** In the model's words. */
  explanation: string;
  source: string;
  /** Empty if the model found no fault in the script, and proposes only to finish the run. */
  diff: string;
  backtest: Backtest;
  /** How many of the failed run's effects are not made again. */
  reused: number;
  /** What is left to do in that run. */
  plan: Plan;
}

/** The form of a scheduled session's id after the schedule's own, by which a schedule's sessions are found. */
const SUFFIX = /-\d{8}T\d{6}Z-[0-9a-f]{4}$/;

/** `nightly-20261225T060000Z-3fa9`. The run's id keeps apart two firings in one second. */
export function scheduledSessionId(scheduleId: string, at: Date, runId: string): string {
  return `${scheduleId}-${at.toISOString().replace(/[-:]|\.\d+/g, "")}-${runId.slice(-4)}`;
}

export function isSessionOf(scheduleId: string, sessionId: string): boolean {
  return sessionId !== scheduleId && sessionId.replace(SUFFIX, "") === scheduleId;
}
