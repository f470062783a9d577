import { messageOf } from "../../../../core/errors.ts";
import type { SessionEvent } from "../../../../core/events.ts";
import { type Span, SpanBuilder } from "../../../../core/spans.ts";
import type { SessionDetails } from "../../../index.ts";
import { get, Refusal, sessionPath, streamEvents } from "../api.ts";
import { Timeline } from "./timeline.ts";

const PUBLISH_MS = 80;
const POLL_MS = 500;
const RECONNECT_MS = 1000;
/** The log tells neither of a prompt that another client has queued, nor of a sandbox's state and ports. */
const DETAILS_POLL_MS = 4000;
const PAGE = 5000;
const CHANGE_DETAILS = new Set<SessionEvent["type"]>(["session", "user_message", "approval", "plan"]);

export interface SessionView {
  spans: Span[];
  details?: SessionDetails;
  timeline: Timeline;
  /** The `seq` of the last event in `timeline`. */
  seq: number;
  reconnecting?: boolean;
  /** Why the session cannot be followed. */
  error?: string;
}

interface Log {
  sessionId: string;
  builder: SpanBuilder;
  seq: number;
  running?: boolean;
}

const delay = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/**
 * Follows a session and its subagents until `signal` aborts. A browser opens only six connections to a server, over all
 * its tabs. So subagents' logs are polled, and a hidden tab gives up its stream.
 */
export class LiveSession {
  readonly #spans = new Map<string, Span>();
  /** By the id of the span that called each. */
  readonly #subagents = new Map<string, Log>();
  readonly #root: Log;
  readonly #publish: (view: SessionView) => void;
  readonly #signal: AbortSignal;
  #view: Omit<SessionView, "spans" | "seq"> = { timeline: new Timeline() };
  /** A plan's calls each have a decision too, which changes nothing in the details. */
  readonly #asked = new Set<string>();
  /** Only the waterfall shows subagents' spans, and each of their logs costs a request. */
  followsSubagents = false;
  #detailsAreStale = true;
  #publishing = false;

  constructor(sessionId: string, publish: (view: SessionView) => void, signal: AbortSignal) {
    this.#root = { sessionId, builder: new SpanBuilder(sessionId), seq: 0 };
    this.#publish = publish;
    this.#signal = signal;
    void this.#repeat(() => this.#stream(), RECONNECT_MS);
    void this.#repeat(() => this.#readSubagents(), POLL_MS);
    void this.#repeat(() => this.#readDetails(), PUBLISH_MS);
    void this.#repeat(async () => {
      const { state, sandbox } = this.#view.details ?? {};
      if ((state === "running" || sandbox?.state === "running") && !document.hidden) this.refresh();
    }, DETAILS_POLL_MS);
  }

  /** Has the state and the pending requests read again. */
  refresh(): void {
    this.#detailsAreStale = true;
  }

  async #repeat(step: () => Promise<void>, pauseMs: number): Promise<void> {
    while (!this.#signal.aborted) {
      try {
        await step();
        await delay(pauseMs);
      } catch (error) {
        if (error instanceof Refusal) return this.#change({ error: messageOf(error), reconnecting: false });
        this.refresh();
        await delay(RECONNECT_MS);
      }
    }
  }

  async #stream(): Promise<void> {
    if (document.hidden) return;
    const connection = new AbortController();
    const signal = AbortSignal.any([this.#signal, connection.signal]);
    document.addEventListener("visibilitychange", () => connection.abort(), { signal });
    try {
      for await (const events of streamEvents(this.#root.sessionId, this.#root.seq, signal)) {
        for (const event of events) this.#view.timeline.add(event);
        this.#add(this.#root, events);
        this.#change({ reconnecting: false });
      }
    } finally {
      this.#change({ reconnecting: !signal.aborted });
      connection.abort();
    }
  }

  async #readSubagents(): Promise<void> {
    if (!this.followsSubagents || document.hidden) return;
    for (const [spanId, log] of this.#subagents) {
      // Checked before reading, so that no event is missed. A cancelled subagent can log events after its call ends.
      const hadEnded = this.#spans.get(spanId)?.end !== undefined;
      const path = sessionPath(log.sessionId, `/events?follow=false&limit=${PAGE}&after=${log.seq}`);
      const events = await get<SessionEvent[]>(path, this.#signal).catch((error: unknown): SessionEvent[] => {
        // Its call is logged before its session is made.
        if (error instanceof Refusal) return [];
        throw error;
      });
      this.#add(log, events);
      if (hadEnded && !log.running && events.length < PAGE) this.#subagents.delete(spanId);
    }
  }

  async #readDetails(): Promise<void> {
    if (!this.#detailsAreStale) return;
    this.#detailsAreStale = false;
    this.#change({ details: await get<SessionDetails>(sessionPath(this.#root.sessionId), this.#signal) });
  }

  #add(log: Log, events: SessionEvent[]): void {
    for (const event of events) {
      log.seq = event.seq;
      if (event.type === "session") log.running = event.state === "running";
      for (const span of log.builder.add(event)) {
        const { spanId, traceId, attributes } = span;
        const { "perdure.subagent": sessionId, "gen_ai.tool.call.id": callId } = attributes;
        if (sessionId && callId && !this.#spans.has(spanId))
          this.#subagents.set(spanId, { sessionId, builder: new SpanBuilder(sessionId, { traceId, callId }), seq: 0 });
        this.#spans.set(spanId, span);
      }
      const mayEndWait =
        event.type === "tool_result" && !!this.#view.details?.pending.some(({ callId }) => callId === event.id);
      if (event.type === "approval") this.#asked.add(event.request.id);
      const settles = event.type === "decision" && this.#asked.delete(event.requestId);
      if (mayEndWait || settles || CHANGE_DETAILS.has(event.type)) this.refresh();
    }
    if (events.length > 0) this.#change({});
  }

  /** However fast events come, the page is drawn at a steady rate. */
  #change(change: Partial<SessionView>): void {
    this.#view = { ...this.#view, ...change };
    if (this.#publishing) return;
    this.#publishing = true;
    setTimeout(() => {
      this.#publishing = false;
      if (!this.#signal.aborted)
        this.#publish({ ...this.#view, seq: this.#root.seq, spans: [...this.#spans.values()] });
    }, PUBLISH_MS);
  }
}
