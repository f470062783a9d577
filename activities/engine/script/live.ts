import type { Hash } from "../../../core/json.ts";
import { Recent } from "../../../core/recent.ts";
import type { Machine, Reaction, ScriptEnd } from "../../../sandbox/engine.ts";
import {
  type JournalSlice,
  type JournalStart,
  type JournalTurn,
  replayTurn,
  type Settled,
  startMachine,
} from "../../../sandbox/journal.ts";
import type { Step } from "../turn/step.ts";
import { Waiting } from "./waiting.ts";

const MAX_IDLE_SCRIPTS = 256;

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
  static async replay(step: Step, head: Hash, alone: boolean, signal: AbortSignal): Promise<LiveScript> {
    const records = step.walk<JournalStart | JournalSlice>(head);
    const start = (await records.next()).value as JournalStart;
    const live = new LiveScript(startMachine(step.services.sandbox, start, { alone }));
    try {
      for await (const slice of records as AsyncGenerator<JournalSlice>) {
        signal.throwIfAborted();
        for (const turn of slice.turns) live.#track(turn.settled, await replayTurn(live.#machine, turn));
        for (const [id, lane] of slice.lanes) live.waiting.park(id, lane);
      }
      return live;
    } catch (error) {
      live.dispose();
      throw error;
    }
  }

  async turn(settled: Settled[]): Promise<JournalTurn & { logs: string[] }> {
    const reaction = await this.#machine.turn({ settled });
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
