import type { Retry } from "../events.ts";
import { type Attributes, errorAttributes, type OpenSpans } from "./open-spans.ts";
import type { Span, SpanStatus } from "./span.ts";

// A call that needs one attempt is its own attempt. Only a call that is retried gets a span for each.

const FAULT_NAMES: Record<Retry["kind"], string> = {
  fault: "TransientFault",
  injected: "InjectedFault",
  restart: "Restart",
};

function beginAttempt(spans: OpenSpans, key: string, call: Span, number: number, start: number): void {
  const label = `attempt ${number}`;
  spans.begin(`${key}#${number}`, { kind: "attempt", name: "attempt", label, start, parentId: call.spanId });
}

export function countRestart(spans: OpenSpans, key: string): void {
  const restarts = (spans.get(key)?.attributes["perdure.restarts"] ?? 0) + 1;
  spans.change(key, { attributes: { "perdure.restarts": restarts } });
}

/** Ends the running attempt of the call under `key`, and begins the next. */
export function failAttempt(spans: OpenSpans, key: string, retry: Retry & { at: number }): void {
  const call = spans.get(key);
  if (!call) return;
  const { at, kind, cause, nextAttemptAt } = retry;
  const failed = call.attributes["perdure.attempts"] ?? 1;
  if (failed === 1) beginAttempt(spans, key, call, 1, call.start);
  endAttempt(spans, `${key}#${failed}`, at, "error", errorAttributes({ name: FAULT_NAMES[kind], message: cause }));
  beginAttempt(spans, key, call, failed + 1, nextAttemptAt);
  spans.change(key, { attributes: { "perdure.attempts": failed + 1 } });
  if (kind === "restart") countRestart(spans, key);
}

/** Ends a call with its last attempt. */
export function endCall(
  spans: OpenSpans,
  key: string,
  at: number,
  status: Exclude<SpanStatus, "open">,
  attributes: Attributes = {},
): void {
  const { "perdure.attempts": attempts, "perdure.restarts": restarts } = spans.get(key)?.attributes ?? {};
  if (attempts) endAttempt(spans, `${key}#${attempts}`, at, status, { "error.type": attributes["error.type"] });
  const recovered = status === "ok" && (attempts ?? restarts) !== undefined;
  spans.end(key, at, status, recovered ? { ...attributes, "perdure.recovered": true } : attributes);
}

/** An attempt begins when it is due, so one that was called off before then would begin after its end. */
function endAttempt(...[spans, key, at, ...ending]: [OpenSpans, ...Parameters<OpenSpans["end"]>]): void {
  if (at < (spans.get(key)?.start ?? at)) spans.change(key, { start: at });
  spans.end(key, at, ...ending);
}
