// The shapes in this file are the format of a trace's JSONL.

import type { ErrorInfo } from "../errors.ts";

/** A `wait` is for a person's approval or answer. A `replay` brings a lost isolate back. */
type SpanKind = "turn" | "model" | "script" | "call" | "attempt" | "wait" | "replay";

/** An `abandoned` span had no result when its script or turn ended. */
export const SPAN_STATUSES = ["open", "ok", "error", "denied", "paused", "cancelled", "abandoned"] as const;
export type SpanStatus = (typeof SPAN_STATUSES)[number];

/** What a person or a policy stopped did not go wrong. */
export function statusOfFailure(error: ErrorInfo | null | undefined): "error" | "denied" | "cancelled" {
  if (error?.name === "Denied") return "denied";
  return error?.name === "Cancelled" || error?.name === "Interrupted" ? "cancelled" : "error";
}

/** What people and models wrote, and what tools gave. It leaves the machine only by opt-in. */
export const CONTENT_ATTRIBUTES = [
  "gen_ai.tool.call.arguments",
  "gen_ai.tool.call.result",
  "perdure.prompt",
  "perdure.thought",
  "perdure.reply",
  "perdure.script.source",
  "perdure.error.message",
] as const;

export type SpanAttributes = { [Name in (typeof CONTENT_ATTRIBUTES)[number]]?: string } & {
  "gen_ai.operation.name"?: "invoke_agent" | "chat" | "execute_tool";
  /** The session's id. */
  "gen_ai.conversation.id": string;
  "gen_ai.agent.name"?: string;
  "gen_ai.provider.name"?: string;
  "gen_ai.request.model"?: string;
  "gen_ai.response.model"?: string;
  "gen_ai.response.id"?: string;
  "gen_ai.response.finish_reasons"?: string[];
  /** Cached input included. */
  "gen_ai.usage.input_tokens"?: number;
  "gen_ai.usage.output_tokens"?: number;
  "gen_ai.usage.cache_read.input_tokens"?: number;
  "gen_ai.usage.cache_write.input_tokens"?: number;
  "gen_ai.tool.name"?: string;
  "gen_ai.tool.call.id"?: string;
  "error.type"?: string;
  /** US dollars. Absent when the price is unknown. */
  "perdure.cost"?: number;
  "perdure.model.purpose"?: "reply" | "compaction";
  "perdure.turn.number"?: number;
  "perdure.turn.run_id"?: string;
  /** Over the turn's runs so far, subagents included. */
  "perdure.turn.tokens"?: number;
  "perdure.turn.cost"?: number;
  "perdure.script.language"?: string;
  "perdure.result.bytes"?: number;
  "perdure.inline"?: boolean;
  /** An amend gave it its recorded result, and no tool ran. */
  "perdure.reused"?: boolean;
  /** A read that a walk made, and not the script itself. */
  "perdure.walk"?: boolean;
  /** The id of the session that ran the call. */
  "perdure.subagent"?: string;
  "perdure.attempts"?: number;
  /** It succeeded after a fault or a restart. */
  "perdure.recovered"?: boolean;
  /** How often it went on after its worker or isolate was lost. */
  "perdure.restarts"?: number;
  "perdure.replay.calls"?: number;
  "perdure.decided_by"?: string;
  /** The id of the plan through which a wait was settled. */
  "perdure.plan"?: string;
};

export interface Span {
  traceId: string;
  spanId: string;
  /** Absent for a turn that a person started. */
  parentId?: string;
  kind: SpanKind;
  /** As OpenTelemetry names it: `execute_tool shell`. */
  name: string;
  /** For a person: `shell: npm test`. It counts as content. */
  label: string;
  /** Epoch milliseconds. */
  start: number;
  /** Absent while it is open. */
  end?: number;
  status: SpanStatus;
  attributes: SpanAttributes;
}

/** 16 hex digits for a key that no other span has, such as a call's id. Browsers have no synchronous SHA. */
export function spanIdOf(key: string): string {
  let high = 0x811c9dc5;
  let low = key.length;
  for (let index = 0; index < key.length; index++) {
    high = scramble(high ^ key.charCodeAt(index));
    low = scramble(low + high);
    high ^= low >>> 3;
  }
  return hex(high) + hex(low);
}

function scramble(word: number): number {
  const once = Math.imul(word ^ (word >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return twice ^ (twice >>> 16);
}

function hex(word: number): string {
  return (word >>> 0).toString(16).padStart(8, "0");
}
