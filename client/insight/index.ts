import type { SessionEvent } from "../../core/events.ts";
import type { Store } from "../../core/host/store/index.ts";
import { type Metrics, metricsOf } from "./metrics.ts";
import { rootOf } from "../../core/session.ts";
import { type Caller, type Span, spansOf } from "../../core/spans.ts";
import { findSession } from "../sessions/lookup.ts";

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
  const events: SessionEvent[] = [];
  for await (const event of store.events.read(sessionId)) events.push(event);
  const spans = spansOf(sessionId, events, caller);
  yield* spans;
  for (const { traceId, attributes } of spans) {
    const { "perdure.subagent": childId, "gen_ai.tool.call.id": callId } = attributes;
    if (childId && callId) yield* spansUnder(store, childId, { traceId, callId });
  }
}
