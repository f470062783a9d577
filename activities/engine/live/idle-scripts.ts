import type { Hash } from "../../../core/json.ts";
import { Recent } from "../../../core/recent.ts";
import type { LiveScript } from "./live-script.ts";

const MAX_IDLE_SCRIPTS = 256;

/** Scripts between two slices. A slice takes its script out, so no two ever drive one machine. */
export class IdleScripts {
  readonly #scripts = new Recent<{ live: LiveScript; head: Hash; timer: NodeJS.Timeout }>(
    MAX_IDLE_SCRIPTS,
    ({ live, timer }) => {
      clearTimeout(timer);
      live.dispose();
    },
  );

  take(id: string, head: Hash | undefined): LiveScript | undefined {
    const idle = this.#scripts.get(id);
    if (!idle) return undefined;
    this.#scripts.delete(id);
    clearTimeout(idle.timer);
    if (idle.head === head) return idle.live;
    idle.live.dispose();
    return undefined;
  }

  keep(id: string, head: Hash, live: LiveScript, idleMs: number): void {
    this.drop(id);
    this.#scripts.set(id, { live, head, timer: setTimeout(() => this.drop(id), idleMs).unref() });
  }

  drop(id: string): void {
    this.take(id, undefined);
  }
}
