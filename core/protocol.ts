// What workflows, activities and clients say to each other through Temporal. All of it lands in histories, so it is small.

import type { Hash } from "./json.ts";
import type { Outcome } from "./tools.ts";

export const CONVERSATION_WORKFLOW = "conversation";
export const HOST_COMMAND_WORKFLOW = "hostCommand";
export const WEBHOOK_WORKFLOW = "webhook";

/** A delivery's workflow is named after its report, so that one which is started twice is sent once. */
export function webhookWorkflowId(report: Hash): string {
  return `webhook-${report.slice(0, 32)}`;
}

/** `wake` says that the store holds something new: a prompt (it carries the input's number), an answer or an event. */
export type SignalName = "cancel" | "pause" | "resume" | "wake";

/** What the signal `emit` brought, unchecked. `id` is its key if it has none, so that a retry does not store it twice. */
export interface SignalledEvent {
  id: string;
  event: unknown;
}

/** A call that the workflow is to run. */
export interface CallRef {
  id: string;
  /** The id that its tool gets. A call of format 1 has only `id`. */
  callId?: string;
  summary: string;
  /** A retry could only report `OutcomeUnknown`, so the workflow waits for this call before it continues as new. */
  once?: true;
  /** It is likely to be quick, and may run in a sprint. */
  quick?: true;
}

/** What the history keeps of a call that has ended. If the store is restored, this is all that is left of it. */
export interface CallReceipt {
  callId: string;
  /** Left out if it is large. */
  outcome?: Outcome;
  /** The business key that it has used up. */
  operation?: KeyUse;
}

/** A sprint makes no more calls than this, which bounds what the history misses if it is cut off. */
export const CALLS_IN_A_SPRINT = 300;

/** Asks for a sprint: one activity for these calls, the slice after them, and the quick calls that follow. */
export interface SprintRequest extends StepRef {
  ids: string[];
  /** Calls whose own activities have ended. */
  finished: string[];
}

export interface SprintEnd extends Position {
  /** Calls that turned out to be slow, to wait or to fail. Each needs an activity of its own. */
  left?: string[];
  /** Calls that have an outcome, of which their own activities are to tell before the script's next slice. */
  due?: string[];
  /** The calls that it ended, each with the last step at which it was open. Missing if they are not all known. */
  made?: (CallReceipt & { summary: string; step: number })[];
}

/** What the first call under a business key fixed. */
export interface KeyUse {
  /** A digest of the tool's name and the key. */
  id: string;
  /** A digest of the arguments. */
  args: string;
  sessionId: string;
  user?: string;
  /** As the tool was given it. */
  callId: string;
}

/** Says whose steps a number counts: the session's, by the start of its trace id, in one epoch of its store. */
export interface Stamp {
  trace: string;
  epoch: number;
}

export interface ScriptWaits {
  kind: "script";
  summary: string;
  /** A bounded window of the script's calls. The rest stay in its journal. */
  calls: CallRef[];
  /** Ids of the sessions that run its subagents. */
  subagents: string[];
  /** The earliest deadline among its timers, in epoch milliseconds. */
  wakeAt?: number;
  /** It waits for a person, a subagent or an outside event, so a `wake` may let it go on. */
  parked: boolean;
  /** It can go on at once. */
  ready: boolean;
}

export interface Stopped {
  kind: "stopped";
  state: "paused" | "completed" | "failed" | "cancelled";
  /** How long the workflow stays open for signals. Without it, there is no limit. */
  lingerMs?: number;
  /** Inputs wait in the store for a turn of their own. */
  more: boolean;
  /** Extensions are to be told when the workflow ends. */
  hooked?: boolean;
}

/** Where a session stands after its last committed step, and so what its workflow does next. */
export interface Position {
  step: number;
  /** The number of the last input read. */
  inbox: number;
  title: string;
  /** About 2 KB on what the step did, for people who read the history. */
  preview: string;
  next: { kind: "model"; summary: string } | ScriptWaits | Stopped;
  /** The session to wake when this one stops. */
  parent?: string;
  /** Subagents whose caller no longer waits for them. */
  abandoned?: string[];
  /** The address of a report that this step made for the session's webhook. */
  webhook?: string;
  /** What the worker asks for its activities. Only `openSession` sets it. */
  heartbeatTimeoutMs?: number;
  /** Format 1 had none. */
  stamp?: Stamp;
  /** Of the call that ran in the same activity. */
  receipt?: CallReceipt;
}

/** Identifies the step to take: the one after the session's step number `after`. */
export interface StepRef {
  sessionId: string;
  after: number;
  stamp?: Stamp;
}

/** Bounds how long a session stands still when its worker dies in the middle of a workflow task. */
export const WORKFLOW_TASK_TIMEOUT_MS = 5000;

/** Bounds how long a session stands still when its worker dies in the middle of an activity. */
export const DEFAULT_HEARTBEAT_TIMEOUT_MS = 5000;
