import type { Settled } from "../../../sandbox/journal.ts";
import type { Call } from "../live/identity.ts";
import type { LiveScript } from "../live/live-script.ts";

/** A throwaway copy of a script, whose timers do not wait. A subclass says where its results come from. */
export abstract class ScriptCopy {
  readonly live: LiveScript;
  /** Outcomes that the real script would have to wait for. */
  protected readonly later: Settled[] = [];
  /** By the id of its call: the `aheadMs` at which each timer is due. */
  protected readonly timers = new Map<number, number>();
  protected aheadMs = 0;

  protected constructor(live: LiveScript) {
    this.live = live;
  }

  /** Returns the outcomes that the real script would get at once. */
  protected abstract route(calls: Call[]): Promise<Settled[]>;

  /** Whether it waits for a result that would come before any timer. */
  protected abstract get isHeld(): boolean;

  /** Goes one step further. False if the script has ended, or is held. */
  async advance(): Promise<boolean> {
    const { waiting, end } = this.live;
    if (end?.ok === false) return false;
    if (waiting.unrouted.size > 0) {
      const settled = await this.route([...waiting.unrouted.values()]);
      if (settled.length > 0) await this.deliver(settled);
    } else if (waiting.recalled.size > 0) await this.deliver(this.takeRecalled());
    else if (this.later.length > 0) await this.deliver(this.later.splice(0));
    else return !this.isHeld && !end && this.#fireTimer();
    return true;
  }

  protected takeRecalled(): Settled[] {
    return [this.live.waiting.takeRecalled()];
  }

  protected async deliver(settled: Settled[]): Promise<void> {
    for (const group of this.live.waiting.inDeliveries(settled))
      if (this.live.end?.ok !== false) await this.react(group);
  }

  protected react(settled: Settled[]): Promise<unknown> {
    return this.live.react(settled, { aheadMs: this.aheadMs });
  }

  async #fireTimer(): Promise<boolean> {
    let next: [id: number, dueMs: number] | undefined;
    for (const timer of this.timers) {
      if (!this.live.waiting.get(timer[0])) this.timers.delete(timer[0]);
      else if (!next || timer[1] < next[1]) next = timer;
    }
    if (!next) return false;
    this.aheadMs = Math.max(this.aheadMs, next[1]);
    await this.deliver([{ id: next[0], outcome: { ok: true, value: null } }]);
    return true;
  }
}
