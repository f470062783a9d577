import type { SessionEvent, ToolResult } from "../../core/events.ts";
import { addUsage, NO_USAGE, totalTokens, type Usage } from "../../core/usage.ts";

const NOTHING = {
  /** Of all four kinds. */
  tokens: 0,
  providerMs: 0,
  /** Summed over calls, so calls that overlap can take longer than their turn. */
  toolMs: 0,
  scripts: 0,
  /** Direct and nested calls. A script is not one. */
  calls: 0,
  /** Calls that an amend gave their recorded result. They are not among `calls`. */
  reused: 0,
  /** Remote reads that a walk made. They are not among `calls` either. */
  walkReads: 0,
  errors: 0,
  /** Attempts that failed or were lost. */
  retries: 0,
  /** Tool and model calls that succeeded after such an attempt. */
  recovered: 0,
  subagents: 0,
  /** What scripts' calls returned, less what the model was told of those scripts. */
  bytesKeptOut: 0,
};

export type Figures = Usage & typeof NOTHING;

/** A model call and the calls that answer it, or a script of the user's own. */
interface StepMetrics extends Figures {
  turn: number;
  kind: "reply" | "compaction" | "script";
  model: string | null;
}

/** The totals are the sums of `perStep`. A subagent counts in the step that started it. */
export interface Metrics extends Figures {
  sessionId: string;
  perStep: StepMetrics[];
}

type EventReader = (sessionId: string) => AsyncIterable<SessionEvent> | Iterable<SessionEvent>;

function add(sum: Figures, part: Partial<Figures>): void {
  Object.assign(sum, addUsage(sum, { ...NO_USAGE, ...part }));
  for (const name of Object.keys(NOTHING) as (keyof typeof NOTHING)[]) sum[name] += part[name] ?? 0;
}

class Tally {
  readonly steps: StepMetrics[] = [];
  readonly subagents = new Map<string, StepMetrics>();
  #turn = 0;
  #step: StepMetrics | undefined;
  #script: { id: string; bytes: number } | undefined;
  #scriptJustFailed = false;

  take(event: SessionEvent): void {
    if (event.type === "session" && event.turn !== this.#turn) [this.#turn, this.#step] = [event.turn, undefined];
    else if (event.type === "session" && event.state === "completed") this.#step = undefined;
    else if (event.type === "provider_metadata") {
      const { tokens, cost, model, purpose, durationMs, attempts } = event;
      const step = Object.assign(this.#modelStep(), { kind: purpose, model });
      add(step, { ...tokens, tokens: totalTokens(tokens), cost, steps: purpose === "reply" ? 1 : 0 });
      add(step, { providerMs: durationMs, recovered: attempts > 1 ? 1 : 0 });
    } else if (event.type === "retry") (event.target === "model" ? this.#modelStep() : this.#current()).retries++;
    else if (event.type === "tool_call") {
      if (event.script) this.#script = { id: event.id, bytes: 0 };
      this.#current()[event.script ? "scripts" : event.reused ? "reused" : event.walk ? "walkReads" : "calls"]++;
      if (event.subagent) this.subagents.set(event.subagent, this.#current());
    } else if (event.type === "tool_result") this.#takeResult(event);
    // The user's own script fails its turn with it, which is one error.
    else if (event.type === "error" && !this.#scriptJustFailed) (this.#step ?? this.#modelStep()).errors++;
    this.#scriptJustFailed = event.type === "tool_result" && !event.ok && event.journal !== undefined;
  }

  #takeResult({ id, parent, name, ok, preview, bytes, durationMs, attempts, reused, walk }: ToolResult): void {
    if (walk) return;
    const step = this.#current();
    const script = this.#script;
    if (!ok && !reused) step.errors++;
    if (id === script?.id) {
      step.bytesKeptOut += Math.max(0, script.bytes - new TextEncoder().encode(preview).length);
      return;
    }
    if (script && parent === script.id && name !== "sleep") script.bytes += bytes;
    // A timer does no work, and a subagent's time comes from its own events.
    if (name !== "sleep" && name !== "subagent") step.toolMs += durationMs;
    if (ok && attempts > 1) step.recovered++;
  }

  #current(): StepMetrics {
    return this.#step ?? this.#begin("script");
  }

  /** A model call's failed attempts come before its reply, and belong to the same step. */
  #modelStep(): StepMetrics {
    return this.#step?.kind === "reply" && this.#step.model === null ? this.#step : this.#begin("reply");
  }

  #begin(kind: StepMetrics["kind"]): StepMetrics {
    this.#step = { turn: this.#turn, kind, model: null, ...NO_USAGE, ...NOTHING };
    this.steps.push(this.#step);
    return this.#step;
  }
}

/** From the events alone: the session's, and those of the subagents that they name. */
export async function metricsOf(sessionId: string, read: EventReader): Promise<Metrics> {
  const tally = new Tally();
  for await (const event of read(sessionId)) tally.take(event);
  for (const [childId, step] of tally.subagents) {
    add(step, await metricsOf(childId, read));
    step.subagents++;
  }
  const metrics: Metrics = { sessionId, ...NO_USAGE, ...NOTHING, perStep: tally.steps };
  for (const step of tally.steps) add(metrics, step);
  return metrics;
}
