import type { Outcome } from "../../../core/tools.ts";
import type { Lane, Settled } from "../../../sandbox/journal.ts";
import type { Call } from "./identity.ts";

/** How many of a script's calls run at once. It keeps a script far from Temporal's limits on activities and payloads. */
export const CALLS_AT_ONCE = 100;

interface Recorded {
  outcome: Outcome;
  position: number;
}

export type Parked<Kind extends Lane["kind"]> = Call & { lane: Lane & { kind: Kind } };

/** A script's unsettled calls. Each lane is kept apart, so that a slice's cost does not grow with a long queue. */
export class Waiting {
  /** Asked for, and not yet admitted. */
  readonly unrouted = new Map<number, Call>();
  readonly activities = new Map<number, Parked<"activity">>();
  readonly timers = new Map<number, Parked<"timer">>();
  readonly requests = new Map<number, Parked<"approval" | "question" | "subagent" | "event">>();
  /** Calls that an amend has a result for. No lane of the journal holds them, so a replay finds them unrouted. */
  readonly recalled = new Map<number, Call & Recorded>();
  /** Calls that a walk will settle itself. */
  readonly #aside = new Map<number, Call>();
  /** Those in `recalled`, the earliest last. */
  readonly #recallOrder: (Call & Recorded)[] = [];

  /** Whether the script can go on with nothing from outside. */
  get isReady(): boolean {
    return this.unrouted.size + this.recalled.size > 0;
  }

  get approvals(): Parked<"approval">[] {
    return [...this.requests.values()].filter((call): call is Parked<"approval"> => call.lane.kind === "approval");
  }

  get size(): number {
    return this.unrouted.size + this.recalled.size + this.activities.size + this.timers.size + this.requests.size;
  }

  /** Whether a finished script still has to wait. Its timers, questions, events and subagents are dropped instead. */
  get hasCalls(): boolean {
    return this.isReady || this.activities.size > 0 || this.approvals.length > 0;
  }

  get(id: number): Call | undefined {
    const parked = this.activities.get(id) ?? this.timers.get(id) ?? this.requests.get(id);
    return this.unrouted.get(id) ?? parked ?? this.recalled.get(id) ?? this.#aside.get(id);
  }

  remove(id: number): void {
    for (const calls of [this.unrouted, this.activities, this.timers, this.requests, this.recalled, this.#aside])
      calls.delete(id);
  }

  setAside(call: Call): void {
    this.remove(call.id);
    this.#aside.set(call.id, call);
  }

  recall(call: Call, { outcome, position }: Recorded): void {
    const recalled = { ...call, outcome, position };
    this.remove(call.id);
    this.recalled.set(call.id, recalled);
    let [low, high] = [0, this.#recallOrder.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.#recallOrder[middle]!.position > position) low = middle + 1;
      else high = middle;
    }
    this.#recallOrder.splice(low, 0, recalled);
  }

  /** Results come back in the order in which they first came, so that the script draws its random ids in that order too. */
  takeRecalled(): Settled {
    for (;;) {
      const { id, outcome } = this.#recallOrder.pop()!;
      if (this.recalled.has(id)) return { id, outcome, by: "ledger" };
    }
  }

  /** The position of the result that `takeRecalled` gives next. */
  get nextRecalled(): number | undefined {
    return this.#recallOrder.findLast(({ id }) => this.recalled.has(id))?.position;
  }

  /** Outcomes are delivered together, except that a fresh call's goes alone. No outcomes make the first delivery. */
  inDeliveries(settled: Settled[]): Settled[][] {
    return settled.some(({ id }) => this.get(id)?.fresh) ? settled.map((one) => [one]) : [settled];
  }

  park(id: number, lane: Lane): void {
    const call = this.get(id);
    if (!call) return;
    this.remove(id);
    if (lane.kind === "activity") this.activities.set(id, { ...call, lane });
    else if (lane.kind === "timer") this.timers.set(id, { ...call, lane });
    else this.requests.set(id, { ...call, lane });
  }

  /** The earliest time at which a timer fires, or an approval or the wait for an event expires. */
  get deadline(): number | undefined {
    let earliest = Infinity;
    for (const { lane } of this.timers.values()) earliest = Math.min(earliest, lane.until);
    for (const { lane } of this.requests.values())
      if ("expiresAt" in lane) earliest = Math.min(earliest, lane.expiresAt ?? Infinity);
    return earliest === Infinity ? undefined : earliest;
  }
}
