// `import … from "perdure"`. Whatever is exported here is public, and tests/unit/public-surface.test.ts records it.

export { connect } from "./client.ts";
export type { ConnectOptions, Perdure, ScriptOptions } from "./client.ts";
export type { ApproveOptions, DecisionOptions, DenyOptions } from "./sessions/decisions.ts";
export type { SessionDetails } from "./sessions/details.ts";
export type { EventOptions } from "./sessions/events.ts";
export type { ForkOptions } from "./history/fork.ts";
export type { Prompt, PromptBlock } from "./media/index.ts";
export { SessionNotFound } from "./sessions/lookup.ts";
export type { SessionSummary, TurnResult } from "./sessions/lookup.ts";
export type { TurnOptions } from "./sessions/submit.ts";
export type { EventOf, Turn } from "./sessions/turn.ts";

export { UnavailableError, UsageError } from "../core/errors.ts";
export type { SessionEvent } from "../core/events.ts";
export type { RewindPlan, RewindRequest } from "../core/host/history/rewind-plan.ts";
export type { Json } from "../core/json.ts";
export type { Metrics } from "./insight/metrics.ts";
export type { PauseCause, PendingRequest, SessionState } from "../core/session.ts";
export type { SettingsInput as Settings } from "../core/settings/index.ts";
export type { Span } from "../core/spans.ts";
export type { ToolListing } from "../core/tool-listing.ts";
export type { Usage } from "../core/usage.ts";

export { defineTool, TransientError } from "../core/define-tool.ts";
export type { SessionInfo, ToolContext, ToolDefinition } from "../core/define-tool.ts";
export type { CommandDefinition, ExtensionApi, HookEvents } from "../core/extension.ts";
