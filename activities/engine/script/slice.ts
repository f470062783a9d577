import type { ScriptRun } from "../../../core/session.ts";
import { plural } from "../../../core/text.ts";
import type { ScriptEnd } from "../../../sandbox/engine.ts";
import { textOfOutcome } from "../calls/describe.ts";
import type { Settled } from "../../../sandbox/journal.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { Step } from "../step/step.ts";
import { saveValues } from "../step/stored-values.ts";
import { misfitOf } from "../turn/output.ts";
import { dueWaits, gatherArrivals } from "./arrivals.ts";
import { type Arrival, callIdOf, SliceDraft } from "./draft.ts";
import { finishScript } from "./finish.ts";
import type { LiveScript } from "../live/live-script.ts";
import { objectionToEnd } from "./ledger-check.ts";
import { planIfDue } from "./planning.ts";
import { endLap } from "./laps.ts";
import { dropOldLogs, noteLogs } from "./logs.ts";
import { Mailbox } from "./mailbox.ts";
import { noteSettled } from "./progress.ts";
import { writeJournal } from "./write-journal.ts";
import { hasRoomToRelease, releaseCalls } from "./release.ts";
import { routeCalls, settleHere } from "./route.ts";
import { type Sharer, sharerFor } from "./sharer.ts";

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
  readonly #mailbox: Mailbox;
  readonly #sharer: Sharer;
  readonly #startedAt = Date.now();

  constructor(step: Step, toolbox: Toolbox, run: ScriptRun, live: LiveScript, signal: AbortSignal) {
    this.#draft = new SliceDraft(step, toolbox, run, live, signal);
    this.#mailbox = new Mailbox(this.#draft);
    this.#sharer = sharerFor(step);
  }

  async run(finished: string[]): Promise<void> {
    const draft = this.#draft;
    const { live } = draft;
    await dropOldLogs(draft.step, draft.run);
    if (!live.started) await this.#deliver([]);
    await this.#deliverEach(await gatherArrivals(draft, finished, this.#mailbox));
    while (live.end?.ok !== false && !this.#mustEnd()) {
      if (live.waiting.unrouted.size > 0) {
        const settled = await routeCalls(draft);
        if (settled.length > 0) for (const group of live.waiting.inDeliveries(settled)) await this.#deliver(group);
      } else if (live.waiting.recalled.size > 0) await this.#deliverRecalled();
      else {
        const due = await dueWaits(draft, this.#mailbox);
        if (due.length === 0) break;
        draft.hasRouted = true;
        await this.#deliverEach(due);
      }
    }
    await this.#conclude();
  }

  /** One at a time, so that `Promise.race` sees them in order, and a timer that the script then clears does not fire. */
  async #deliverEach(arrivals: Arrival[]): Promise<void> {
    for (const { id, take } of arrivals) {
      const settled = this.#draft.live.waiting.get(id) && (await take());
      if (settled) await this.#deliver([settled]);
    }
  }

  async #deliver(settled: Settled[]): Promise<void> {
    const { step, run, live, record, signal } = this.#draft;
    signal.throwIfAborted();
    for (const each of settled) await noteSettled(this.#draft, each);
    if (live.end?.ok === false) {
      for (const { id } of settled) live.waiting.remove(id);
      return void (record.late ??= []).push(...settled);
    }
    const reacting = live.react(settled);
    // It is awaited below, unless sharing throws.
    reacting.catch(() => {});
    // The script runs in another process, so the time that hashing its results takes now is free.
    for (const { outcome } of settled) if (outcome.ok) this.#sharer(outcome.value);
    const { clock, asked, logs } = await reacting;
    record.turns.push({ settled, clock, asked });
    this.#draft.bytes += noteLogs(step, run, logs);
  }

  #mustEnd(): boolean {
    const draft = this.#draft;
    const elapsed = Date.now() - this.#startedAt;
    if (!draft.hasRouted) return false;
    return draft.isFull || elapsed > SLICE_MS || (elapsed > HOLD_MS && hasRoomToRelease(draft));
  }

  /** Hands an amend the earliest of the recorded results that it waits for. */
  async #deliverRecalled(): Promise<void> {
    const draft = this.#draft;
    const settled = draft.live.waiting.takeRecalled();
    const call = draft.live.waiting.get(settled.id)!;
    draft.hasRouted = true;
    settleHere(draft, call, settled.outcome, { reused: true });
    draft.bytes += textOfOutcome(settled.outcome).length;
    await this.#deliver([settled]);
  }

  /** Undefined while the script has more to do. */
  async #ending(): Promise<ScriptEnd | undefined> {
    const { end, waiting } = this.#draft.live;
    if (!end) return waiting.size === 0 ? { ok: false, error: NEVER_SETTLES } : undefined;
    if (!end.ok) return end.error.name === "SubagentError" && this.#waitsForSubagents() ? undefined : end;
    if (waiting.hasCalls) return undefined;
    const { step, run } = this.#draft;
    const error =
      (await objectionToEnd(this.#draft)) ??
      (run.answers.length === 0 && !end.next ? await misfitOf(step, end.value) : undefined);
    return error ? { ok: false, error } : end;
  }

  /** One subagent's failure does not cut the others off: they finish, so that an amend has only that one to run. */
  #waitsForSubagents(): boolean {
    const { step, run, live } = this.#draft;
    const { changes } = step;
    changes.requests = changes.requests.filter(({ kind }) => kind === "subagent");
    for (const { id, lane } of live.waiting.requests.values()) {
      if (lane.kind === "subagent") continue;
      changes.takenRequests.push((lane.kind === "approval" && lane.request) || callIdOf(run, id));
      live.waiting.remove(id);
    }
    return live.waiting.requests.size > 0;
  }

  async #conclude(): Promise<void> {
    const draft = this.#draft;
    const { step, run, live, record } = draft;
    const { waiting } = live;
    const end = await this.#ending();
    const goesOn = !end && live.end?.ok !== false;
    if (goesOn) await releaseCalls(draft);
    if (goesOn) await planIfDue(draft);
    run.bytes += draft.bytes;
    saveValues(step);
    if (record.turns.length + record.lanes.length > 0 || record.late || record.rewritten)
      run.journal = writeJournal(step, record, run.journal, this.#sharer);
    const requests = [...waiting.requests.values()];
    const subagents = requests.flatMap(({ lane }) => (lane.kind === "subagent" && lane.childId ? [lane.childId] : []));
    run.subagents = subagents.slice(0, MAX_SUBAGENTS_AT_ONCE);

    if (end?.ok === false) return void (run.error = end.error);
    if (end?.next) return endLap(step, run, end.next.input);
    if (end) {
      if (waiting.timers.size > 0)
        run.notes.push(
          `The script returned with ${plural(waiting.timers.size, "timer")} pending, which will not fire.`,
        );
      return finishScript(step, run, end);
    }
    run.wakeAt = goesOn ? waiting.deadline : undefined;
    run.parked = requests.length > 0;
    run.ready = goesOn && (waiting.isReady || run.isPlanDue === true || (await this.#mailbox.due()).length > 0);
    run.awaitedEvents = this.#mailbox.awaitedNames();
  }
}
