import { type ActivityInterfaceFor, type ActivityOptions, proxyActivities } from "@temporalio/workflow";
import type { Activities } from "../activities/index.ts";

// Temporal must never give up on an activity, or a script would see a timeout for an effect that happened. So attempts
// are unlimited, and only a missed heartbeat ends one. Each activity enforces its own limits.
const OPTIONS: ActivityOptions = {
  startToCloseTimeout: "3650 days",
  heartbeatTimeout: "5 seconds",
  retry: { initialInterval: "200 milliseconds", maximumInterval: "2 seconds" },
};

/** The activities, shown in the Web UI under `summary`. */
export function activities(summary: string): ActivityInterfaceFor<Activities> {
  return proxyActivities<Activities>({ ...OPTIONS, summary });
}
