// The ledger is a view of journals. This file folds them into one list of entries for each call key.
import { dirname } from "node:path";
import { groupBy } from "../../../core/group-by.ts";
import type { LedgerPage, Resolution, ScriptPage } from "../../../core/ledger.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Conduct, harmsTwice, isLasting, isRead } from "../conduct.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { isScriptPage, openedAt } from "./pages.ts";
import { lastTimeouts, readsBeforeEffects, readScript, type RecordedCall, tookEvent } from "./recorded.ts";

export interface Entry extends RecordedCall {
  outcome: Outcome;
  job: string;
  turn: number;
  /** Its place in time among all entries. */
  position: number;
  /** An unfinished script made it, and no script with a first line has asked for it and completed since. */
  open: boolean;
  /** For a read: it gives its recorded result, provided that its source is still as `source` says. */
  replays?: boolean;
  source?: string;
}

/** Whether a call works on one of `rewritten`, or on something inside one. */
export function touches({ files = [] }: Conduct, rewritten: Pick<ReadonlySet<string>, "has" | "size">): boolean {
  const isRewritten = (path: string): boolean =>
    rewritten.has(path) || (dirname(path) !== path && isRewritten(dirname(path)));
  return rewritten.size > 0 && files.some(isRewritten);
}

export function hasActed({ conduct, state, fresh }: RecordedCall): boolean {
  return isLasting(conduct) && !fresh && (state === "done" || state === "uncertain");
}

export const isAmend = ({ directive }: Pick<ScriptPage, "directive">): boolean =>
  directive === "amend" || directive === "force";

/** Whether an amend of `job` could want a read's recorded value. */
function mayReplay(page: ScriptPage, job: string | undefined): (read: RecordedCall) => boolean {
  return ({ conduct, key }) => page.job === job && (conduct.kind !== "local-read" || page.sources?.[key] !== undefined);
}

/** Makes entries of one script's calls. Each method takes the calls with one key, and the `earlier` entries for that key. */
class Fold {
  readonly #page: ScriptPage;
  readonly #firstPosition: number;
  readonly #made: Pick<Entry, "job" | "turn" | "open">;
  readonly #replaying: Set<RecordedCall>;
  readonly #timeouts: Set<RecordedCall>;

  constructor(page: ScriptPage, script: RecordedCall[], firstPosition: number) {
    this.#page = page;
    this.#firstPosition = firstPosition;
    this.#made = { job: page.job, turn: page.turn, open: !page.completed };
    this.#replaying = new Set(readsBeforeEffects(script));
    this.#timeouts = new Set(lastTimeouts(script));
  }

  /** False for a call that is to be made again. */
  stands(call: RecordedCall): boolean {
    return call.state !== "failed" && call.state !== "unmade" && !this.#timeouts.has(call);
  }

  reads(calls: RecordedCall[], earlier: Entry[]): Entry[] {
    return calls.map((call, index) => {
      const old = call.reused || call.state === "unmade" ? earlier[index] : undefined;
      return { ...(old ?? this.#entryOf(call)), source: this.#page.sources?.[call.key] ?? old?.source };
    });
  }

  standing(calls: RecordedCall[]): Entry[] {
    return calls.filter((call) => this.stands(call)).map((call) => this.#entryOf(call));
  }

  effects(calls: RecordedCall[], earlier: Entry[]): Entry[] {
    return this.standing(calls).map((entry, index) => {
      const old = earlier[index];
      // To refuse a repeat does not undo the first call.
      if (old && entry.state === "refused") return old;
      // A script with no first line closes nothing, even if it made the same call.
      return old?.open && !this.#page.directive ? { ...entry, open: true, job: old.job, turn: old.turn } : entry;
    });
  }

  amendedEffects(calls: RecordedCall[], earlier: Entry[]): Entry[] {
    return calls.flatMap((call, index) => {
      const old = earlier[index];
      const isNew = !call.reused && this.stands(call) && call.outcome && !(old && call.state === "refused");
      if (isNew) return [this.#entryOf(call)];
      if (old) return [{ ...old, ...this.#made }];
      // It came from a script that had completed, whose page was not read.
      return call.reused && call.state === "done" ? [this.#entryOf(call)] : [];
    });
  }

  #entryOf(call: RecordedCall): Entry {
    const { outcome = { ok: true, value: null }, order } = call;
    return {
      ...call,
      ...this.#made,
      outcome,
      position: this.#firstPosition + order,
      replays: this.#replaying.has(call),
    };
  }
}

export class Ledger {
  /** By key, and then by occurrence. Calls that failed have no entry, since they are made again. */
  readonly entries = new Map<string, Entry[]>();
  /** By key: the sessions of subagents that failed or were cut off. */
  readonly failedSubagents = new Map<string, string[]>();
  /** Keys of the effects that failed, and of the builds and tests. */
  readonly toRunAgain = new Set<string>();
  /**
   * What unfinished scripts have used up, besides their entries: the events that they took, and the effects of an earlier
   * lap. It stops a script that would start over, and an amend does not have to ask for it.
   */
  spent: Entry[] = [];
  #position = 0;

  /** The open entries. With `job`, also all that an amend of that job can reuse. */
  static async read(step: StepDraft, toolbox: Toolbox, pages: LedgerPage[], job?: string): Promise<Ledger> {
    const ledger = new Ledger();
    const found = pages.findIndex((page) => isScriptPage(page) && page.job === job);
    const jobStart = found < 0 ? pages.length : found;
    for (let index = Math.min(openedAt(pages), jobStart); index < pages.length; index++) {
      const page = pages[index]!;
      if (index === jobStart) ledger.#keep((entry) => entry.open);
      if (!isScriptPage(page)) ledger.#resolve(page);
      // Before the job, only the scripts that opened or closed an entry matter.
      else if (index >= jobStart || (page.completed ? page.directive : !page.idle)) {
        const script = await readScript(step, toolbox, page, mayReplay(page, job));
        const firstActed = page.completed ? undefined : page.lap?.firstActed;
        const lap = firstActed ? await readScript(step, toolbox, { ...firstActed, rewound: page.rewound }) : [];
        ledger.#spend(page, script, lap);
        ledger.#add(page, script, page.job === job);
      }
    }
    if (found < 0) ledger.#keep((entry) => entry.open);
    return ledger;
  }

  /** Oldest first. */
  list(wanted: (entry: Entry) => boolean): Entry[] {
    return [...this.entries.values()]
      .flatMap((entries) => entries.filter(wanted))
      .sort((a, b) => a.position - b.position);
  }

  get isOpen(): boolean {
    return this.list((entry) => entry.open && hasActed(entry)).length + this.spent.length > 0;
  }

  #keep(wanted: (entry: Entry, occurrence: number) => boolean): void {
    for (const [key, entries] of this.entries) this.entries.set(key, entries.filter(wanted));
  }

  #resolve({ resolved, value }: Resolution): void {
    for (const entries of this.entries.values()) {
      const index = entries.findIndex((entry) => entry.callId === resolved);
      const entry = entries[index];
      if (!entry) continue;
      if (value !== undefined) entries[index] = { ...entry, state: "done", outcome: { ok: true, value } };
      else this.toRunAgain.add(entries.splice(index, 1)[0]!.key);
    }
  }

  #spend(page: ScriptPage, script: RecordedCall[], earlierLap: RecordedCall[]): void {
    const { job, turn, completed, directive } = page;
    const keys = new Set(script.map(({ key }) => key));
    if (completed && directive) this.spent = this.spent.filter((entry) => entry.job !== job && !keys.has(entry.key));
    const effects = earlierLap.filter((call) => hasActed(call) && harmsTwice(call.conduct));
    for (const call of completed ? [] : [...effects, ...script.filter(tookEvent)])
      this.spent.push({ ...call, outcome: call.outcome!, job, turn, open: true, position: this.#position });
  }

  #add(page: ScriptPage, script: RecordedCall[], isOfJob: boolean): void {
    const fold = new Fold(page, script, this.#position);
    const byKey = groupBy(script, ({ key }) => key);
    if (isAmend(page)) this.#dropRewritten(script, byKey);
    for (const [key, calls] of byKey) {
      const earlier = this.entries.get(key) ?? [];
      const { conduct } = earlier[0] ?? calls[0]!;
      const runsAgain = conduct.kind === "rerun" || (conduct.kind === "wait" && !isOfJob);
      const hasFailed = !isRead(conduct) && calls.some((call) => call.outcome && !fold.stands(call));
      if (runsAgain || hasFailed) this.toRunAgain.add(key);
      // Only an amend of the same job can use these.
      if (!isOfJob && (runsAgain || isRead(conduct))) continue;

      let entries: Entry[];
      if (isRead(conduct)) entries = fold.reads(calls, earlier);
      else if (runsAgain) entries = fold.standing(calls);
      else entries = isAmend(page) ? fold.amendedEffects(calls, earlier) : fold.effects(calls, earlier);
      this.entries.set(key, [...entries, ...earlier.slice(isAmend(page) ? calls.length : entries.length)]);
      this.#noteSubagents(key, calls);
    }
    this.#position += script.length;
  }

  /** What was done to a file before an amend wrote it anew is gone, unless that amend reused it. */
  #dropRewritten(amend: RecordedCall[], byKey: Map<string, RecordedCall[]>): void {
    const rewrites = amend.filter((call) => !call.reused && call.state === "done" && call.conduct.alters === "whole");
    const rewritten = new Set(rewrites.flatMap(({ conduct }) => conduct.files ?? []));
    if (rewritten.size === 0) return;
    this.#keep(
      ({ conduct, key }, index) => isRead(conduct) || !touches(conduct, rewritten) || !!byKey.get(key)?.[index]?.reused,
    );
  }

  #noteSubagents(key: string, calls: RecordedCall[]): void {
    const started = calls.filter((call) => call.childId);
    if (started.length === 0) return;
    const failed = started.flatMap(({ state, childId }) => (state === "failed" ? [childId!] : []));
    const left = [...failed, ...(this.failedSubagents.get(key) ?? []).slice(started.length)];
    if (left.length > 0) this.failedSubagents.set(key, left);
    else this.failedSubagents.delete(key);
  }
}
