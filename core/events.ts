import type { ErrorInfo } from "./errors.ts";
import type { Json } from "./json.ts";
import type { PauseCause, PendingRequest, StopState } from "./session.ts";
import { type Account, dropUncertain, type ScriptSummary } from "./ledger.ts";
import type { PlanSummary } from "./plan.ts";
import type { Language } from "./settings/scripts.ts";
import type { MediaBlock } from "./transcript.ts";
import type { Tokens, Usage } from "./usage.ts";

/** A turn starts, or is resumed under a new `runId`. */
interface TurnStarted {
  type: "session";
  state: "running";
  turn: number;
  runId: string;
  traceId: string;
}

export interface TurnStopped extends ScriptSummary {
  type: "session";
  state: StopState;
  turn: number;
  runId: string;
  /** Every input up to this number has been dealt with. */
  through: number;
  text: string;
  value: Json;
  error: ErrorInfo | null;
  reason: string | null;
  /** Set if it is paused, except in events that format 1 stored. */
  pauseCause?: PauseCause;
  usage: Usage;
}

/** A call starts. Without a `parent` it is a script or one of the model's direct calls. */
export interface ToolCall {
  type: "tool_call";
  id: string;
  parent?: string;
  name: string;
  summary: string;
  /** Past 2 KB, their strings are shortened. */
  arguments: Json;
  script?: { language: Language; source: string };
  /** For a script that `continue_with` started: the number of its lap, from 2. */
  lap?: number;
  /** For an amend that goes on from a lap after the first. */
  amendsLap?: true;
  /** The session that runs it, for a subagent. */
  subagent?: string;
  /** An amend gives it its recorded result, and no tool runs. */
  reused?: true;
  /** A read that a walk made, and not the script itself. */
  walk?: true;
}

/** The start of a file change's unified diff, without the lines that name the file. */
export interface ShortDiff {
  text: string;
  /** Lines, in the whole change. */
  added: number;
  removed: number;
  /** How many lines of the diff `text` leaves out. */
  omitted: number;
}

/** A call ends. One that has no result when its script or turn ends was abandoned. */
export interface ToolResult {
  type: "tool_result";
  id: string;
  parent?: string;
  name: string;
  summary: string;
  ok: boolean;
  error?: ErrorInfo;
  /** The start of the result, or `(unchanged)` for a long one that a read keeps giving. For a script, all that the model is told. */
  preview: string;
  /** For a command that has ended. */
  exitCode?: number;
  /** For a change to a text file. */
  diff?: ShortDiff;
  /** The size of the whole result. */
  bytes: number;
  durationMs: number;
  /** Above 1 if it recovered from a fault or a restart. */
  attempts: number;
  inline?: boolean;
  reused?: true;
  walk?: true;
  /** For a script: the head of its journal. */
  journal?: string;
  /** For a script: the images and sounds that it showed. The library's `media` gives their bytes. */
  media?: MediaBlock[];
}

/** An attempt at a model call or a tool call failed or was lost, and another follows. */
export interface Retry {
  type: "retry";
  /** The call's id, or the `id` of the model call's `provider_metadata`. */
  id: string;
  target: "model" | "tool";
  attempt: number;
  kind: "fault" | "injected" | "restart";
  cause: string;
  nextAttemptAt: number;
  /** What a model call's failed attempts have been billed so far. It is added to the turn's usage. */
  billed?: Usage;
  /** Set once a model's fault is no plain outage. When it runs out, the turn pauses. */
  attemptsLeft?: number;
}

export interface ProviderMetadata {
  type: "provider_metadata";
  id: string;
  provider: string;
  model: string;
  purpose: "reply" | "compaction";
  response: { id?: string; model?: string; finishReason?: string };
  tokens: Tokens;
  cost: number | null;
  durationMs: number;
  attempts: number;
}

/** A call that needed approval was approved or denied, or a question was answered. */
export interface Decision {
  type: "decision";
  /** The call's id, if a plan or `--yes` settled it with no request. */
  requestId: string;
  tool: string;
  approved: boolean;
  by: string;
  /** The id of the plan that covered it. */
  plan?: string;
  /** It was approved by `--yes`, unseen. */
  yes?: true;
}

export type EventBody =
  | TurnStarted
  | TurnStopped
  | { type: "user_message"; text: string; media: string[] }
  /** A piece of the reply that the model is writing. */
  | { type: "delta"; channel: "text" | "reasoning" | "code"; text: string }
  /** Takes back the deltas since the last `provider_metadata`. */
  | { type: "retract" }
  | { type: "reasoning"; text: string }
  | { type: "assistant_message"; text: string }
  | ProviderMetadata
  | ToolCall
  | ToolResult
  /** The last lines that the command of a running call has printed. They replace those of the call's earlier event. */
  | { type: "output"; id: string; parent?: string; text: string }
  /** A group of the model's direct calls has ended. Its journal holds their arguments and results whole. */
  | { type: "direct_calls"; id: string; journal: string }
  | { type: "log"; parent: string; text: string }
  | Retry
  /** A script's isolate was lost, and a new one replayed its journal. */
  | { type: "replay"; parent: string; calls: number; durationMs: number }
  /** An approval or a question waits for a person. */
  | { type: "approval"; request: PendingRequest }
  /** The plan of a script that waits for approval is ready. `sessionId` is a subagent's if the script is. */
  | { type: "plan"; sessionId: string; plan: PlanSummary }
  | Decision
  /** A person said what became of an uncertain call. */
  | { type: "resolution"; callId: string; tool: string; done: boolean; by: string }
  | { type: "notice"; level: "info" | "warning"; text: string }
  | { type: "error"; error: ErrorInfo };

/** `at` is in epoch milliseconds. */
export type TimedEvent = EventBody & { at: number };

/** An entry of a session's log. `seq` counts from 1, and skips only the old laps and logs that a long script has dropped. */
export type SessionEvent = TimedEvent & { seq: number };

/** The word for a call that the script did not make in the ordinary way. */
export function callMark({ reused, walk }: Pick<ToolCall, "reused" | "walk">): string | undefined {
  return reused ? "reused" : walk ? "read ahead" : undefined;
}

/** A call's summary, with its mark if it has one. */
export function markedSummary(call: Pick<ToolCall, "summary" | "reused" | "walk">): string {
  const mark = callMark(call);
  return mark ? `${call.summary} (${mark})` : call.summary;
}

/** The account of the last script that left work unfinished, after one more event. A refused amend leaves it as it was. */
export function accountAfter(account: Account | undefined, event: EventBody): Account | undefined {
  if (event.type === "resolution" && account) {
    const rest = { ...account };
    dropUncertain(rest, event.callId);
    return rest;
  }
  if (event.type !== "session" || event.state === "running") return account;
  const wasAmended = event.state === "completed" && event.reused !== undefined;
  return event.account ?? (wasAmended ? undefined : account);
}

/** The turn that a `rewindNotice` goes on from. Stored logs hold the words, so they must not change. */
export function turnAfterRewind(notice: string): number | undefined {
  const found = /^(?:Rewound|Undid a rewind): the conversation goes on from (?:its start|the end of turn (\d+))\./.exec(
    notice,
  );
  return found ? Number(found[1] ?? 0) : undefined;
}

export function describeResolution({ by, tool, callId, done }: Extract<EventBody, { type: "resolution" }>): string {
  return `${by} says that the call ${callId} (${tool}) ${done ? "took" : "did not take"} effect.`;
}

export function timed(event: EventBody, at: number = Date.now()): TimedEvent {
  // Adding a field to a spread copy is many times slower, and this runs twice for every read.
  return Object.assign({}, event, { at });
}
