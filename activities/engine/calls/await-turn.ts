import { timed } from "../../../core/events.ts";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import type { Store } from "../../../core/host/store/index.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { Outcome } from "../../../core/tools.ts";
import { LRUCache } from "lru-cache";
import { comeBack } from "../retries.ts";
import type { Tool } from "../tool.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { callFailure } from "./gate.ts";
import { limitsOf, type Place, takePlace } from "./limits.ts";

/** A call with a long wait still comes back this often, to see whether its script has failed. */
const LONGEST_ABSENCE_MS = 60_000;

/** A script's calls all meet the same wait, and its user is told once. */
const announced = new LRUCache<string, true>({ max: 1000 });

/** Gives a released call its place under its limits, or its outcome if its script has failed while it waited. */
export async function awaitTurn(
  store: Store,
  toolbox: Toolbox,
  tool: Tool,
  entry: CallEntry,
  signal: AbortSignal,
): Promise<Place | Outcome> {
  const limits = limitsOf(toolbox, tool, entry.args);
  async function isWanted(): Promise<boolean> {
    if (entry.claimed || (limits.length === 0 && entry.waits === 0)) return true;
    const session = await store.sessions.get(entry.sessionId);
    return !session || !scriptOf(session.checkpoint.turn)?.error;
  }
  const place = (await isWanted()) ? await takePlace(store, limits, { signal, isWanted }) : undefined;
  if (place && "leave" in place) return place;
  if (!place || !(await isWanted()))
    return callFailure(entry.name, { name: "Cancelled", message: "its script failed before it started." });

  const subject = `${entry.sessionId} ${entry.name}`;
  if (place.retryInMs > LONGEST_ABSENCE_MS && !announced.has(subject)) {
    announced.set(subject, true, { ttl: place.retryInMs });
    const text = `${entry.name} has reached its rate limit, and goes on in ${Math.round(place.retryInMs / 60_000)} min.`;
    await store.events.append(entry.sessionId, [timed({ type: "notice", level: "info", text })]);
  }
  throw comeBack("Waiting for a place under its limits", Math.min(place.retryInMs, LONGEST_ABSENCE_MS));
}
