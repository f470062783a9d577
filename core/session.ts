import type { ErrorInfo } from "./errors.ts";
import type { Hash, Json, JsonSchema } from "./json.ts";
import type { Directive, Lap, ScriptSummary } from "./ledger.ts";
import type { PlanApproval, PlanSummary, PreviewLanguage } from "./plan.ts";
import type { CallReceipt, CallRef } from "./protocol.ts";
import type { Language } from "./settings/scripts.ts";
import type { Outcome, Question } from "./tools.ts";
import type { ContentBlock, MediaBlock } from "./transcript.ts";
import { NO_USAGE, type Usage } from "./usage.ts";

// The shapes in this file are stored. A change to one needs a step in core/host/store/upgrade.ts.

export type StopState = "paused" | "completed" | "failed" | "cancelled";
export const SESSION_STATES = ["running", "waiting", "paused", "completed", "failed", "cancelled"] as const;
export type SessionState = (typeof SESSION_STATES)[number];

/** Whom a session acts for. Its subagents and forks act for the same. */
export interface Identity {
  /** The application's name for the person. A session with one gets no built-in tool that reaches the host. */
  user?: string;
  /** What the application's tools and hooks should know, such as a tenant or a role. The model does not see it. */
  context?: Json;
}

/** A session's own variables. They are sealed also in a store that is not encrypted. */
export interface SealedSecrets {
  names: string[];
  sealed: string;
}

/** The ids of the sessions that `eval` starts begin with this, so that a list can leave them out. */
export const SCORECARD_PREFIX = "scorecard-";

/** What is fixed when a session is made. */
export interface SessionOrigin extends Identity {
  id: string;
  /** The id was given, and not generated, so commands take it only whole. */
  hasChosenId?: boolean;
  workspace: string;
  taskQueue: string;
  /** 32 hex digits. */
  traceId: string;
  createdAt: number;
  /** Its workflow ends with its turn, because another waits for that, as a schedule does. */
  oneTurn?: boolean;
  /** For a job's run: the job's first template, and the version that ran. With `repairs`, it repairs that run instead. */
  job?: { template: Hash; version: number; repairs?: string };
  /** Set for a subagent. */
  parent?: { sessionId: string; rootId: string; callId: string; depth: number; resultSchema?: JsonSchema };
  /** For a fork: the session that it came from, as it then stood. */
  ancestors?: { sessionId: string; turn: number; step: number; lastEvent: number }[];
}

export interface Session extends SessionOrigin {
  /** The number of the last committed step. It never goes back. */
  step: number;
  checkpoint: Checkpoint;
  /** Rules that a person added by answering "always". */
  rules: string[];
  /** Those that were added for every session in its workspace. */
  projectRules: string[];
  /** Goes up each time that its secrets are replaced. */
  secretsVersion: number;
  /** Goes up with a cancel, the removal of a rule, or new secrets. None is a step, and a sprint must stop at each. */
  interruptions: number;
  lastEvent: number;
  lastInput: number;
  updatedAt: number;
}

/** What a conversation is at the end of a turn. Fork and rewind land on one. */
export interface Conversation {
  settings: Hash;
  /** The system prompt and tool definitions, frozen at the first model call. */
  prefix?: Hash;
  /** The functions and instructions that the model has been told of. */
  announced?: Hash;
  /** The head of the chain of messages. */
  transcript?: Hash;
  /** The index of what scripts have stored. */
  values?: Hash;
  /** The head of the last script's journal. */
  lastJournal?: Hash;
  /** The head of the chain of `LedgerPage`s. */
  ledger?: Hash;
  /** The whole text of the last logs that were cut for the model. */
  cutLogs?: Hash;
  /** The size of the last request and its reply, in tokens. */
  contextTokens: number;
}

export interface Checkpoint extends Conversation {
  state: "running" | StopState;
  title: string;
  preview: string;
  /** The number of the last input read. */
  inbox: number;
  /** Inputs that were read, and wait for the model's next step or a turn of their own. */
  queue: NumberedInput[];
  /** The step that carried out the last cancel, so that a retry of that activity cancels nothing more. */
  cancelledAt: number;
  /** Over all turns. */
  usage: Usage;
  /** The head of the chain of `TurnRecord`s. */
  pastTurns?: Hash;
  /** What the last step had to tell the session's webhook. */
  webhook?: Hash;
  /** The keys of direct calls that the ledger stopped. Each runs if the model asks for it again. */
  stoppedCalls?: string[];
  restored?: Restored;
  turn: TurnState;
}

/** A call that a session made after its store was saved, as Temporal's history has it. */
export type LostCall = CallReceipt & { summary: string };

/** The last time that a session was held because its store had been restored. */
export interface Restored {
  epoch: number;
  turn: number;
  /** Names its `LostCall`s. */
  calls: Hash;
  /** The positions of those that a script has asked for again. */
  taken: number[];
  /** How many more calls it may have made, in sprints that never told the history. */
  unseen?: number;
  /** While those were in doubt, a script had more than one call open. */
  hasOverlaps?: true;
}

/** The session's current or last turn. */
export interface TurnState {
  /** From 1. A session that has had no turn holds an empty turn 0. */
  number: number;
  kind: "prompt" | "script" | "compact";
  /** The end of the session's log when the turn began. */
  afterEvent: number;
  /** New at each start and resume. */
  runId: string;
  runStartedAt: number;
  /** Time used by earlier runs. */
  elapsedMs: number;
  yes: boolean;
  /** Who gave `--yes`. */
  yesBy?: string;
  usage: Usage;
  /** Model calls that no longer count towards `max_steps`, because a `resume` started the count again. */
  forgivenSteps: number;
  phase: Phase;
  streaks: Streaks;
  /** The run in which `fallback_model` took over. */
  fellBackIn?: string;
  /** The newest prompt that the turn has taken in. */
  lastPrompt?: { number: number; yes?: boolean };
  /** Of the calls since the turn began, or was last resumed after it had ended. */
  snapshot?: Snapshot;
  /** Calls whose effects lie outside the workspace. */
  remoteCalls?: string[];
  /** Subagents that the turn no longer waits for, and that the workflow is to cancel. */
  abandoned?: string[];
  /** Extensions had hooks when it ended, so they are told when the workflow ends. */
  hooked?: boolean;
  /** The JSON Schema that its value has to fit. */
  output?: Hash;
  text?: Hash;
  value?: Hash;
  error?: ErrorInfo;
  pause?: Pause;
  /** Of the user's own script, once it has ended. */
  script?: ScriptSummary;
  /** The user's own script has not begun: it is yet to, or failed its check, or was cancelled first. */
  hasNotRun?: boolean;
}

/** What a turn does next. A pause or a failure keeps the phase, so that a resume goes on from there. */
export type Phase =
  | { kind: "model" }
  | { kind: "compact" }
  /** The user's own script is to start. `source` names a `ScriptSource`. */
  | { kind: "submitted"; source: Hash }
  /** The next of the model's calls is to start. */
  | { kind: "round"; round: Round }
  /** The user's own script has no round. */
  | { kind: "script"; run: ScriptRun; round?: Round }
  | { kind: "done" };

/** One reply's calls and their results so far. The results enter the transcript together, as one message. */
export interface Round {
  reply: Hash;
  results?: Hash;
  /** It waited for a process, so doing the same again is no loop. */
  waited?: boolean;
  /** Ids of the commands that it ran. They differ each time, also in a loop. */
  processIds?: string[];
  /** The conversation is to be compacted once the calls are answered. */
  thenCompact?: boolean;
}

/** What has happened several times in a row. Each has a limit, so that a turn cannot go round for ever. */
interface Streaks {
  /** Replies that had to be thrown away. */
  discarded: number;
  /** Compactions since the model last replied. */
  compactions: number;
  /** Final replies that did not fit the turn's output schema. */
  misfits?: number;
  /** Rounds with the same calls and results. */
  repeats?: { signature: Hash; count: number };
}

/** A pause was asked for, the model is in a loop or keeps failing, the store was restored, or the turn reached the limit that the setting of this name sets. */
export const PAUSE_CAUSES = [
  "request",
  "loop",
  "model",
  "restored",
  "max_steps",
  "max_tokens",
  "max_cost",
  "max_seconds",
] as const;
export type PauseCause = (typeof PAUSE_CAUSES)[number];

export interface Pause {
  cause: PauseCause;
  /** For people: what happened, and how to go on. */
  reason: string;
}

/** Snapshots of the workspace around a time in which calls ran. `after` is missing while they still do. */
type CallInterval = { tree: string; after?: string };

/** A turn's latest interval and its `others`, or why it has none. */
export type Snapshot = (CallInterval & { others?: CallInterval[] }) | { off: string };

export function intervalsOf(snapshot: Snapshot | undefined): CallInterval[] {
  if (!snapshot || "off" in snapshot) return [];
  const { others = [], ...latest } = snapshot;
  return [latest, ...others];
}

/** A finished turn. */
export interface TurnRecord {
  number: number;
  step: number;
  conversation: Conversation;
  snapshot?: Snapshot;
  remoteCalls?: string[];
}

/** A script in progress, or a group of the model's direct calls, which runs the same way. */
export interface ScriptRun {
  /** Its calls' ids are this, a dot and their ordinal. */
  id: string;
  summary: string;
  /** Ids of the model's calls that it answers. None for the user's own script. */
  answers: string[];
  direct: boolean;
  /** The `name` in its `tool_call` and `tool_result` events. */
  name: string;
  /** It runs in CPython, so it cannot be walked. */
  isProcess?: boolean;
  /** It failed its check, so nothing of it ran. */
  refused?: boolean;
  startedAt: number;
  journal: Hash;
  /** About how large the results in its journal are. */
  bytes: number;
  /** Released to the workflow, and not yet seen by the script. */
  open: CallRef[];
  /** How many calls it has released in all. */
  released?: number;
  subagents: string[];
  wakeAt?: number;
  parked: boolean;
  ready: boolean;
  /** Set once it has failed; it then only waits for its open calls. */
  error?: ErrorInfo & { line?: number };
  logs: ScriptLogs;
  /** Set from the first `continue_with` on, and for the amend of a later lap. */
  lap?: LapState;
  /** The first few names of the outside events that it waits for. */
  awaitedEvents?: string[];
  directive?: Directive;
  /** For an amend: the job that it goes on with, and how many results of effects it has reused. */
  job?: string;
  reused?: number;
  /** It has started an effect. */
  hasActed?: boolean;
  /** An effect or a remote read has failed or is uncertain, so an amend would have something to do. */
  hasFailures?: boolean;
  /** The first few calls that were refused, and how many there were. */
  refusals?: { count: number; first: string[] };
  /** It has asked for an approval since its last plan was made. */
  isPlanDue?: boolean;
  /** A call other than `previous_results` has completed, so a later script may want its results. */
  hasResults?: boolean;
  attachments: MediaBlock[];
  notes: string[];
}

interface ScriptLogs {
  /** What the model is shown, and how many characters lie between the two. */
  head: string;
  tail: string;
  omitted: number;
  /** The session's log holds them after this event. */
  after?: number;
  /** How many characters were logged, and how many of the oldest have been dropped since. */
  total?: number;
  dropped?: number;
}

/** Where a session stood just before one of its script's laps began. */
export interface LapMark {
  lap: number;
  step: number;
  event: number;
  at: number;
  /** The `total` of its logs. */
  logged: number;
}

export interface LapState extends Lap {
  /** It has had no slice yet. */
  isNew?: boolean;
  /** What came before this stays for good. */
  floor?: LapMark;
  /** What came before this is the next to be dropped. */
  mark?: LapMark;
}

export interface ScriptSource {
  language: Language;
  source: string;
  input: Json;
  /** For display, such as the file's name. */
  name: string;
  /** In place of a first line. */
  directive?: Directive;
}

/** A script whose plan was approved before it began, as a repair's is. */
export type ApprovedScript = ScriptSource & { approval?: PlanApproval };

/** What a client asks of a session. `content` names `ContentBlock[]`, and `script` a `ScriptSource`. */
export type Input = { yes?: boolean; by?: string; settings?: Hash; output?: Hash } & (
  | { kind: "prompt"; content: Hash }
  | { kind: "script"; script: Hash }
  | { kind: "compact" }
  | { kind: "resume" }
  /** `--yes` for the rest of the turn that runs. */
  | { kind: "approve" }
);

export type NumberedInput = Input & { number: number };

export type PromptContent = ContentBlock[];

/** Something that a call waits for from a person or a subagent. */
export type Request = { id: string; sessionId: string; callId: string; tool: string; arguments: Json } & (
  | {
      kind: "approval";
      /** The command or diff. */
      preview: string;
      previewLanguage?: PreviewLanguage;
      /** Set if `preview` or `arguments` is shortened. It names a record with both of them whole. */
      shortened?: Hash;
      /** What the whole script is about to do. It joins the request when it is ready, if there is more than this call. */
      plan?: PlanSummary;
      /** Its script runs in CPython, so no plan will come. */
      hasNoPlan?: true;
      /** What answering "always" adds to the session. */
      rules: string[];
      /** For a tool of an MCP server: the rule that would allow all of that server's. */
      serverRule?: string;
      expiresAt?: number;
    }
  | ({ kind: "question" } & Question)
  | { kind: "subagent"; childId: string }
);

export type PendingRequest = Exclude<Request, { kind: "subagent" }>;

/** An approval is granted by any `ok` outcome. A subagent's answer carries what it used. */
export interface Answer {
  outcome: Outcome;
  by: string;
  at: number;
  usage?: Usage;
  /** The id of the plan through which it was given. */
  plan?: string;
}

export function emptyTurn(number: number, kind: TurnState["kind"], afterEvent: number): TurnState {
  return {
    number,
    kind,
    afterEvent,
    runId: "",
    runStartedAt: 0,
    elapsedMs: 0,
    yes: false,
    usage: NO_USAGE,
    forgivenSteps: 0,
    phase: { kind: "done" },
    streaks: { discarded: 0, compactions: 0 },
  };
}

export function firstCheckpoint(settings: Hash, title: string): Checkpoint {
  const turn = emptyTurn(0, "prompt", 0);
  const counters = { contextTokens: 0, inbox: 0, cancelledAt: 0, usage: NO_USAGE };
  return { state: "completed", title, preview: "", settings, queue: [], turn, ...counters };
}

export function conversationOf(checkpoint: Conversation): Conversation {
  const { settings, prefix, announced, transcript, values, lastJournal, ledger, cutLogs, contextTokens } = checkpoint;
  return { settings, prefix, announced, transcript, values, lastJournal, ledger, cutLogs, contextTokens };
}

/** Whether the session has work that needs no `resume`, counting inputs that its workflow has yet to read. */
export function isActive({ checkpoint, lastInput }: Pick<Session, "checkpoint" | "lastInput">): boolean {
  if (checkpoint.state === "running" || lastInput > checkpoint.inbox) return true;
  return checkpoint.state !== "paused" && checkpoint.queue.length > 0;
}

export function identityOf({ user, context }: Identity): Identity {
  return { ...(user !== undefined && { user }), ...(context !== undefined && { context }) };
}

/** The session that a person started: itself, unless it is a subagent. */
export function rootOf(session: SessionOrigin): string {
  return session.parent?.rootId ?? session.id;
}
