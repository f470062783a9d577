// Holds calls to the limits on concurrency and rate of their tool, server and host. The count is in the store.
import { randomUUID } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { Store } from "../../../core/host/store/index.ts";
import type { Quota } from "../../../core/host/store/places.ts";
import type { Json, JsonObject } from "../../../core/json.ts";
import { matchesHost } from "../../../core/policy/hosts.ts";
import { toolName } from "../../../core/tools.ts";
import { digestOf } from "../live/identity.ts";
import type { CallLimits } from "../tool.ts";
import type { AnyTool, Toolbox } from "../toolbox/toolbox.ts";
import { untilAborted } from "../until-aborted.ts";
import { conductOf } from "./gate.ts";

/** A running call renews its place, so this is how long a dead worker's calls keep theirs. */
const LEASE_MS = 15_000;
/** A call that would wait longer gives its activity's slot back, and comes again. */
const PATIENCE_MS = 30_000;
const LONGEST_LINE = 200;
const POLL_MS = { first: 10, longest: 250 };

/** Without a period, it limits the calls that run at once. */
interface Limit extends Quota {
  periodMs?: number;
}

export interface Place {
  leave(): Promise<void>;
}

/** The wait would take too long, or the call is no longer wanted. */
interface NoPlace {
  retryInMs: number;
}

interface Waiter {
  signal: AbortSignal;
  isWanted?(): Promise<boolean>;
}

interface Line {
  length: number;
  last: Promise<unknown>;
}

const UNLIMITED: Place = { leave: async () => {} };

/** This worker's waiting calls. Only the first of a line asks the store, so the rest cost nothing and keep their order. */
const lines = new WeakMap<Store, Map<string, Line>>();

export function limitsOf(toolbox: Toolbox, tool: AnyTool, args: Json): Limit[] {
  const ofHosts = Object.entries(toolbox.context.settings.host_limits ?? {});
  const host =
    ofHosts.length > 0 ? conductOf(toolbox, { name: toolName(tool), args: args as JsonObject })?.host : undefined;
  const sets: CallLimits[] = [
    ...(tool.limits ? [tool.limits] : []),
    ...ofHosts.flatMap(([pattern, { concurrency, rate_limit: rateLimit }]) =>
      host !== undefined && matchesHost(pattern, host)
        ? [{ scope: `host ${pattern.toLowerCase()}`, concurrency, rateLimit }]
        : [],
    ),
  ];
  return sets.flatMap(({ scope, concurrency, rateLimit: rate }): Limit[] => [
    ...(concurrency ? [{ name: digestOf([scope]), size: concurrency }] : []),
    ...(rate
      ? [{ name: digestOf([scope, rate.seconds]), size: rate.calls, periodMs: Math.ceil(rate.seconds * 1000) }]
      : []),
  ]);
}

/**
 * A service counts a request when it arrives, which is a little after the call starts. So a period runs from the call's
 * end, or from this long after its start if it is slow.
 */
function marginOf({ periodMs = 0 }: Limit): number {
  return Math.ceil(Math.min(periodMs / 4, 1000));
}

/** Waits for a place under every limit. */
export async function takePlace(store: Store, limits: Limit[], waiter: Waiter): Promise<Place | NoPlace> {
  if (limits.length === 0) return UNLIMITED;
  const name = limits.map((limit) => `${limit.name} ${limit.size}`).join();
  const ofStore = lines.get(store) ?? new Map<string, Line>();
  const line = ofStore.get(name) ?? { length: 0, last: Promise.resolve() };
  lines.set(store, ofStore.set(name, line));
  if (line.length >= LONGEST_LINE) return { retryInMs: Math.ceil(PATIENCE_MS * (0.25 + Math.random() / 2)) };

  const deadline = Date.now() + PATIENCE_MS;
  const turn = untilAborted(line.last, waiter.signal).then(() => waitAtFront(store, limits, deadline, waiter));
  line.last = Promise.allSettled([line.last, turn]).then(() => {});
  line.length++;
  return turn.finally((): void => {
    if (--line.length === 0) ofStore.delete(name);
  });
}

async function waitAtFront(
  { places }: Store,
  limits: Limit[],
  deadline: number,
  { signal, isWanted }: Waiter,
): Promise<Place | NoPlace> {
  const holder = randomUUID();
  for (let pollMs = POLL_MS.first; ; pollMs = Math.min(pollMs * 1.2, POLL_MS.longest)) {
    if ((await isWanted?.()) === false) return { retryInMs: 0 };
    const fullUntil = await Promise.all(limits.map((limit) => places.fullUntil(limit)));
    const now = Date.now();
    if (fullUntil.every((until) => until === undefined)) {
      const wanted = limits.map((limit) => ({
        ...limit,
        expiresAt: now + (limit.periodMs ? limit.periodMs + marginOf(limit) : LEASE_MS),
      }));
      if (await places.take(holder, wanted)) return hold(places, holder, wanted);
    }
    // A running call can end at any moment. Only a rate says for how long there will be no room.
    const earliest = limits.map((limit, index) => (limit.periodMs ? (fullUntil[index] ?? now) - marginOf(limit) : now));
    const waitMs = Math.ceil(Math.max(pollMs, ...earliest.map((time) => time - now)));
    if (now + waitMs > deadline) return { retryInMs: waitMs };
    await delay(waitMs, undefined, { signal });
  }
}

function hold(places: Store["places"], holder: string, held: (Limit & { expiresAt: number })[]): Place {
  // If the store fails here, the place expires by itself.
  const move = (moved: typeof held): Promise<void> => places.move(holder, moved).catch(() => {});
  const leases = held.filter(({ periodMs }) => !periodMs);
  const renew = (): Promise<void> => move(leases.map((lease) => ({ ...lease, expiresAt: Date.now() + LEASE_MS })));
  const renewal = leases.length > 0 ? setInterval(renew, LEASE_MS / 3) : undefined;
  return {
    leave(): Promise<void> {
      clearInterval(renewal);
      const expiryOf = ({ periodMs, expiresAt }: (typeof held)[number]): number =>
        periodMs ? Math.min(expiresAt, Date.now() + periodMs) : 0;
      return move(held.map((place) => ({ ...place, expiresAt: expiryOf(place) })));
    },
  };
}
