// `import … from "perdure"`. Whatever is exported here is public, and tests/unit/public-surface.test.ts records it.
// The front ends in this folder import nothing else of the library.

export { backtestFiles, connect, openInstallation, replayFile } from "./client.ts";
export type { Perdure, ScriptOptions } from "./client.ts";
export { restrictSettings } from "./config/merge.ts";
export type { ForkOptions } from "./history/fork.ts";
export type { WholeCall } from "./insight/call.ts";
export type { ScriptMedia } from "./insight/media.ts";
export type { SessionMessage, TurnMessages } from "./insight/messages.ts";
export type { BacktestOptions } from "./insight/backtest.ts";
export type { Figures, Metrics } from "./insight/metrics.ts";
export type { Replay, ReplayEntry, ReplayOptions } from "./insight/replay.ts";
export type { ExtensionReport } from "./installation/extensions.ts";
export type { Installation } from "./installation/index.ts";
export type { ConfiguredServer, ServerOptions } from "./installation/mcp-servers.ts";
export { promptSchema } from "./media/prompt.ts";
export type { Prompt, PromptBlock } from "./media/prompt.ts";
export { RepairOpen, ScheduleNotFound } from "./schedules/errors.ts";
export type { ScheduleChanges, ScheduleOptions } from "./schedules/index.ts";
export type { JobRun, JobVersion, Proposal, ScheduleDetails, ScheduleSummary } from "./schedules/lookup.ts";
export type { JobRunOptions } from "./schedules/start.ts";
export type { Job } from "./schedules/version.ts";
export type { AmendOptions, ResolveOptions } from "./sessions/amend.ts";
export type { ConnectOptions } from "./sessions/backend.ts";
export type { AttachOptions } from "./sessions/control.ts";
export type { ApproveOptions, DecisionOptions, DenyOptions } from "./sessions/decisions.ts";
export type { QueuedInput, SessionDetails } from "./sessions/details.ts";
export type { EmitOptions, EmitResult } from "./sessions/emit.ts";
export type { EventOptions } from "./sessions/events.ts";
export type { Download } from "./sessions/files.ts";
export type { HostOptions } from "./sessions/host.ts";
export { IdempotencyKeyReused } from "./sessions/idempotency.ts";
export { NothingToResume, SessionNotFound } from "./sessions/lookup.ts";
export type { SessionSummary, TurnResult } from "./sessions/lookup.ts";
export type { Outlook, OutlookOptions } from "./sessions/outlook.ts";
export type { TypedResult } from "./sessions/output.ts";
export type { Permission, PermissionOptions } from "./sessions/permissions.ts";
export type { PlanOptions } from "./sessions/plans.ts";
export type {
  DecisionRecord,
  DecisionsOptions,
  InboxEntry,
  InboxOptions,
  ListedSession,
  ListOptions,
  PeriodOptions,
  UserCost,
} from "./sessions/queries.ts";
export type { TurnOptions } from "./sessions/submit.ts";
export type { SettingsOptions } from "./sessions/turn-settings.ts";
export type { EventOf, Turn } from "./sessions/turn.ts";
export type { SessionStatus } from "./sessions/watch.ts";
export type { Check } from "./stack/doctor/index.ts";
export type { StackStatus } from "./stack/index.ts";

export type { Backtest, BacktestDifference, BacktestRun } from "../core/backtest.ts";
export { FileRefused } from "../core/workspace-files.ts";
export { UnavailableError, UsageError } from "../core/errors.ts";
export type { SessionEvent } from "../core/events.ts";
export { describeRewind } from "../core/host/history/rewind-plan.ts";
export type { RewindPlan, RewindRequest } from "../core/host/history/rewind-plan.ts";
export { StoreError } from "../core/host/store/database.ts";
export type { Capabilities } from "../core/host/models/capabilities.ts";
export type { SandboxInfo } from "../core/slash-reports.ts";
export type { Json } from "../core/json.ts";
export type { Account, AmendPreview, UncertainCall } from "../core/ledger.ts";
export { describeCounts, summarizePlan } from "../core/plan.ts";
export type { Plan, PlannedCall, PlanSummary } from "../core/plan.ts";
export type { PauseCause, PendingRequest, SessionState } from "../core/session.ts";
export type { SettingsInput as Settings } from "../core/settings/index.ts";
export type { ChangedFile, Changes, DiffOptions } from "../core/changes.ts";
export type { McpStatus } from "../core/mcp-status.ts";
export type { CommandInfo, CommandReply } from "../core/slash.ts";
export type { Span } from "../core/spans.ts";
export type { ToolListing, ToolSearch } from "../core/tool-listing.ts";
export type { Usage } from "../core/usage.ts";
export type { FileListing, WorkspaceFile } from "../core/workspace-files.ts";

export { defineTool, TransientError } from "../core/define-tool.ts";
export type { SessionInfo, ToolContext, ToolDefinition } from "../core/define-tool.ts";
export type { CommandDefinition, ExtensionApi, HookEvents } from "../core/extension.ts";
