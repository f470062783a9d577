import { groupBy } from "../../../core/group-by.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { AskedCall, ClockReadings, ScriptEnd } from "../../../sandbox/engine.ts";
import type { JournalSlice, JournalStart } from "../../../sandbox/journal.ts";
import { conductOf } from "../calls/gate.ts";
import { type Conduct, isRead } from "../conduct.ts";
import { targetOf } from "../ledger/recall.ts";
import { readScript, type RecordedCall } from "../ledger/recorded.ts";
import { type Call, identityOf } from "../live/identity.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";

/** A backtest in a user's CI knows the built-in tools alone. Of the others, the journal says what they declared. */
export type KnownTools = Pick<Toolbox, "tools" | "context">;
export type MadeCall = Call & { conduct: Conduct };
export type Answered = RecordedCall & { outcome: Outcome };

/** For a backtest, a question, a build and a stored value count too: someone would notice if they changed. */
export function isEffect({ name, conduct }: MadeCall): boolean {
  return !isRead(conduct) && name !== "sleep";
}

/** A finished script's calls, as a backtest looks them up. */
export class RunRecord {
  /** By identity, in the order of asking. */
  readonly answered = new Map<string, Answered>();
  readonly unanswered = new Set<string>();
  /** Those that ran. */
  readonly effects: Answered[];
  readonly end: ScriptEnd | undefined;
  readonly #toolbox: KnownTools;
  /** By name, for the tools that the toolbox lacks. */
  readonly #conducts = new Map<string, Conduct>();
  readonly #byTarget: Map<string, Answered[]>;
  /** By the order in which results came: the exchange that brought each. */
  readonly #exchanges: number[] = [];
  readonly #clocks: ClockReadings[] = [];

  static async read(toolbox: KnownTools, journal: [JournalStart, ...JournalSlice[]]): Promise<RunRecord> {
    async function* readChain<Value>(): AsyncGenerator<Value> {
      yield* journal as unknown[] as Value[];
    }
    const calls = await readScript({ readChain }, toolbox, { script: "", journal: "" }, () => true);
    return new RunRecord(toolbox, calls, journal.slice(1) as JournalSlice[]);
  }

  private constructor(toolbox: KnownTools, calls: RecordedCall[], slices: JournalSlice[]) {
    this.#toolbox = toolbox;
    this.end = slices.at(-1)?.end;
    for (const { turns, late = [] } of slices) {
      for (const { settled, clock } of [...turns, ...late.map((one) => ({ settled: [one], clock: [] }))]) {
        const exchange = this.#clocks.push(clock) - 1;
        settled.forEach(() => this.#exchanges.push(exchange));
      }
    }
    // Only a call that ran has a lane, which says what its tool declared. One that an amend reused may be anything.
    const released = new Set(slices.flatMap(({ lanes }) => lanes.map(([id]) => id)));
    for (const { id, name, conduct, state, reused } of calls)
      if (released.has(id) ? state !== "refused" : state === "done" && !reused && !this.#conducts.has(name))
        this.#conducts.set(name, conduct);
    for (const call of calls) {
      const { outcome, reused } = call;
      const conduct = reused ? (this.conductOf(call) ?? { kind: "harmful" }) : call.conduct;
      if (outcome) this.answered.set(identityOf(call), { ...call, outcome, conduct });
      else this.unanswered.add(identityOf(call));
    }
    this.effects = [...this.answered.values()].filter((call) => isEffect(call) && call.state !== "refused");
    this.#byTarget = groupBy(this.effects, targetOf);
  }

  /** Undefined if neither the toolbox nor the run knows the tool. */
  conductOf(call: AskedCall): Conduct | undefined {
    return conductOf(this.#toolbox, call) ?? this.#conducts.get(call.name);
  }

  effectsOn(target: string): Answered[] {
    return this.#byTarget.get(target) ?? [];
  }

  exchangeAt(order = 0): number {
    return this.#exchanges[order] ?? 0;
  }

  clockOf(exchange: number): ClockReadings {
    return this.#clocks[exchange] ?? [];
  }
}
