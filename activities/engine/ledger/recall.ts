// What the ledger means for one script: which of its calls are reused, and which would repeat work.
import { existsSync } from "node:fs";
import type { Directive } from "../../../core/ledger.ts";
import { type Conduct, harmsTwice, isRead } from "../conduct.ts";
import type { Call } from "../live/identity.ts";
import type { LiveScript } from "../live/live-script.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { type Entry, hasActed, isAmend, Ledger, touches } from "./ledger.ts";
import { isScriptPage, pagesOf, recentFrom } from "./pages.ts";
import { type Peek, sourceOf } from "./sources.ts";

interface RecallScope {
  directive: Directive | undefined;
  /** The job that the script amends, if it does. */
  job: string | undefined;
  /** The earliest turn whose entries are recent. */
  recentFrom: number;
  /** The script filters its work by `previous_results`, so it knows of the open entries. */
  isInformed: boolean;
}

/** What a call acts on, as far as a call with other arguments could be the same work. */
export function targetOf({ name, conduct }: { name: string; conduct: Conduct }): string {
  return `${name} ${conduct.host ?? conduct.files?.join() ?? ""}`;
}

export class Recall {
  readonly ledger: Ledger;
  readonly scope: RecallScope;
  /** Open entries that do harm twice. */
  readonly #harmful: Entry[];
  readonly #openByKey = new Map<string, Entry>();
  /** Those of this turn and the last. Later, another call to the same tool is most likely other work. */
  readonly #recentByTarget = new Map<string, Entry>();
  /** By key, and the recent ones also by target. */
  readonly #spent = new Map<string, Entry>();
  readonly #uncertain = new Map<string, Entry>();
  /** The effects of the job, which an amend has to ask for again. */
  readonly #ofJob: Entry[];
  /** Files that the job had added to, and that someone has removed since. */
  readonly #lostFiles: Set<string>;
  #hasAskedForJob = false;

  static async read(step: StepDraft, toolbox: Toolbox, scope: Omit<RecallScope, "recentFrom">): Promise<Recall> {
    const pages = await pagesOf(step);
    const ledger = await Ledger.read(step, toolbox, pages, scope.job);
    const last = pages.filter(isScriptPage).findLast(({ job, addedTo }) => job === scope.job && addedTo);
    const lostFiles = new Set(last?.addedTo?.filter((file) => !existsSync(file)));
    return new Recall(ledger, { ...scope, recentFrom: recentFrom(pages, step.turn.number) }, lostFiles);
  }

  private constructor(ledger: Ledger, scope: RecallScope, lostFiles: Set<string>) {
    this.#lostFiles = lostFiles;
    this.ledger = ledger;
    this.scope = scope;
    const effects = ledger.list(hasActed);
    this.#harmful = effects.filter((entry) => entry.open && harmsTwice(entry.conduct));
    this.#ofJob = effects.filter((entry) => entry.job === scope.job);
    for (const entry of this.#harmful.toReversed()) {
      this.#openByKey.set(entry.key, entry);
      if (this.#isRecent(entry)) this.#recentByTarget.set(targetOf(entry), entry);
    }
    for (const entry of ledger.spent) {
      // Much later, a wait for the same name is most likely for the next event.
      if (entry.conduct.kind !== "wait" || entry.turn >= scope.recentFrom) this.#spent.set(entry.key, entry);
      if (this.#isRecent(entry)) this.#spent.set(targetOf(entry), entry);
    }
    for (const entry of effects) if (entry.state === "uncertain") this.#uncertain.set(entry.key, entry);
  }

  get amends(): boolean {
    return isAmend(this.scope);
  }

  get canStop(): boolean {
    return this.scope.directive === undefined && this.#harmful.length + this.ledger.spent.length > 0;
  }

  /** For a script with no first line: the open entry that this call would repeat, or might. */
  repeated(call: Call, conduct: Conduct): Entry | undefined {
    if (!this.canStop || call.fresh) return undefined;
    // `previous_results` does not tell of earlier laps, so no script is informed of those.
    const alike = conduct.kind === "harmful" ? targetOf({ name: call.name, conduct }) : "";
    const spent = this.#spent.get(call.key) ?? this.#spent.get(alike);
    if (spent || !harmsTwice(conduct)) return spent;
    const disguisable = conduct.kind === "harmful" && !this.scope.isInformed;
    const target = disguisable ? targetOf({ name: call.name, conduct }) : "";
    return this.#openByKey.get(call.key) ?? this.#recentByTarget.get(target);
  }

  /** What the earlier script got for this call, whether or not an amend reuses it. */
  recorded({ key, occurrence }: Call): Entry | undefined {
    // A loop that tries again must not send what may already have arrived.
    return this.ledger.entries.get(key)?.[occurrence] ?? this.#uncertain.get(key);
  }

  /** For an amend: the entry whose result this call gets, with no tool running. */
  async reusable(call: Call, live: LiveScript, peek: Peek): Promise<Entry | undefined> {
    const entry = this.amends && !call.fresh ? this.recorded(call) : undefined;
    if (!entry || entry.conduct.kind === "rerun") return undefined;
    const { conduct, replays, source } = entry;
    if (!isRead(conduct)) return touches(conduct, live.rewritten) ? undefined : entry;
    if (!replays) return undefined;
    if (source === undefined) return conduct.kind === "local-read" ? undefined : entry;
    return source === (await sourceOf(call, conduct, peek)) ? entry : undefined;
  }

  /** The file that held what this entry did, if that is gone. To reuse the entry would leave a gap in the new file. */
  lostFileOf({ conduct }: Entry): string | undefined {
    return conduct.kind === "harmful" ? conduct.files?.find((file) => this.#lostFiles.has(file)) : undefined;
  }

  /** The session whose ledger a subagent inherits. */
  predecessorOf({ key, occurrence }: Call): string | undefined {
    const reused = this.amends ? (this.ledger.entries.get(key)?.length ?? 0) : 0;
    return this.ledger.failedSubagents.get(key)?.[occurrence - reused];
  }

  /**
   * The effects that an amend has not asked for so far: the job's own, and other scripts' recent ones on `targets`,
   * which its new calls could repeat in disguise. Without `targets`, all of those.
   */
  unasked(live: LiveScript | undefined, targets?: ReadonlySet<string>): Entry[] {
    const isAtRisk = (entry: Entry): boolean =>
      entry.job !== this.scope.job && this.#isRecent(entry) && (targets?.has(targetOf(entry)) ?? true);
    const wanted = new Set([...this.#ofJob, ...this.#harmful.filter(isAtRisk)]);
    const unasked: Entry[] = [];
    for (const key of new Set([...wanted].map((entry) => entry.key))) {
      for (const entry of this.ledger.entries.get(key)?.slice(live?.occurrences.of(key)) ?? [])
        if (wanted.has(entry) && !(live && touches(entry.conduct, live.rewritten))) unasked.push(entry);
    }
    return unasked.sort((a, b) => a.position - b.position);
  }

  /** Whether a new call on `target` could repeat nothing, because every effect that matters has been asked for. */
  hasAskedForAll(live: LiveScript, target: string): boolean {
    const hasOthers = this.#recentByTarget.has(target);
    if (this.#hasAskedForJob && !hasOthers) return true;
    this.#hasAskedForJob ||= this.unasked(live, new Set()).length === 0;
    return this.#hasAskedForJob && (!hasOthers || this.unasked(live, new Set([target])).length === 0);
  }

  /** For a call that an amend does not reuse: whether the earlier script made it too. */
  wasMadeBefore(call: Call): boolean {
    const reusable = this.ledger.entries.get(call.key)?.length ?? 0;
    return call.occurrence < reusable || (call.occurrence === reusable && this.ledger.toRunAgain.has(call.key));
  }

  #isRecent({ conduct, turn }: Entry): boolean {
    return conduct.kind === "harmful" && turn >= this.scope.recentFrom;
  }
}
