// In a worker: tells when calls share an activity. It watches the claims, and does not ask the code under test.
import { asyncLocalStorage } from "@temporalio/activity";
import { RunningWork } from "../../dist/activities/engine/running-work.js";
import { around } from "./trap.js";

const claims = new WeakMap();
/** The activities that run, each once for every piece of work that it waits for. */
const running = [];

around(RunningWork.prototype, "runOrJoin", (runOrJoin) => {
  const activity = asyncLocalStorage.getStore();
  running.push(activity);
  return runOrJoin().finally(() => running.splice(running.indexOf(activity), 1));
});

export const isBusy = () => running.length > 0;

/** Counts a claim of the current activity. */
export function noteClaim() {
  const activity = asyncLocalStorage.getStore();
  claims.set(activity, (claims.get(activity) ?? 0) + 1);
}

const sessionIfShared = (activity) =>
  claims.get(activity) > 1 ? activity.info.workflowExecution.workflowId : undefined;

/** The session of the current activity, if that has claimed several calls. */
export const sharedHere = () => sessionIfShared(asyncLocalStorage.getStore());

/** The same, for any activity that runs. */
export const sharedAnywhere = () => sharedHere() ?? running.map(sessionIfShared).find(Boolean);
