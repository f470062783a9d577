import { LRUCache } from "lru-cache";
import type { Hash } from "../../../core/json.ts";
import type { LiveScript } from "./live-script.ts";

const MAX_IDLE_SCRIPTS = 256;

/** Keeps live scripts from one slice to the next. A slice takes its script out, so two slices never run the same machine. */
export class IdleScripts {
  readonly #scripts = new LRUCache<string, { live: LiveScript; head: Hash }>({
    max: MAX_IDLE_SCRIPTS,
    ttlAutopurge: true,
    dispose({ live }, _, reason): void {
      if (reason !== "delete") live.dispose();
    },
  });

  take(id: string, head: Hash | undefined): LiveScript | undefined {
    const idle = this.#scripts.get(id);
    if (!idle) return undefined;
    this.#scripts.delete(id);
    if (idle.head === head) return idle.live;
    idle.live.dispose();
    return undefined;
  }

  keep(id: string, head: Hash, live: LiveScript, idleMs: number): void {
    this.#scripts.set(id, { live, head }, { ttl: idleMs });
  }

  drop(id: string): void {
    this.take(id, undefined);
  }
}
