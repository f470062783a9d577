import type { AskedCall } from "../../../sandbox/engine.ts";
import type { Lane } from "../../../sandbox/journal.ts";

type Parked<Kind extends Lane["kind"]> = AskedCall & { lane: Lane & { kind: Kind } };

/** A script's unsettled calls. Each lane is kept apart, so that a slice's cost does not grow with a long queue. */
export class Waiting {
  /** Asked for, and not yet admitted. */
  readonly unrouted = new Map<number, AskedCall>();
  readonly activities = new Map<number, Parked<"activity">>();
  readonly timers = new Map<number, Parked<"timer">>();
  readonly requests = new Map<number, Parked<"approval" | "question" | "subagent">>();

  get size(): number {
    return this.unrouted.size + this.activities.size + this.timers.size + this.requests.size;
  }

  /** Whether a finished script still has to wait. Its timers, questions and subagents are dropped instead. */
  get hasCalls(): boolean {
    if (this.unrouted.size + this.activities.size > 0) return true;
    return [...this.requests.values()].some(({ lane }) => lane.kind === "approval");
  }

  get(id: number): AskedCall | undefined {
    return this.unrouted.get(id) ?? this.activities.get(id) ?? this.timers.get(id) ?? this.requests.get(id);
  }

  remove(id: number): void {
    for (const calls of [this.unrouted, this.activities, this.timers, this.requests]) calls.delete(id);
  }

  park(id: number, lane: Lane): void {
    const call = this.get(id);
    if (!call) return;
    this.remove(id);
    if (lane.kind === "activity") this.activities.set(id, { ...call, lane });
    else if (lane.kind === "timer") this.timers.set(id, { ...call, lane });
    else this.requests.set(id, { ...call, lane });
  }

  /** The earliest time at which a timer fires or an approval expires. */
  get deadline(): number | undefined {
    let earliest = Infinity;
    for (const { lane } of this.timers.values()) earliest = Math.min(earliest, lane.until);
    for (const { lane } of this.requests.values())
      if (lane.kind === "approval") earliest = Math.min(earliest, lane.expiresAt ?? Infinity);
    return earliest === Infinity ? undefined : earliest;
  }
}
