import type { Store } from "../../core/host/store/index.ts";
import { type Metrics, metricsOf } from "../../core/metrics.ts";
import { rootOf } from "../../core/session.ts";
import { type Caller, type Span, SpanBuilder } from "../../core/spans.ts";
import { findSession } from "../sessions.ts";

export async function readMetrics(store: Store, sessionId: string): Promise<Metrics> {
  return metricsOf((await findSession(store, sessionId)).id, (id) => store.events.read(id));
}

/** A session's spans in the order in which they began, open ones too, and then its subagents'. */
export async function* readTrace(store: Store, sessionId: string): AsyncGenerator<Span, void> {
  const session = await findSession(store, sessionId);
  const root = await store.sessions.get(rootOf(session));
  yield* spansUnder(
    store,
    session.id,
    session.parent && root && { traceId: root.traceId, callId: session.parent.callId },
  );
}

async function* spansUnder(store: Store, sessionId: string, caller: Caller | undefined): AsyncGenerator<Span, void> {
  const builder = new SpanBuilder(sessionId, caller);
  const spans = new Map<string, Span>();
  for await (const event of store.events.read(sessionId))
    for (const span of builder.add(event)) spans.set(span.spanId, span);
  yield* spans.values();
  for (const { traceId, attributes } of spans.values()) {
    const { "perdure.subagent": childId, "gen_ai.tool.call.id": callId } = attributes;
    if (childId && callId) yield* spansUnder(store, childId, { traceId, callId });
  }
}
