import { type ActivityInterfaceFor, type ActivityOptions, proxyActivities } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";
import { DEFAULT_HEARTBEAT_TIMEOUT_MS } from "../core/protocol.ts";

// Temporal must never give up on an activity, or a script would see a timeout for an effect that happened. So attempts
// are unlimited, and only a missed heartbeat ends one. Each activity enforces its own limits.
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: "3650 days",
  retry: { initialInterval: "200 milliseconds", maximumInterval: "2 seconds" },
};

/** Each workflow has its own copy of this module, and so of this variable. */
let heartbeatTimeout = DEFAULT_HEARTBEAT_TIMEOUT_MS;

/** For the activities that this workflow starts from now on. */
export function setHeartbeatTimeout(ms: number = DEFAULT_HEARTBEAT_TIMEOUT_MS): void {
  heartbeatTimeout = ms;
}

/** The activities, shown in the Web UI under `summary`. */
export function activities(summary: string): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({ ...OPTIONS, heartbeatTimeout, summary });
}
