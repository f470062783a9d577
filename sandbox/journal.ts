import type { PlanApproval, Seal } from "../core/plan.ts";
import type { Effect, Outcome, Recovery } from "../core/tools.ts";
import type { AskedCall, ClockReadings, Delivery, Machine, Program, Reaction, Sandbox, ScriptEnd } from "./engine.ts";
import { describeCall } from "../core/format.ts";
import { isCarrier } from "./cpython/protocol.ts";

// A journal is a chain of records: one `JournalStart`, then one `JournalSlice` for each step. These are stored formats.
// Their large values are kept apart (core/host/store/shared.ts), so read them with `readChain`.

/** A script, calls that the model made directly, or a script that failed its check and so has no slices to run. */
export type JournalStart =
  { program: Program } | { calls: AskedCall[] } | { refused: Pick<Program, "language" | "source" | "input"> };

/** `by` is set when no tool gave the outcome: an amend reused it, or a person refused the call. */
export type Settled = Delivery["settled"][number] & { by?: "ledger" | "person" };

/** What a script was given in one exchange, and what it asked for in return. */
export interface Exchange {
  settled: Settled[];
  clock: ClockReadings;
  asked: AskedCall[];
}

/** Where a call waits when it is not settled within the slice that asked for it. */
export type Lane =
  | { kind: "activity"; recovery: Recovery; effects: Effect[]; priorFaults: number; seal?: Seal }
  | { kind: "timer"; since: number; until: number }
  | { kind: "approval"; since: number; expiresAt?: number; request?: string; seal?: Seal }
  | { kind: "event"; since: number; name: string; expiresAt?: number }
  | { kind: "question" | "subagent"; since: number; childId?: string };

export interface JournalSlice {
  /** The exchanges. The name is part of the stored format, and does not mean the turns of a conversation. */
  turns: Exchange[];
  lanes: [id: number, lane: Lane][];
  /** Outcomes that came after the script had failed or been cancelled, so it never saw them. */
  late?: Settled[];
  /** The plans that were approved. Their grants end with the journal. */
  plans?: PlanApproval[];
  /** An amend's calls that set out to give files a whole new content. */
  rewritten?: [id: number, files: string[]][];
  /** In a journal's last record. */
  end?: ScriptEnd;
}

/** A replay asked for something other than what its journal holds. */
export class Diverged extends Error {
  override name = "ReplayDiverged";
}

/** Gives a machine what it was given the first time, and insists on the same calls in return. */
export async function replayExchange(machine: Machine, { settled, clock, asked }: Exchange): Promise<Reaction> {
  const reaction = await machine.react({ settled, clock });
  for (let index = 0; index < Math.max(asked.length, reaction.asked.length); index++) {
    const [recorded, repeated] = [asked[index], reaction.asked[index]];
    if (recorded?.name === repeated?.name && JSON.stringify(recorded?.args) === JSON.stringify(repeated?.args))
      continue;
    const failure = reaction.end?.ok === false ? ` It failed with: ${reaction.end.error.message}` : "";
    throw new Diverged(
      `On replay the script made ${describeCall(repeated)} where its journal holds ${describeCall(recorded)}.${failure}`,
    );
  }
  return reaction;
}

export function startMachine(sandbox: Sandbox, start: JournalStart, options?: { alone?: boolean }): Machine {
  return "program" in start ? sandbox.start(start.program, options) : callEach("calls" in start ? start.calls : []);
}

/** Direct calls as a script that asks for them all and returns their outcomes, so that every call takes one path. */
function callEach(calls: AskedCall[]): Machine {
  const outcomes = new Map<number, Outcome>();
  return {
    async react({ settled }: Delivery): Promise<Reaction> {
      for (const { id, outcome } of settled) outcomes.set(id, outcome);
      const reaction: Reaction = { asked: settled.length === 0 ? calls : [], withdrawn: [], logs: [], clock: [] };
      return outcomes.size < calls.length ? reaction : { ...reaction, end: { ok: true, value: null } };
    },
    dispose(): void {},
  };
}

export interface JournalCall extends AskedCall {
  outcome?: Outcome;
}

/** Each call of a journal with its outcome, as the outcomes came; then those that have none. No machine runs. */
export async function* callsOf(records: AsyncIterable<JournalStart | JournalSlice>): AsyncGenerator<JournalCall> {
  const open = new Map<number, AskedCall>();
  function* settle(settled: Settled[]): Generator<JournalCall> {
    for (const { id, outcome } of settled) {
      const call = open.get(id);
      if (call) yield { ...call, outcome };
      open.delete(id);
    }
  }
  for await (const record of records) {
    if (!("turns" in record)) continue;
    for (const exchange of record.turns) {
      yield* settle(exchange.settled);
      for (const call of exchange.asked) if (!isCarrier(call)) open.set(call.id, call);
    }
    yield* settle(record.late ?? []);
  }
  yield* open.values();
}
