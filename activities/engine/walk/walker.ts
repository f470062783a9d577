// One throwaway copy of a script. Its reads of this machine are real, and its effects are only noted.
import type { Json, JsonObject } from "../../../core/json.ts";
import type { PlannedCall, Seal } from "../../../core/plan.ts";
import type { Language } from "../../../core/settings/scripts.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { JournalSlice, JournalStart, Settled } from "../../../sandbox/journal.ts";
import {
  type Admitted,
  admit,
  callFailure,
  conductOf,
  filesReadBy,
  guard,
  mayReadUnasked,
  struckOut,
} from "../calls/gate.ts";
import { settledByKey } from "../calls/business-key.ts";
import { peek } from "../calls/read-now.ts";
import { previewOf, sealOf } from "../calls/seal.ts";
import { type Conduct, isLasting, isRead } from "../conduct.ts";
import type { Entry } from "../ledger/ledger.ts";
import type { Recall } from "../ledger/recall.ts";
import { type Call, identityOf } from "../live/identity.ts";
import { LiveScript } from "../live/live-script.ts";
import { Rewrites } from "../live/rewrites.ts";
import type { Step } from "../step/step.ts";
import type { Overlay, SessionContext } from "../tool.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { holdsPlaceholder, Placeholders, type Variant } from "./placeholder.ts";
import { ScriptCopy } from "./script-copy.ts";
import { CALLS_AT_ONCE } from "../live/waiting.ts";

/** The second walk's clock is this far ahead, so that no call which holds the time of day passes for firm. */
const SECOND_WALK_AHEAD_MS = 61_001;

export interface WalkScope {
  step: Step;
  toolbox: Toolbox;
  signal: AbortSignal;
  scriptId: string;
  source: string;
  language: Language;
  /** The script so far. For a walk from the top, only its first record. */
  journal(): AsyncGenerator<JournalStart | JournalSlice>;
  recall: Recall | undefined;
  /** Runs one of the script functions that only read. */
  readFunction(call: Pick<Call, "name" | "args">): Promise<Outcome>;
  /** Whether to keep what a person is to see of each call. */
  isForPlan?: boolean;
}

/** An effect, or a call that needs approval or is denied. */
export interface NotedCall extends Call, Partial<Pick<PlannedCall, "preview" | "previewLanguage">> {
  conduct: Conduct;
  /** Set if an amend reuses it. */
  entry?: Entry;
  verdict: PlannedCall["verdict"];
  seal?: Seal;
}

export interface RemoteRead {
  call: Call;
  admitted: Admitted;
}

export class Walker extends ScriptCopy {
  readonly noted: NotedCall[] = [];
  /** Reads that wait to learn whether the other walk makes them too. */
  readonly remoteReads = new Map<string, RemoteRead>();
  readonly #scope: WalkScope;
  readonly #placeholders: Placeholders;
  readonly #context: SessionContext & { overlay: Overlay };
  readonly #keepsPreviews: boolean;
  readonly #stored = new Map<string, Json>();
  /** Tools that have had an effect which the overlay does not hold. */
  readonly #unseen = new Set<string>();

  private constructor(scope: WalkScope, live: LiveScript, variant: Variant) {
    super(live);
    this.#scope = scope;
    this.#placeholders = new Placeholders(scope.source, variant);
    this.#context = { ...scope.toolbox.context, overlay: new Map() };
    this.#keepsPreviews = variant === 0 && scope.isForPlan === true;
    this.aheadMs = variant * SECOND_WALK_AHEAD_MS;
  }

  static async start(scope: WalkScope, variant: Variant): Promise<Walker> {
    const { step, signal } = scope;
    const live = await LiveScript.replay(step.services.sandbox, scope.journal(), step.runsAlone, signal);
    const walker = new Walker(scope, live, variant);
    if (!live.started) await walker.deliver([]);
    await walker.#takeOverWaits();
    return walker;
  }

  protected get isHeld(): boolean {
    return this.remoteReads.size > 0;
  }

  /** Without an outcome, the read gets what it got before or a placeholder. */
  settleRemoteRead(identity: string, outcome: Outcome | undefined): void {
    const { call, admitted } = this.remoteReads.get(identity)!;
    this.remoteReads.delete(identity);
    this.later.push({ id: call.id, outcome: outcome ?? this.#forecast(call, admitted) });
  }

  /** The calls that the real script already waits for. */
  async #takeOverWaits(): Promise<void> {
    const { activities, timers, requests, unrouted } = this.live.waiting;
    for (const { id, lane } of timers.values()) this.timers.set(id, lane.until - Date.now());
    const calls = [...activities.values(), ...requests.values()].sort((a, b) => a.id - b.id);
    for (const call of calls) {
      const admitted =
        call.lane.kind === "approval" ? undefined : await admit(this.#scope.toolbox, call.name, call.args);
      if (admitted && !("refusal" in admitted)) {
        // It has been let through, and may have taken effect by now.
        const outcome = this.#rehearse(call, admitted);
        this.later.push({ id: call.id, outcome: outcome.ok ? outcome : this.#placeholder(call) });
        continue;
      }
      this.live.waiting.remove(call.id);
      unrouted.set(call.id, call);
    }
  }

  protected async route(calls: Call[]): Promise<Settled[]> {
    const { recall, signal } = this.#scope;
    const now: Settled[] = [];
    // The real script sends these off together, so each may find a file as any earlier one of them left it.
    const contents = new Map<string, string[]>();
    for (const call of calls) {
      signal.throwIfAborted();
      const entry = await recall?.reusable(call, this.live, (read) => this.#peek(read));
      if (entry) {
        this.live.waiting.recall(call, entry);
        if (isLasting(entry.conduct)) this.noted.push({ ...call, conduct: entry.conduct, entry, verdict: "allow" });
        continue;
      }
      this.live.waiting.setAside(call);
      const outcome = await this.#take(call, contents);
      if (outcome) now.push({ id: call.id, outcome });
    }
    return now;
  }

  async #take(call: Call, contents: Map<string, string[]>): Promise<Outcome | undefined> {
    const { toolbox, recall, step } = this.#scope;
    const conduct = conductOf(toolbox, call) ?? { kind: "harmful" };
    const admitted = await admit(toolbox, call.name, call.args);
    const grant = this.live.grants.get(identityOf(call));
    const refusal = "refusal" in admitted ? admitted.refusal : grant && !grant.seal ? struckOut(call.name) : undefined;
    if (refusal || "refusal" in admitted) {
      // The real value, in place of the placeholder, may well be accepted.
      const isUnknown = holdsPlaceholder(call.args);
      const isDenied = !isUnknown && !refusal!.ok && refusal!.error.name === "Denied";
      if (isDenied || (isUnknown && isLasting(conduct))) await this.#note(call, conduct, isDenied ? "deny" : "ask");
      return isUnknown ? this.#placeholder(call) : refusal;
    }

    const settled = this.#scope.isForPlan && (await settledByKey(step.store, admitted, toolbox.context));
    if (settled) return settled;

    const asks = admitted.ask !== undefined && !step.turn.yes;
    const isFunction = !("run" in admitted.tool);
    if (isLasting(conduct) || (conduct.kind === "rerun" && !isFunction) || asks) {
      const noted = await this.#note(call, conduct, asks && !grant ? "ask" : "allow");
      if (this.#keepsPreviews) noted.seal = this.#seal(admitted, conduct, contents);
      if (recall?.amends) this.live.rewritten.begin(call.id, Rewrites.filesOf(conduct));
    }
    if (isFunction) return this.#function(call, conduct);
    if (conduct.kind === "local-read" && !asks) return this.#read(call, admitted);
    if (conduct.kind === "remote-read" && !asks) return void this.remoteReads.set(identityOf(call), { call, admitted });
    const isHidden = await this.#couldReveal(call, admitted, asks && !grant);
    this.later.push({ id: call.id, outcome: isHidden ? this.#placeholder(call) : this.#forecast(call, admitted) });
    const isInOverlay = conduct.files && admitted.tool.rehearse && !isHidden;
    if (!isRead(conduct) && !conduct.host && !isInOverlay) this.#unseen.add(call.name);
    return undefined;
  }

  /** Whether rehearsing a change would show the script a file that a person or a guard has yet to let it see. */
  async #couldReveal(call: Call, admitted: Admitted, isUnapproved: boolean): Promise<boolean> {
    const { toolbox, scriptId } = this.#scope;
    const files = admitted.tool.rehearse ? filesReadBy(admitted) : [];
    if (files.length === 0) return false;
    if (isUnapproved && !mayReadUnasked(toolbox, files)) return true;
    return (await guard(toolbox, `${scriptId}.${call.id}`, call, admitted)) !== undefined;
  }

  async #note(call: Call, conduct: Conduct, verdict: NotedCall["verdict"]): Promise<NotedCall> {
    const { tool } = this.#scope.toolbox.tools.get(call.name) ?? {};
    // The diff of a denied change would show a file that policy may keep from the script.
    const shown = tool && (verdict === "deny" && conduct.alters ? { ...tool, preview: undefined } : tool);
    const preview =
      shown && this.#keepsPreviews && (await previewOf({ tool: shown, args: call.args as JsonObject }, this.#context));
    const noted: NotedCall = { ...call, conduct, verdict, ...preview };
    this.noted.push(noted);
    return noted;
  }

  #seal(admitted: Admitted, { files }: Conduct, contents: Map<string, string[]>): Seal {
    const seal = sealOf(admitted, this.#context);
    if (!seal.contents) return seal;
    const file = files?.join() ?? "";
    contents.set(file, [...(contents.get(file) ?? []).slice(-CALLS_AT_ONCE), ...seal.contents]);
    return { ...seal, contents: contents.get(file) };
  }

  async #function(call: Call, conduct: Conduct): Promise<Outcome | undefined> {
    const { key = "", ms, schema, ...value } = call.args as { key?: string; ms?: number; schema?: JsonObject };
    const given = (result: Json): Outcome => ({ ok: true, value: result });
    if (call.name === "sleep") return void this.timers.set(call.id, this.aheadMs + (ms ?? 0));
    if (call.name === "store") this.#stored.set(key, value);
    if (call.name === "load" && this.#stored.has(key)) return given(this.#stored.get(key)!);
    if (conduct.kind === "rerun") return given(null);
    if (call.name === "wait_for_event") return void this.later.push({ id: call.id, outcome: this.#placeholder(call) });
    if (!isRead(conduct)) {
      // A question, or a subagent, which can do anything.
      if (isLasting(conduct)) this.#unseen.add(call.name);
      const answer = schema ? this.#placeholders.of(schema) : this.#placeholders.text("answer");
      return void this.later.push({ id: call.id, outcome: given(answer) });
    }
    const outcome = await this.#scope.readFunction(call);
    if (call.name !== "stored" || !outcome.ok) return outcome;
    return given([...new Set([...(outcome.value as string[]), ...this.#stored.keys()])]);
  }

  async #read(call: Call, admitted: Admitted): Promise<Outcome> {
    const { toolbox, scriptId } = this.#scope;
    // A query cannot see what the same tool has only pretended to write.
    if (this.#unseen.has(call.name) || holdsPlaceholder(call.args)) return this.#placeholder(call);
    const outcome = (await guard(toolbox, `${scriptId}.${call.id}`, call, admitted)) ?? (await this.#peek(call));
    // A command that did not run may be what makes the missing file.
    return outcome && (outcome.ok || this.#unseen.size === 0) ? outcome : this.#placeholder(call);
  }

  #peek(call: Pick<Call, "name" | "args">): Promise<Outcome | undefined> {
    const { step, toolbox, signal, readFunction } = this.#scope;
    return peek(toolbox, { store: step.store, context: this.#context, signal }, call, readFunction);
  }

  /** What succeeded before will most likely give the same again. */
  #forecast(call: Call, admitted: Admitted): Outcome {
    const { recall } = this.#scope;
    const earlier = recall?.amends ? recall.recorded(call) : undefined;
    const hasResult = earlier?.state === "done" && !isLasting(earlier.conduct);
    if (hasResult) return earlier.outcome;
    const outcome = this.#rehearse(call, admitted);
    return outcome.ok || (this.#unseen.size === 0 && !holdsPlaceholder(call.args)) ? outcome : this.#placeholder(call);
  }

  #rehearse(call: Call, { tool, args }: Admitted): Outcome {
    if (!tool.rehearse) return this.#placeholder(call);
    try {
      return { ok: true, value: tool.rehearse(args, this.#context, this.#placeholders) };
    } catch (error) {
      return callFailure(call.name, error);
    }
  }

  #placeholder({ name }: Call): Outcome {
    const { tool } = this.#scope.toolbox.tools.get(name) ?? {};
    return { ok: true, value: this.#placeholders.of(tool?.output ?? tool?.learnedOutput) };
  }
}
