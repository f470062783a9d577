import type { Hash } from "./json.ts";

export const SCHEDULED_RUN_WORKFLOW = "scheduledRun";
/** Starts the id of every firing's workflow. No session's id has a colon. */
export const FIRING_PREFIX = "schedule:";

/** The folder of a home that keeps schedules' environments, laid out as a home of its own with a template for a session. */
export const SCHEDULES_FOLDER = "schedules";

/** All that Temporal knows of what a schedule runs. */
export interface Firing {
  scheduleId: string;
  template: Hash;
}

/** Ends every such id alike, so that a schedule's sessions can be told by their names. */
const SUFFIX = /-\d{8}T\d{6}Z-[0-9a-f]{4}$/;

/** `nightly-20261225T060000Z-3fa9`. The run's id keeps apart two firings in one second. */
export function scheduledSessionId(scheduleId: string, at: Date, runId: string): string {
  return `${scheduleId}-${at.toISOString().replace(/[-:]|\.\d+/g, "")}-${runId.slice(-4)}`;
}

export function isSessionOf(scheduleId: string, sessionId: string): boolean {
  return sessionId !== scheduleId && sessionId.replace(SUFFIX, "") === scheduleId;
}
