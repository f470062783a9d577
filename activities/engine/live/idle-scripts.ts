import { LRUCache } from "lru-cache";
import type { Hash } from "../../../core/json.ts";
import type { LiveScript } from "./live-script.ts";

const MAX_IDLE_SCRIPTS = 256;
const MAX_RESTING_MB = 512;

interface Idle {
  live: LiveScript;
  head: Hash;
}

const EXPIRING = {
  ttlAutopurge: true,
  dispose({ live }: Idle, _id: string, reason: LRUCache.DisposeReason): void {
    if (reason !== "delete") live.dispose();
  },
};

/** Keeps live scripts from one slice to the next. A slice takes its script out, so two slices never run the same machine. */
export class IdleScripts {
  readonly #busy = new LRUCache<string, Idle>({ ...EXPIRING, max: MAX_IDLE_SCRIPTS });
  /** Those in a long wait. They are kept apart, so that they never push out one that is at work. */
  readonly #resting: LRUCache<string, Idle>;

  constructor(restingMb: number = MAX_RESTING_MB) {
    this.#resting = new LRUCache({ ...EXPIRING, maxSize: restingMb });
  }

  take(id: string, head: Hash | undefined): LiveScript | undefined {
    const idle = this.#busy.get(id) ?? this.#resting.get(id);
    if (!idle) return undefined;
    this.#busy.delete(id);
    this.#resting.delete(id);
    if (idle.head === head) return idle.live;
    idle.live.dispose();
    return undefined;
  }

  /** With `restingMb`, its size, it counts towards the memory that scripts in a long wait may hold. */
  keep(id: string, head: Hash, live: LiveScript, idleMs: number, restingMb?: number): void {
    this.drop(id);
    if (restingMb === undefined) this.#busy.set(id, { live, head }, { ttl: idleMs });
    else if (restingMb > this.#resting.maxSize - 1) live.dispose();
    else this.#resting.set(id, { live, head }, { ttl: idleMs, size: Math.floor(restingMb) + 1 });
  }

  drop(id: string): void {
    this.take(id, undefined);
  }
}
