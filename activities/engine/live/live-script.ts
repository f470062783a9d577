import type { Machine, Reaction, Sandbox, ScriptEnd } from "../../../sandbox/engine.ts";
import {
  type JournalSlice,
  type JournalStart,
  type Exchange,
  replayExchange,
  type Settled,
  startMachine,
} from "../../../sandbox/journal.ts";
import { Waiting } from "./waiting.ts";

/** A machine and what it waits for. It is only a cache of the journal, valid for exactly one head. */
export class LiveScript {
  readonly waiting = new Waiting();
  readonly #machine: Machine;
  /** Calls asked for so far. */
  calls = 0;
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
    const start = (await records.next()).value as JournalStart;
    const live = new LiveScript(startMachine(sandbox, start, { alone }));
    try {
      for await (const slice of records as AsyncGenerator<JournalSlice>) {
        signal.throwIfAborted();
        for (const exchange of slice.turns)
          live.#track(exchange.settled, await replayExchange(live.#machine, exchange));
        for (const [id, lane] of slice.lanes) live.waiting.park(id, lane);
      }
      return live;
    } catch (error) {
      live.dispose();
      throw error;
    }
  }

  async react(settled: Settled[]): Promise<Exchange & { logs: string[] }> {
    const reaction = await this.#machine.react({ settled });
    this.#track(settled, reaction);
    return { settled, clock: reaction.clock, asked: reaction.asked, logs: reaction.logs };
  }

  dispose(): void {
    this.#machine.dispose();
  }

  #track(settled: Settled[], { asked, withdrawn, end }: Reaction): void {
    for (const { id } of settled) this.waiting.remove(id);
    for (const call of asked) this.waiting.unrouted.set(call.id, call);
    for (const id of withdrawn) this.waiting.remove(id);
    this.calls += asked.length;
    this.started = true;
    this.end = end ?? this.end;
  }
}
