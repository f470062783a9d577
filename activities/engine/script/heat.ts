import type { CallChange, CallEntry } from "../../../core/host/store/calls.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Attempt, type CallReport, reportOn } from "../calls/call-tool.ts";
import { textOfOutcome } from "../calls/describe.ts";
import { HoldBack } from "../calls/hold-back.ts";
import { SLOW_CALL_MS } from "../calls/pace.ts";
import type { Services } from "../step/services.ts";

/** An outcome that is not recorded is lost in a crash, so it waits no longer than this for a step to commit with. */
const UNRECORDED_MS = 25;

export type EndedCall = CallEntry & { finished: NonNullable<CallEntry["finished"]> };

interface Unrecorded {
  change: CallChange;
  tell(isWritten: boolean): void;
}

/** The calls that a sprint runs side by side, between two of its slices. Their claims have committed. */
export class Heat {
  /** Those that succeeded in time. */
  readonly ended = new Map<string, EndedCall>();
  readonly #services: Services;
  readonly #sessionId: string;
  readonly #running = new Map<string, HoldBack>();
  readonly #work = new Map<string, Promise<void>>();
  readonly #unrecorded: Unrecorded[] = [];
  #recorded: Promise<boolean> = Promise.resolve(true);
  #recordTimer: NodeJS.Timeout | undefined;
  /** Set while it takes outcomes. */
  #close: (() => void) | undefined;

  constructor(services: Services, sessionId: string) {
    this.#services = services;
    this.#sessionId = sessionId;
  }

  /** Returns once all have ended or the rest count as slow. Those go on, and record their outcomes themselves. */
  async run(attempts: Attempt[]): Promise<void> {
    if (attempts.length === 0) return;
    await new Promise<void>((resolve): void => {
      const timer = setTimeout(() => this.#close?.(), SLOW_CALL_MS);
      this.#close = (): void => {
        this.#close = undefined;
        clearTimeout(timer);
        resolve();
      };
      for (const attempt of attempts) this.#start(attempt);
    });
    await Promise.all([...this.#running.values()].map((holdBack) => holdBack.lease()));
  }

  /** Commits the outcomes that still wait, through `write`. False if one of `ended` may not be its call's outcome. */
  record(write: (changes: CallChange[]) => Promise<boolean>): Promise<boolean> {
    clearTimeout(this.#recordTimer);
    const unrecorded = this.#unrecorded.splice(0);
    const written = this.#recorded.then((isWhole) => isWhole && write(unrecorded.map(({ change }) => change)));
    this.#recorded = written.catch(() => false);
    void this.#recorded.then((isWritten) => unrecorded.forEach(({ tell }) => tell(isWritten)));
    return written;
  }

  /** Returns once each of `ended` is in the store. */
  async finish(): Promise<void> {
    await this.#recordAlone();
    await Promise.all([...this.ended.keys()].map((id) => this.#work.get(id)));
  }

  /** If this fails, each call tries by itself. */
  async #recordAlone(): Promise<void> {
    const { calls } = this.#services.store;
    await this.record(async (changes) => changes.length === 0 || calls.apply(this.#sessionId, ...changes)).catch(
      () => {},
    );
  }

  #start({ entry, run }: Attempt): void {
    const { id } = entry;
    const { runningWork, store } = this.#services;
    const holdBack = new HoldBack(this.#services, id);
    this.#running.set(id, holdBack);
    const work = async (signal: AbortSignal): Promise<CallReport> =>
      reportOn(entry, await holdBack.around(run(signal, (...offer) => this.#take(...offer))));
    const done = runningWork
      .start(id, work, () => store.calls.isOpen(id))
      .then(async (): Promise<void> => {
        // It has recorded its outcome itself, though perhaps not as the first.
        const stored = this.#running.has(id) && this.#close ? await store.calls.get(id) : undefined;
        if (stored?.finished?.outcome.ok && this.#close) this.ended.set(id, stored as EndedCall);
      })
      // The call's own activity goes on from what the store says.
      .catch(() => {})
      .finally(() => this.#leave(id));
    this.#work.set(id, done);
  }

  async #take(entry: CallEntry, outcome: Outcome, change: CallChange): Promise<boolean> {
    if (!this.#close) return false;
    // The script must see what a replay will, and not a value that its tool may still change.
    const finished = { outcome: JSON.parse(JSON.stringify(outcome)) as Outcome, at: Date.now() };
    this.ended.set(entry.id, { ...entry, finished: { ...finished, bytes: textOfOutcome(outcome).length } });
    this.#leave(entry.id);
    return new Promise((tell): void => {
      if (this.#unrecorded.push({ change, tell }) === 1)
        this.#recordTimer = setTimeout(() => void this.#recordAlone(), UNRECORDED_MS);
    });
  }

  #leave(id: string): void {
    if (this.#running.delete(id) && this.#running.size === 0) this.#close?.();
  }
}
