// The shapes of answers, for the OpenAPI document. `Described` ties each to the client's own type.

import { z } from "zod";
import { PAUSE_CAUSES, SESSION_STATES } from "../../core/session.ts";
import type {
  AmendPreview,
  DecisionRecord,
  FileListing,
  InboxEntry,
  Plan,
  PlannedCall,
  RewindPlan,
  SessionDetails,
  SessionMessage,
  SessionSummary,
  TurnMessages,
  TurnResult,
  UncertainCall,
  UserCost,
  WholeCall,
  WorkspaceFile,
} from "../index.ts";

/** Fails to compile when the type gains a field that its schema lacks. */
export type Described<Type> = Record<keyof Type, z.ZodType>;

const state = z.enum(SESSION_STATES);
const error = z.looseObject({ name: z.string(), message: z.string() }).meta({ id: "Error" });

const usage = z
  .object({
    steps: z.int().describe("Model calls."),
    inputTokens: z.int(),
    outputTokens: z.int(),
    cacheReadTokens: z.int(),
    cacheWriteTokens: z.int(),
    cost: z.number().nullable().describe("US dollars, or null when a price is unknown."),
  } satisfies Described<TurnResult["usage"]>)
  .meta({ id: "Usage" });

const pending = z
  .looseObject({ id: z.string(), kind: z.enum(["approval", "question"]), tool: z.string(), arguments: z.unknown() })
  .meta({ id: "PendingRequest" });

const uncertainCall = z
  .object({
    id: z.string(),
    tool: z.string(),
    summary: z.string(),
    cause: z.string(),
  } satisfies Described<UncertainCall>)
  .meta({ id: "UncertainCall" });
const listedCall = { tool: z.string(), arguments: z.unknown(), summary: z.string() };
const listedCalls = z.array(z.object(listedCall));

const turnFields = {
  sessionId: z.string(),
  state,
  text: z.string().describe("The model's last words."),
  value: z.unknown().describe("What a script returned."),
  error: error.nullable(),
  reason: z.string().nullable().describe("Why the turn is paused."),
  pauseCause: z.enum(PAUSE_CAUSES).nullable(),
  usage,
  pending: z.array(pending),
  reused: z.int().optional().describe("For an amend: the effects that got their recorded result."),
  account: z
    .object({
      done: z.array(z.string()),
      failed: z.array(z.string()),
      uncertain: z.array(uncertainCall),
      uncertainCount: z.int(),
      needsForce: z.literal(true).optional(),
    })
    .optional()
    .describe("For a script that left effects unfinished."),
} satisfies Described<TurnResult>;

export const denied: z.ZodType = z.literal(true).optional().describe("It failed only because a call was denied.");

const summaryFields = {
  sessionId: z.string(),
  title: z.string(),
  state,
  workspace: z.string(),
  user: z.string().nullable(),
  awaitedEvents: z.array(z.string()).optional().describe("Outside events that its script waits for."),
  denied,
  turns: z.int(),
  usage,
  createdAt: z.string(),
  updatedAt: z.string(),
} satisfies Described<SessionSummary>;

export const errorReply: z.ZodType = z.object({ error });
export const turnReply: z.ZodType = z.object(turnFields).meta({ id: "Turn" });
export const decisionReply: z.ZodType = z
  .object({ ...turnFields, settled: z.array(z.string()).describe("Requests' ids.") })
  .meta({ id: "Decision" });
export const requestReply: z.ZodType = pending;
export const uncertainCallReply: z.ZodType = uncertainCall;
export const planReply: z.ZodType = z
  .object({
    id: z.string(),
    complete: z.boolean(),
    reason: z.string().optional().describe("Why it is not complete."),
    calls: z.array(
      z.object({
        ...listedCall,
        firm: z.boolean().describe("Whether approving the plan covers it."),
        preview: z.string().describe("The whole command, request or diff."),
        previewLanguage: z.string().optional(),
        verdict: z.enum(["ask", "allow", "deny"]),
      } satisfies Described<PlannedCall>),
    ),
  } satisfies Described<Plan>)
  .meta({ id: "Plan" });
export const amendPreviewReply: z.ZodType = z
  .object({
    complete: z.boolean(),
    refusal: z.string().nullable().describe("Why the amend would do nothing without `force`."),
    reused: listedCalls,
    uncertain: listedCalls,
    runAgain: listedCalls,
    new: listedCalls,
    noLongerMade: listedCalls,
  } satisfies Described<AmendPreview>)
  .meta({ id: "AmendPreview" });

const row = {
  user: summaryFields.user,
  cursor: z.string().describe("Give the last row's as `after` for the next page."),
};
export const listReply: z.ZodType = z.array(z.object({ ...summaryFields, ...row }).meta({ id: "SessionSummary" }));
export const inboxReply: z.ZodType = z.array(
  z
    .object({
      ...row,
      sessionId: z.string(),
      title: z.string(),
      askedAt: z.string(),
      request: pending,
      count: z.int().describe("How many requests of its session are in this inbox."),
    } satisfies Described<InboxEntry>)
    .meta({ id: "InboxEntry" }),
);
export const costsReply: z.ZodType = z.array(
  z.object({ ...row, usage } satisfies Described<UserCost>).meta({ id: "UserCost" }),
);
export const decisionsReply: z.ZodType = z.array(
  z
    .object({
      ...row,
      at: z.string(),
      sessionId: z.string(),
      kind: z.enum(["approval", "question", "yes", "resolution"]),
      tool: z.string(),
      approved: z.boolean(),
      by: z.string(),
      plan: z.string().optional(),
      callId: z.string().optional(),
      arguments: z.unknown().optional(),
      answer: z.unknown().optional(),
      reason: z.string().optional(),
    } satisfies Described<DecisionRecord>)
    .meta({ id: "DecisionRecord" }),
);

const message = z.object({
  role: z.enum(["user", "assistant"]),
  text: z.string(),
  media: z.array(z.string()),
  script: z.object({ language: z.string(), source: z.string() }).optional(),
  seq: z.int(),
  at: z.string(),
} satisfies Described<SessionMessage>);
export const messagesReply: z.ZodType = z.array(
  z
    .object({
      turn: z.int(),
      state,
      inherited: z.boolean().describe("It came before a fork, so its events are in an ancestor's log."),
      firstEvent: z.int(),
      lastEvent: z.int(),
      messages: z.array(message),
      value: z.unknown(),
      error: error.nullable(),
    } satisfies Described<TurnMessages>)
    .meta({ id: "TurnMessages" }),
);
export const callReply: z.ZodType = z
  .object({
    id: z.string(),
    tool: z.string(),
    arguments: z.unknown(),
    outcome: z.looseObject({ ok: z.boolean(), value: z.unknown().optional(), error: error.optional() }).nullable(),
  } satisfies Described<WholeCall>)
  .meta({ id: "Call" });
export const rewindReply: z.ZodType = z
  .object({
    sessionId: z.string(),
    number: z.int().describe("Give it as `undo` to take this rewind back."),
    step: z.int(),
    fromTurn: z.int(),
    toTurn: z.int(),
    files: z.array(z.object({ path: z.string(), action: z.enum(["create", "restore", "delete"]) })),
    kept: z.array(z.string()).describe("What it cannot take back."),
    applied: z.boolean(),
  } satisfies Described<RewindPlan>)
  .meta({ id: "Rewind" });

export const fileReply: z.ZodType = z
  .object({ path: z.string(), bytes: z.int(), modifiedAt: z.string() } satisfies Described<WorkspaceFile>)
  .meta({ id: "File" });
export const fileListReply: z.ZodType = z.object({
  files: z.array(fileReply),
  truncated: z.boolean(),
} satisfies Described<FileListing>);

export const detailsReply: z.ZodType = z
  .looseObject({
    ...summaryFields,
    ...turnFields,
    turnKind: z.enum(["prompt", "script", "compact"]),
    queued: z.array(z.object({ kind: z.enum(["prompt", "script"]), text: z.string(), media: z.array(z.string()) })),
    totalUsage: usage,
    provider: z.string().nullable(),
    model: z.string().nullable(),
    traceId: z.string(),
    runId: z.string(),
    taskQueue: z.string(),
    lastEvent: z.int().describe("The seq of the newest event."),
    sandbox: z
      .object({
        id: z.string(),
        provider: z.string(),
        state: z.enum(["running", "stopped", "missing", "unknown"]),
        links: z.array(z.object({ port: z.int(), url: z.string() })),
      })
      .nullable(),
    processes: z.array(z.looseObject({})),
    uiUrl: z.string().nullable(),
  } satisfies Described<SessionDetails>)
  .meta({ id: "Session" });

export const eventsReply: z.ZodType = z.array(
  z.looseObject({ seq: z.int(), at: z.number(), type: z.string() }).meta({ id: "Event" }),
);
