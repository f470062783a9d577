// A backtest is a walk against a finished run's record. Every result comes from that record, so no tool runs.
import { type Findings, MAX_DIFFERENCES } from "../../../core/backtest.ts";
import { messageOf } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import { formatCount } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type ClockReadings, type Program, type Sandbox, SandboxDied } from "../../../sandbox/engine.ts";
import type { JournalStart, Settled } from "../../../sandbox/journal.ts";
import type { PastScript } from "../../../sandbox/past-script.ts";
import { callFailure } from "../calls/gate.ts";
import { nameCall } from "../ledger/account.ts";
import { targetOf } from "../ledger/recall.ts";
import { tookEvent } from "../ledger/recorded.ts";
import { AMEND_REFUSED, WOULD_REPEAT } from "../ledger/refusals.ts";
import { type Call, identityOf } from "../live/identity.ts";
import { LiveScript } from "../live/live-script.ts";
import { compareCalls, compareEnds } from "./differences.ts";
import { Placeholders } from "./placeholder.ts";
import { type Answered, isEffect, type KnownTools, type MadeCall, RunRecord } from "./run-record.ts";
import { ScriptCopy } from "./script-copy.ts";

/** Besides one for each of the record's, as a new timer in a loop makes. The record bounds all other calls. */
const MAX_NEW_CALLS = 10_000;
/** More clock readings than any script can take. */
const ENDLESS = 2 ** 31 - 1;

/** After these the record stops short of what the script itself would have done. */
const CUT_OFF = new Set(["Cancelled", "SandboxDied", "ReplayDiverged", WOULD_REPEAT, AMEND_REFUSED]);

interface BacktestScope {
  sandbox: Sandbox;
  /** Only asked what kind of call each one is. */
  toolbox: KnownTools;
  signal: AbortSignal;
}

/** A wait for an event matches under any timeout. But a shorter one could miss the event, and a longer one meet a late one. */
function mayEndOtherwise(call: Call, recorded: Answered): boolean {
  if (call.name !== "wait_for_event") return false;
  const timeoutOf = ({ args }: Call): number => Number((args as JsonObject).timeout ?? Infinity);
  return tookEvent(recorded) ? timeoutOf(call) < timeoutOf(recorded) : timeoutOf(call) > timeoutOf(recorded);
}

class Backtester extends ScriptCopy {
  /** All but its timers, in the order of asking. */
  readonly made: MadeCall[] = [];
  /** Why the record cannot tell how it would have gone on. */
  doubt: string | undefined;
  readonly #toolbox: KnownTools;
  readonly #record: RunRecord;
  readonly #placeholders: Placeholders;
  /** By target: how many of the record's effects have been lent, or passed over. */
  readonly #lent = new Map<string, number>();
  #readings: ClockReadings;
  #now: number;
  #newCalls = 0;
  /** A call that the run left waiting. That matters only if the edit cannot end without it. */
  #unanswered: Call | undefined;

  constructor(live: LiveScript, toolbox: KnownTools, record: RunRecord, source: string, startedAt: number) {
    super(live);
    this.#toolbox = toolbox;
    this.#record = record;
    this.#placeholders = new Placeholders(source, 0);
    this.#readings = record.clockOf(0);
    this.#now = startedAt;
  }

  async run(signal: AbortSignal): Promise<void> {
    const limit = MAX_NEW_CALLS + this.#record.answered.size;
    await this.deliver([]);
    while (this.#newCalls <= limit && (await this.advance())) signal.throwIfAborted();
    if (this.#newCalls > limit)
      this.doubt ??= `the edit makes more than ${formatCount(limit)} calls that the run did not`;
    if (this.#unanswered && !this.live.end)
      this.doubt ??= `the run never got a result of ${nameCall(this.#toolbox, this.#unanswered)}`;
  }

  protected get isHeld(): boolean {
    return this.doubt !== undefined;
  }

  /** Results come in the groups in which they came, with the clock readings that followed, so the same script does the same. */
  protected override takeRecalled(): Settled[] {
    const { waiting } = this.live;
    const exchange = this.#record.exchangeAt(waiting.nextRecalled);
    const group: Settled[] = [];
    do group.push(waiting.takeRecalled());
    while (waiting.nextRecalled !== undefined && this.#record.exchangeAt(waiting.nextRecalled) === exchange);
    this.#readings = this.#record.clockOf(exchange);
    return group;
  }

  /** Past its recorded readings the clock stands still, but for the timers that the record lacks. */
  protected override react(settled: Settled[]): Promise<unknown> {
    const readings = this.#readings;
    const last = readings.at(-1)?.[0];
    if (last !== undefined) this.#now = last - this.aheadMs;
    this.#readings = [];
    return this.live.react(settled, { clock: [...readings, [this.#now + this.aheadMs, ENDLESS]] });
  }

  protected async route(calls: Call[]): Promise<Settled[]> {
    for (const call of calls) {
      const recorded = this.#record.answered.get(identityOf(call));
      if (recorded && mayEndOtherwise(call, recorded))
        this.doubt ??= `the edit has another timeout for ${nameCall(this.#toolbox, call)}, which could change what it gives`;
      if (recorded) this.#recall(call, recorded);
      else this.live.waiting.setAside(call);
      if (!recorded) this.#newCalls++;
      if (call.name === "sleep") {
        if (!recorded) this.timers.set(call.id, this.aheadMs + Math.max(0, Number((call.args as JsonObject).ms)));
        continue;
      }
      const conduct = recorded?.conduct ?? this.#record.conductOf(call);
      const made = conduct && { ...call, conduct };
      if (made) this.made.push(made);
      if (!recorded) this.#takeNew(call, made);
    }
    return [];
  }

  #recall(call: Call, { outcome, order }: Answered): void {
    this.live.waiting.recall(call, { outcome, position: order });
  }

  #takeNew(call: Call, made: MadeCall | undefined): void {
    const named = (): string => nameCall(this.#toolbox, call);
    if (this.#record.unanswered.has(identityOf(call))) this.#unanswered ??= call;
    else if (!made) this.doubt ??= `the edit calls ${named()}, and the run never called that tool`;
    else if (!isEffect(made)) this.doubt ??= `the edit reads something new: ${named()}`;
    else {
      // It is a difference already. A likely result lets the script go on, and show the others.
      const like = this.#lend(made);
      if (like) this.#recall(call, like);
      else this.later.push({ id: call.id, outcome: this.#placeholder(made) });
    }
  }

  /** The record's next effect on the same target that the edit has not asked for. */
  #lend(call: MadeCall): Answered | undefined {
    const target = targetOf(call);
    const effects = this.#record.effectsOn(target);
    let next = this.#lent.get(target) ?? 0;
    const wasAsked = ({ key, occurrence }: Answered): boolean => occurrence < this.live.occurrences.of(key);
    while (next < effects.length && wasAsked(effects[next]!)) next++;
    this.#lent.set(target, next + 1);
    return effects[next];
  }

  #placeholder({ name, args, conduct }: MadeCall): Outcome {
    const { tools, context } = this.#toolbox;
    const { tool } = tools.get(name) ?? {};
    // To rehearse a file change would read today's file.
    if (!tool?.rehearse || conduct.files) return { ok: true, value: this.#placeholders.of(tool?.output) };
    try {
      return {
        ok: true,
        value: tool.rehearse(args as JsonObject, { ...context, overlay: new Map() }, this.#placeholders),
      };
    } catch (error) {
      return callFailure(name, error);
    }
  }
}

/** What `edit` would have done in place of a past script, given that one's input, random numbers, clock and results. */
export async function backtestScript(
  { sandbox, toolbox, signal }: BacktestScope,
  edit: Program,
  past: PastScript,
): Promise<Findings> {
  const { input, seed } = past.journal[0].program;
  const record = await RunRecord.read(toolbox, past.journal);
  if (record.end?.ok === false && CUT_OFF.has(record.end.error.name)) {
    const reason = `the run was cut off (${record.end.error.name})`;
    return { effects: record.effects.length, differences: [], differenceCount: 0, reason };
  }
  async function* start(): AsyncGenerator<JournalStart> {
    yield { program: { ...edit, input, seed, clock: undefined } };
  }
  const live = await LiveScript.replay(sandbox, start(), false, signal);
  const copy = new Backtester(live, toolbox, record, edit.source, past.startedAt);
  try {
    await copy.run(signal);
  } catch (error) {
    if (!(error instanceof SandboxDied)) throw error;
    copy.doubt = `the edit's process died: ${messageOf(error)}`;
  } finally {
    live.dispose();
  }
  const isWhole = copy.doubt === undefined;
  const calls = compareCalls(toolbox, record, copy.made, isWhole);
  const differences = [...calls.differences, ...(isWhole ? compareEnds(record.end, live.end) : [])];
  return {
    effects: record.effects.length,
    differences: differences.slice(0, MAX_DIFFERENCES),
    differenceCount: differences.length,
    reason: copy.doubt ?? calls.doubt ?? null,
  };
}
