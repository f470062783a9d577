import type { ScriptRun } from "../../../core/session.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import type { JournalSlice, Lane, Settled } from "../../../sandbox/journal.ts";
import { type CallLabel, summaryOf } from "../calls/describe.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { Step } from "../step/step.ts";
import type { LiveScript } from "../live/live-script.ts";

const SLICE_BYTES = 8 * 1024 * 1024;

/** An outcome that has come from outside, at the time `at`. */
export interface Arrival {
  id: number;
  at: number;
  /** Emits its result's event, if that has not been done. Undefined if it is not to be delivered now after all. */
  take(): Settled | Promise<Settled | undefined>;
}

/** What the parts of a slice share while it runs. */
export class SliceDraft {
  readonly step: Step;
  readonly toolbox: Toolbox;
  readonly run: ScriptRun;
  readonly live: LiveScript;
  readonly signal: AbortSignal;
  readonly record: JournalSlice = { turns: [], lanes: [] };
  /** The size of the results taken in so far. */
  bytes = 0;
  /** A slice routes at least once, however slow its start, so that every slice makes progress. */
  hasRouted = false;
  #lastLabel: [ordinal: number, label: CallLabel] | undefined;

  constructor(step: Step, toolbox: Toolbox, run: ScriptRun, live: LiveScript, signal: AbortSignal) {
    this.step = step;
    this.toolbox = toolbox;
    this.run = run;
    this.live = live;
    this.signal = signal;
  }

  get isFull(): boolean {
    return this.bytes >= SLICE_BYTES;
  }

  label({ id, name, args }: AskedCall): CallLabel {
    const { run, toolbox } = this;
    // A loop of reads asks for each label twice in a row.
    if (this.#lastLabel?.[0] === id) return this.#lastLabel[1];
    const summary = summaryOf(name, toolbox.tools.get(name)?.tool, args);
    this.#lastLabel = [id, { id: callIdOf(run, id), parent: run.direct ? undefined : run.id, name, summary }];
    return this.#lastLabel[1];
  }

  park(call: AskedCall, lane: Lane): void {
    this.live.waiting.park(call.id, lane);
    this.record.lanes.push([call.id, lane]);
  }
}

export function callIdOf(run: ScriptRun, ordinal: number): string {
  return `${run.id}.${ordinal}`;
}

export function ordinalOf(run: ScriptRun, callId: string): number {
  return callId.startsWith(`${run.id}.`) ? Number(callId.slice(run.id.length + 1)) : NaN;
}
