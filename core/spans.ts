import { markedSummary, type SessionEvent } from "./events.ts";
import { oneLine, plural } from "./text.ts";
import { countRestart, endCall, failAttempt } from "./traces/attempts.ts";
import { callAttributes, content, replyAttributes, resultAttributes, stopAttributes } from "./traces/attributes.ts";
import { type Attributes, errorAttributes, OpenSpans } from "./traces/open-spans.ts";
import { Redactor } from "./traces/redactor.ts";
import { type Span, spanIdOf, statusOfFailure } from "./traces/span.ts";
import { splitPrompt } from "./transcript.ts";

export type { Span, SpanAttributes } from "./traces/span.ts";

type Event<Type extends SessionEvent["type"]> = Extract<SessionEvent, { type: Type }>;

/** Where a subagent's spans sit: in its caller's trace, under the call that started it. */
export interface Caller {
  traceId: string;
  callId: string;
}

/**
 * Turns one session's events into spans. It holds only the open ones, and the same events always give the same spans,
 * whether it is fed from the start of the log or from the start of a turn.
 */
export class SpanBuilder {
  readonly #spans: OpenSpans;
  readonly #caller: Caller | undefined;
  /** `firstSpan` and `seq` are those of the turn's first run. */
  #turn: { number: number; traceId: string; firstSpan: string; seq: number; completed: boolean } | undefined;
  #run = "";
  /** The model call in progress. It outlasts its metadata, since its text comes after that. */
  #model: { key: string; repliedAt?: number } | undefined;
  /** The span of the reply whose calls are being answered. */
  #reply: string | undefined;
  #script: string | undefined;
  #lastAt = 0;
  #redactor = new Redactor();

  constructor(sessionId: string, caller?: Caller) {
    this.#spans = new OpenSpans(sessionId);
    this.#caller = caller;
  }

  /** A new builder that is fed the events after this one reaches the same state. */
  get restartAfter(): number {
    return (this.#turn?.seq ?? 1) - 1;
  }

  /** The spans that the event begins, changes or ends. Each replaces the one with its id. One with an `end` is final. */
  add(event: SessionEvent): Span[] {
    const isOfReply = event.type === "reasoning" || event.type === "assistant_message" || event.type === "notice";
    if (this.#model?.repliedAt !== undefined && !isOfReply) this.#endModel(this.#model.repliedAt, "ok");
    if (event.type === "session" && event.state === "running") this.#beginRun(event);
    else if (this.#turn) this.#apply(event);
    if (event.type !== "retract") this.#lastAt = event.at;
    return this.#spans.takeChanged().map((span) => this.#redactor.span(span));
  }

  #apply(event: SessionEvent): void {
    const spans = this.#spans;
    switch (event.type) {
      case "session":
        return event.state === "running" ? undefined : this.#stop(event);
      case "user_message":
        if (!spans.get(this.#run)?.attributes["perdure.prompt"])
          spans.change(this.#run, {
            label: `turn ${this.#turn?.number}: ${oneLine(splitPrompt(event.text).words, 100)}`,
          });
        return this.#addText(this.#run, "perdure.prompt", event.text);
      case "delta":
        return void this.#modelKey(event, this.#lastAt);
      case "provider_metadata":
        return this.#replied(event);
      case "reasoning":
        return this.#addText(this.#model?.key, "perdure.thought", event.text);
      case "assistant_message":
        return this.#addText(this.#model?.key, "perdure.reply", event.text);
      case "retry":
        return failAttempt(spans, event.target === "model" ? this.#modelKey(event, this.#lastAt) : event.id, event);
      case "tool_call":
        return this.#beginCall(event);
      case "tool_result":
        if (event.id === this.#script) this.#abandon(event.at, event.id);
        return endCall(
          spans,
          event.id,
          event.at,
          event.ok ? "ok" : statusOfFailure(event.error),
          resultAttributes(event),
        );
      case "replay":
        return this.#replayed(event);
      case "approval":
        return this.#beginWait(event);
      case "decision":
        return this.#endWait(event);
      default:
    }
  }

  /** A turn that is resumed has a span for each run, the later ones under the first. */
  #beginRun({ turn, runId, traceId, at, seq }: Event<"session"> & { state: "running" }): void {
    const caller = this.#caller;
    const last = this.#turn;
    const first = last?.number === turn && last.traceId === traceId && !last.completed ? last.firstSpan : undefined;
    if (!first) {
      this.#abandon(at);
      this.#redactor = new Redactor();
    }
    const agent = caller ? "subagent" : "perdure";
    this.#run = runId;
    this.#spans.traceId = caller?.traceId ?? traceId;
    const spanId = this.#spans.begin(runId, {
      kind: "turn",
      name: `invoke_agent ${agent}`,
      label: first ? `turn ${turn}, resumed` : `turn ${turn}`,
      start: at,
      parentId: first ?? (caller && spanIdOf(caller.callId)),
      attributes: {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "perdure.turn.number": turn,
        "perdure.turn.run_id": runId,
      },
    });
    if (!first) this.#turn = { number: turn, traceId, firstSpan: spanId, seq, completed: false };
  }

  #stop(event: Exclude<Event<"session">, { state: "running" }>): void {
    const { state, at, error } = event;
    this.#endModel(at, error ? "error" : "abandoned", errorAttributes(error));
    const status = state === "completed" ? "ok" : state === "failed" ? statusOfFailure(error) : state;
    if (state !== "paused") this.#abandon(at, this.#run);
    this.#spans.end(this.#run, at, status, stopAttributes(event));
    if (this.#turn) this.#turn.completed = state === "completed";
  }

  /** Ends all that was begun after the span under `key`, or all there is. */
  #abandon(at: number, key?: string): void {
    const isScript = key !== undefined && key === this.#script;
    for (const [open, span] of this.#spans.entries()) {
      if (isScript && open === key) break;
      if (open !== key && span.kind !== "attempt" && !(isScript && span.kind === "turn"))
        endCall(this.#spans, open, at, "abandoned");
    }
    this.#script = undefined;
    if (!isScript) this.#reply = this.#model = undefined;
  }

  /** Begins the model call if this is the first sign of it. Deltas carry no call id, so the span is keyed by the event's `seq`. */
  #modelKey({ seq }: SessionEvent, start: number): string {
    if (this.#model) return this.#model.key;
    const key = `${this.#run}/${seq}`;
    const attributes: Attributes = { "gen_ai.operation.name": "chat" };
    const parentId = spanIdOf(this.#run);
    this.#reply = this.#spans.begin(key, { kind: "model", name: "chat", label: "model", start, parentId, attributes });
    this.#model = { key };
    return key;
  }

  #replied(event: Event<"provider_metadata">): void {
    const { model, purpose, at, durationMs } = event;
    const key = this.#modelKey(event, at - durationMs);
    const retried = this.#spans.get(key)?.attributes["perdure.attempts"] !== undefined;
    this.#spans.change(key, {
      name: `chat ${model}`,
      label: purpose === "compaction" ? `${model}: compaction` : model,
      ...(retried ? {} : { start: at - durationMs }),
      attributes: replyAttributes(event),
    });
    this.#model = { key, repliedAt: at };
  }

  #endModel(at: number, status: "ok" | "error" | "abandoned", attributes?: Attributes): void {
    if (this.#model) endCall(this.#spans, this.#model.key, at, status, attributes);
    this.#model = undefined;
  }

  #addText(key: string | undefined, name: `perdure.${"prompt" | "thought" | "reply"}`, text: string): void {
    if (key === undefined) return;
    const earlier = this.#spans.get(key)?.attributes[name];
    this.#spans.change(key, { attributes: { [name]: content(earlier ? `${earlier}\n\n${text}` : text) } });
  }

  /** The span under which a call or a wait now belongs. */
  get #parentId(): string {
    return this.#script === undefined ? (this.#reply ?? spanIdOf(this.#run)) : spanIdOf(this.#script);
  }

  #beginCall(event: Event<"tool_call">): void {
    const { id, name, script, at } = event;
    if (this.#spans.get(id)) return;
    this.#spans.begin(id, {
      kind: script ? "script" : "call",
      name: `execute_tool ${name}`,
      label: markedSummary(event),
      start: at,
      parentId: this.#parentId,
      attributes: callAttributes(event, this.#redactor),
    });
    if (script) this.#script = id;
  }

  #replayed({ parent, calls, durationMs, at, seq }: Event<"replay">): void {
    // A group of direct calls is replayed too, and has no span of its own.
    if (parent !== this.#script) return;
    const key = `${parent}/${seq}`;
    const opening = { name: "replay", label: `restart: replayed ${plural(calls, "call")}`, start: at - durationMs };
    this.#spans.begin(key, { kind: "replay", ...opening, parentId: this.#parentId });
    this.#spans.end(key, at, "ok", { "perdure.replay.calls": calls });
    countRestart(this.#spans, parent);
  }

  #beginWait({ request, at, seq }: Event<"approval">): void {
    const { id, kind, tool, callId } = request;
    this.#spans.end(`wait ${id}`, at, "abandoned");
    const attributes = { "gen_ai.tool.name": tool, "gen_ai.tool.call.id": callId };
    const opening = { name: `${kind} ${tool}`, label: `${kind}: ${tool}`, start: at, parentId: this.#parentId };
    // A call that is retried may ask again under the same id.
    this.#spans.begin(`wait ${id}`, { kind: "wait", ...opening, attributes }, `${this.#run}/${seq}`);
  }

  #endWait({ requestId, approved, by, plan, at }: Event<"decision">): void {
    const refusal = approved ? {} : { "error.type": "Denied" };
    this.#spans.end(`wait ${requestId}`, at, approved ? "ok" : "denied", {
      "perdure.decided_by": by,
      ...(plan && { "perdure.plan": plan }),
      ...refusal,
    });
  }
}

/** Every span of a log, open ones too, in the order in which they began. */
export function spansOf(sessionId: string, events: Iterable<SessionEvent>, caller?: Caller): Span[] {
  const builder = new SpanBuilder(sessionId, caller);
  const spans = new Map<string, Span>();
  for (const event of events) for (const span of builder.add(event)) spans.set(span.spanId, span);
  return [...spans.values()];
}
