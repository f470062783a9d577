import type { ScriptRun } from "../../../core/session.ts";
import { plural } from "../../../core/text.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { Step } from "../step/step.ts";
import { saveValues } from "../step/stored-values.ts";
import { type Arrival, dueTimers, gatherArrivals } from "./arrivals.ts";
import { SliceDraft } from "./draft.ts";
import { finishScript } from "./finish.ts";
import type { LiveScript } from "../live/live-script.ts";
import { noteLogs, noteSettled } from "./progress.ts";
import { hasRoomToRelease, releaseCalls } from "./release.ts";
import { routeCalls } from "./route.ts";

const SLICE_MS = 1000;
/** How long reads may go on while other calls wait for the slice to commit. */
const HOLD_MS = 50;
const MAX_SUBAGENTS_AT_ONCE = 16;

const NEVER_SETTLES = {
  name: "Deadlock",
  message: "The script waits for a promise that can never settle: no call or timer is pending.",
};

/** One step of a script: hands it what has arrived, and runs it until it ends or can only wait. */
export class Slice {
  readonly #draft: SliceDraft;
  readonly #startedAt = Date.now();

  constructor(step: Step, toolbox: Toolbox, run: ScriptRun, live: LiveScript, signal: AbortSignal) {
    this.#draft = new SliceDraft(step, toolbox, run, live, signal);
  }

  async run(finished: string[]): Promise<void> {
    const draft = this.#draft;
    const { live } = draft;
    if (!live.started) await this.#deliver([]);
    await this.#deliverEach(await gatherArrivals(draft, finished));
    while (live.end?.ok !== false && !this.#mustEnd()) {
      if (live.waiting.unrouted.size > 0) {
        const settled = await routeCalls(draft);
        if (settled.length > 0) await this.#deliver(settled);
      } else {
        const due = dueTimers(draft);
        if (due.length === 0) break;
        await this.#deliverEach(due);
      }
    }
    await this.#conclude();
  }

  /** One at a time, so that `Promise.race` sees them in order, and a timer that the script then clears does not fire. */
  async #deliverEach(arrivals: Arrival[]): Promise<void> {
    for (const { id, take } of arrivals) if (this.#draft.live.waiting.get(id)) await this.#deliver([take()]);
  }

  async #deliver(settled: Settled[]): Promise<void> {
    const { step, run, live, record, signal } = this.#draft;
    signal.throwIfAborted();
    for (const { id, outcome } of settled) await noteSettled(this.#draft, id, outcome);
    if (live.end?.ok === false) return void (record.late = [...(record.late ?? []), ...settled]);
    const { logs, ...exchange } = await live.react(settled);
    record.turns.push(exchange);
    noteLogs(step, run, logs);
  }

  #mustEnd(): boolean {
    const draft = this.#draft;
    const elapsed = Date.now() - this.#startedAt;
    if (!draft.hasRouted) return false;
    return draft.isFull || elapsed > SLICE_MS || (elapsed > HOLD_MS && hasRoomToRelease(draft));
  }

  async #conclude(): Promise<void> {
    const { step, run, live, record } = this.#draft;
    const { waiting } = live;
    run.bytes += this.#draft.bytes;
    saveValues(step);
    if (record.turns.length + record.lanes.length > 0 || record.late) run.journal = step.put(record, run.journal);
    const end = live.end ?? (waiting.size === 0 ? { ok: false, error: NEVER_SETTLES } : undefined);
    const requests = [...waiting.requests.values()];
    const subagents = requests.flatMap(({ lane }) => (lane.kind === "subagent" && lane.childId ? [lane.childId] : []));
    run.subagents = subagents.slice(0, MAX_SUBAGENTS_AT_ONCE);

    if (end?.ok === false) return void (run.error = end.error);
    if (end && !waiting.hasCalls) {
      if (waiting.timers.size > 0)
        run.notes.push(
          `The script returned with ${plural(waiting.timers.size, "timer")} pending, which will not fire.`,
        );
      return finishScript(step, run, end);
    }
    await releaseCalls(this.#draft);
    run.wakeAt = waiting.deadline;
    run.parked = requests.length > 0;
    run.ready = waiting.unrouted.size > 0;
  }
}
