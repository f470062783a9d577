import { timed } from "../../../core/events.ts";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { waitFor } from "../../../core/host/store/changes.ts";
import type { Store } from "../../../core/host/store/index.ts";
import type { Quota } from "../../../core/host/store/places.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { Outcome } from "../../../core/tools.ts";
import { LRUCache } from "lru-cache";
import { comeBack } from "../retries.ts";
import type { Services } from "../step/services.ts";
import { loadSession } from "../step/step.ts";
import type { Tool } from "../tool.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { callFailure } from "./gate.ts";
import { limitsOf, type Place, takePlace } from "./limits.ts";

/** A call with a long wait still comes back this often, to see whether its script has failed. */
const LONGEST_ABSENCE_MS = 60_000;

/** The mark of a pause that has been asked for lasts until the checkpoint says so, and then expires by itself. */
const PAUSE_MARK_MS = 5000;
const PAUSED_POLL_MS = 1000;

export interface WithholdRequest {
  sessionId: string;
  ids: string[];
}

/** A script's calls all meet the same wait, and its user is told once. */
const announced = new LRUCache<string, true>({ max: 1000 });

function pauseMark(sessionId: string): Quota {
  return { name: `pause ${sessionId}`, size: 1 };
}

/** Whether it has done nothing yet, and a limit or its service may keep it waiting. */
function mayWait({ claimed, waits }: CallEntry, limits: unknown[]): boolean {
  return !claimed && (limits.length > 0 || waits > 0);
}

/** Gives a released call its place under its limits, or its outcome if its script has failed while it waited. */
export async function awaitTurn(
  store: Store,
  toolbox: Toolbox,
  tool: Tool,
  entry: CallEntry,
  signal: AbortSignal,
): Promise<Place | Outcome> {
  const limits = limitsOf(toolbox, tool, entry.args);
  async function obstacle(): Promise<"failed" | "paused" | undefined> {
    if (!mayWait(entry, limits)) return undefined;
    const { checkpoint } = (await store.sessions.get(entry.sessionId)) ?? {};
    if (checkpoint && scriptOf(checkpoint.turn)?.error) return "failed";
    const isPaused = checkpoint?.state === "paused" || (await store.places.fullUntil(pauseMark(entry.sessionId)));
    return isPaused ? "paused" : undefined;
  }
  const isWanted = async (): Promise<boolean> => !(await obstacle());
  const place = (await isWanted()) ? await takePlace(store, limits, { signal, isWanted }) : { retryInMs: 0 };
  if ("leave" in place) return place;
  const found = await obstacle();
  if (found === "failed")
    return callFailure(entry.name, { name: "Cancelled", message: "its script failed before it started." });
  if (found === "paused" || place.retryInMs === 0) throw comeBack("Its turn is paused", PAUSED_POLL_MS);

  const subject = `${entry.sessionId} ${entry.name}`;
  if (place.retryInMs > LONGEST_ABSENCE_MS && !announced.has(subject)) {
    announced.set(subject, true, { ttl: place.retryInMs });
    const text = `${entry.name} has reached its rate limit, and goes on in ${Math.round(place.retryInMs / 60_000)} min.`;
    await store.events.append(entry.sessionId, [timed({ type: "notice", level: "info", text })]);
  }
  throw comeBack("Waiting for a place under its limits", Math.min(place.retryInMs, LONGEST_ABSENCE_MS));
}

/**
 * For a pause: keeps the waiting calls among `ids` from starting, until none of the others runs. False if none is left
 * waiting, so that all have ended.
 */
export async function withholdCalls(
  services: Services,
  { sessionId, ids }: WithholdRequest,
  signal: AbortSignal,
): Promise<boolean> {
  const { store, toolboxes } = services;
  const toolbox = await toolboxes.of(await loadSession(services, sessionId));
  const isWaiting = (entry: CallEntry): boolean => {
    const tool = toolbox.tools.get(entry.name)?.tool;
    return mayWait(entry, tool ? limitsOf(toolbox, tool, entry.args) : []);
  };
  async function findWaiting(): Promise<CallEntry[] | undefined> {
    const mark = { ...pauseMark(sessionId), expiresAt: Date.now() + PAUSE_MARK_MS };
    if (!(await store.places.take(sessionId, [mark]))) await store.places.move(sessionId, [mark]);
    const entries = await Promise.all(ids.map((id) => store.calls.get(id)));
    const open = entries.filter((entry): entry is CallEntry => entry !== undefined && !entry.finished);
    return open.every(isWaiting) ? open : undefined;
  }
  await store.places.forgetExpired();
  return (await waitFor(store, sessionId, findWaiting, signal)).length > 0;
}
