// Temporal gives each attempt to any worker of the queue. So a worker that is unfit for one only has to fail it.
import { Context } from "@temporalio/activity";
import { LRUCache } from "lru-cache";
import type { Store } from "../../core/host/store/index.ts";
import { rootOf } from "../../core/session.ts";
import { NeedsAnotherWorker } from "../engine/needs-another-worker.ts";
import { tryAgain } from "../engine/retries.ts";

/** While the right worker runs, one of the first few attempts reaches it. */
const QUICK_TRIES = 8;
const DELAY_MS = { quick: 50, longest: 5000 };
const TRIES_BEFORE_NOTICE = 4;

/** A script's calls all meet the same wait, and its user is told once. */
const announced = new LRUCache<string, true>({ max: 1000, ttl: 60_000 });

/** How many attempts at this activity were handed back. The count travels in its heartbeat's details. */
export function timesHandedBack(): number {
  return Number(Context.current().info.heartbeatDetails ?? 0);
}

/** For work that a person waits for: whether it is still worth trying for a better worker. */
export function isPatient(): boolean {
  return timesHandedBack() < QUICK_TRIES;
}

async function announce(store: Store, sessionId: string, reason: string): Promise<void> {
  const session = await store.sessions.get(sessionId);
  const root = session && (await store.sessions.get(rootOf(session)));
  const text = `The session waits. ${reason}`;
  const subject = `${root?.traceId} ${root?.checkpoint.turn.runId} ${text}`;
  if (!root || announced.has(subject)) return;
  announced.set(subject, true);
  const last = await store.events.last(root);
  if (last?.type !== "notice" || last.text !== text) await store.events.warn(root.id, text);
}

/** Runs an activity, and hands it back to the queue if it needs another worker. */
export async function orHandBack<Result>(store: Store, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof NeedsAnotherWorker)) throw error;
    const activity = Context.current();
    const times = timesHandedBack() + 1;
    if (times >= TRIES_BEFORE_NOTICE)
      await announce(store, activity.info.workflowExecution?.workflowId ?? "", error.message);
    activity.heartbeat(times);
    throw tryAgain(error.message, times <= QUICK_TRIES ? DELAY_MS.quick : Math.min(times * 100, DELAY_MS.longest));
  }
}
