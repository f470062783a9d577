import type { Json } from "../../../core/json.ts";
import type { Grant, PlanApproval } from "../../../core/plan.ts";
import type { Delivery, Machine, Reaction, Sandbox, ScriptEnd } from "../../../sandbox/engine.ts";
import {
  type JournalSlice,
  type JournalStart,
  type Exchange,
  replayExchange,
  type Settled,
  startMachine,
} from "../../../sandbox/journal.ts";
import { digestOf, Occurrences } from "./identity.ts";
import { Rewrites } from "./rewrites.ts";
import { Waiting } from "./waiting.ts";

/** A machine and what it waits for. It is only a cache of the journal, valid for exactly one head. */
export class LiveScript {
  readonly waiting = new Waiting();
  readonly occurrences = new Occurrences();
  /** By the identity of the call. */
  readonly grants = new Map<string, Grant & Omit<PlanApproval, "grants">>();
  readonly rewritten = new Rewrites();
  readonly #machine: Machine;
  /** Digests, by the key of the call. */
  readonly #lastResults = new Map<string, string>();
  /** Calls asked for so far. */
  calls = 0;
  /** How many of them were for a timer or an outside event. */
  waits = 0;
  /** How long its exchanges took, and so about what a replay would. */
  computedMs = 0;
  started = false;
  end: ScriptEnd | undefined;

  private constructor(machine: Machine) {
    this.#machine = machine;
  }

  /** Brings a new machine to the head of a journal, with no tool running. A first run is the replay of no slices. */
  static async replay(
    sandbox: Sandbox,
    records: AsyncGenerator<JournalStart | JournalSlice>,
    alone: boolean,
    signal: AbortSignal,
  ): Promise<LiveScript> {
    const since = performance.now();
    const start = (await records.next()).value as JournalStart;
    const live = new LiveScript(startMachine(sandbox, start, { alone }));
    try {
      for await (const slice of records as AsyncGenerator<JournalSlice>) {
        signal.throwIfAborted();
        for (const exchange of slice.turns)
          live.#track(exchange.settled, await replayExchange(live.#machine, exchange));
        for (const [id, lane] of slice.lanes) live.waiting.park(id, lane);
        for (const { id } of slice.late ?? []) live.waiting.remove(id);
        for (const approval of slice.plans ?? []) live.grant(approval);
        for (const [id, files] of slice.rewritten ?? []) live.rewritten.begin(id, files);
      }
      live.computedMs = performance.now() - since;
      return live;
    } catch (error) {
      live.dispose();
      throw error;
    }
  }

  async react(settled: Settled[], time?: Omit<Delivery, "settled">): Promise<Exchange & { logs: string[] }> {
    const since = performance.now();
    const reaction = await this.#machine.react({ settled, ...time });
    this.computedMs += performance.now() - since;
    this.#track(settled, reaction);
    return { settled, clock: reaction.clock, asked: reaction.asked, logs: reaction.logs };
  }

  /** A call that was struck out stays so, whatever a later plan says. */
  grant({ grants, ...approval }: PlanApproval): void {
    for (const grant of grants) {
      const earlier = this.grants.get(grant.call);
      if (!earlier || earlier.seal) this.grants.set(grant.call, { ...grant, ...approval });
    }
  }

  async measureMb(): Promise<number> {
    return (await this.#machine.measureMb?.()) ?? 0;
  }

  /** Whether a call that the script keeps making gave this value the last time too. */
  isUnchanged(id: number, value: Json): boolean {
    const call = this.waiting.get(id);
    if (!call || call.occurrence === 0) return false;
    const [last, now] = [this.#lastResults.get(call.key), digestOf(value)];
    this.#lastResults.set(call.key, now);
    return last === now;
  }

  dispose(): void {
    this.#machine.dispose();
  }

  #track(settled: Settled[], { asked, withdrawn, end }: Reaction): void {
    for (const each of settled) {
      this.waiting.remove(each.id);
      this.rewritten.settle(each);
    }
    for (const call of asked) this.waiting.unrouted.set(call.id, this.occurrences.next(call));
    for (const id of withdrawn) this.waiting.remove(id);
    this.calls += asked.length;
    for (const { name } of asked) if (name === "sleep" || name === "wait_for_event") this.waits++;
    this.started = true;
    this.end = end ?? this.end;
  }
}
