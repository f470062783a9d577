import type { ZodSchema } from "../core/define-tool.ts";
import type { SessionEvent } from "../core/events.ts";
import type { ExportLine } from "./history/export-format.ts";
import type { RewindPlan, RewindRequest } from "../core/host/history/rewind-plan.ts";
import type { Json } from "../core/json.ts";
import type { Metrics } from "./insight/metrics.ts";
import type { PendingRequest, Session } from "../core/session.ts";
import type { Span } from "../core/spans.ts";
import type { ToolListing, ToolSearch } from "../core/tool-listing.ts";
import { type Backend, type ConnectOptions, openBackend } from "./sessions/backend.ts";
import type { AmendPreview, UncertainCall } from "../core/ledger.ts";
import type { Plan } from "../core/plan.ts";
import { amend, type AmendOptions, resolveCall, type ResolveOptions } from "./sessions/amend.ts";
import { listPermissions, type Permission, type PermissionOptions, removePermission } from "./sessions/permissions.ts";
import { planOf, type PlanOptions } from "./sessions/plans.ts";
import { attach, type AttachOptions, resume, stop } from "./sessions/control.ts";
import {
  answer,
  approve,
  type ApproveOptions,
  type DecisionOptions,
  deny,
  type DenyOptions,
  wholeRequest,
} from "./sessions/decisions.ts";
import { detailsOf, type SessionDetails } from "./sessions/details.ts";
import { emit, type EmitOptions, type EmitResult } from "./sessions/emit.ts";
import { type EventOptions, readEvents } from "./sessions/events.ts";
import type { DeleteOptions, DeleteResult, GcOptions, GcResult } from "./history/delete.ts";
import type { ForkOptions } from "./history/fork.ts";
import type { ImportOptions, ImportResult } from "./history/import.ts";
import { findRoot } from "./history/root.ts";
import { callHost, type HostOptions } from "./sessions/host.ts";
import type { Prompt } from "./media/prompt.ts";
import {
  completeId,
  currentResult,
  findSession,
  type SessionSummary,
  summaryOf,
  type TurnResult,
} from "./sessions/lookup.ts";
import { type ScriptDetails, scriptSource, scriptWork, submit, type TurnOptions } from "./sessions/submit.ts";
import type { TypedResult } from "./sessions/output.ts";
import type { Turn } from "./sessions/turn.ts";
import {
  type Download,
  download,
  listFiles,
  removeFile,
  type Upload,
  upload,
  withFilesSaved,
  workspacesFolder,
} from "./sessions/files.ts";
import {
  type DecisionRecord,
  type DecisionsOptions,
  type InboxEntry,
  type InboxOptions,
  listCosts,
  listDecisions,
  type ListedSession,
  listInbox,
  type ListOptions,
  listSessions,
  type PeriodOptions,
  type UserCost,
} from "./sessions/queries.ts";
import type { FileListing, WorkspaceFile } from "../core/workspace-files.ts";
import type { WholeCall } from "./insight/call.ts";
import type { ScriptMedia } from "./insight/media.ts";
import type { MessageOptions, TurnMessages } from "./insight/messages.ts";
import type { Changes, DiffOptions } from "../core/changes.ts";
import type { McpStatus } from "../core/mcp-status.ts";
import type { CommandInfo, CommandReply } from "../core/slash.ts";
import { inheritedEvents } from "./history/inherited.ts";
import type { Replay, ReplayOptions } from "./insight/replay.ts";
import type { Backtest } from "../core/backtest.ts";
import type { BacktestOptions } from "./insight/backtest.ts";
import type { SavedSchedule, ScheduleChanges, ScheduleOptions } from "./schedules/index.ts";
import type { ScheduleDetails, ScheduleSummary } from "./schedules/lookup.ts";
import type { JobRunOptions } from "./schedules/start.ts";
import type { Job } from "./schedules/version.ts";
import type { Capabilities } from "../core/host/models/capabilities.ts";
import type { ModelChoice } from "../core/host/models/choice.ts";
import { modelCapabilities, type Outlook, outlookOf, type OutlookOptions } from "./sessions/outlook.ts";
import { type SessionStatus, watchSession, whilePending } from "./sessions/watch.ts";
import type { Recording } from "./insight/recording.ts";
import { Installation } from "./installation/index.ts";
import { checked } from "./options.ts";
import { UsageError } from "../core/errors.ts";

type Typed<Value> = { output: ZodSchema<Value> };

export interface ScriptOptions extends TurnOptions, ScriptDetails {}

export async function connect(options: ConnectOptions = {}): Promise<Perdure> {
  return new Perdure(await openBackend(checked("connect", options)));
}

/** `env` names the home. Default: `process.env`. */
export async function openInstallation(options: Pick<ConnectOptions, "env"> = {}): Promise<Installation> {
  return new Installation(checked("connect", options).env ?? process.env);
}

/** Like `Perdure.replay`, for a session that was exported. It needs no home and no store. */
export async function replayFile(path: string, options: ReplayOptions = {}): Promise<Replay> {
  return replayOf(await (await import("./insight/recording.ts")).recordingInFile(path), options);
}

/** Like `Perdure.backtest`, for sessions that were exported. It needs no home and no store. */
export async function backtestFiles(
  source: string,
  paths: string[],
  options: Pick<BacktestOptions, "language"> = {},
): Promise<Backtest> {
  const { language } = checked("backtestFiles", options);
  return (await import("./insight/backtest.ts")).backtestInFiles(source, paths, language);
}

async function replayOf(recording: Recording, options: ReplayOptions): Promise<Replay> {
  return {
    sessionId: recording.sessionId,
    entries: (await import("./insight/replay.ts")).replay(recording, checked("replay", options)),
  };
}

/** The client that every front end uses. It takes ids only whole. */
export class Perdure implements AsyncDisposable {
  /** The folder of Perdure's own files: `PERDURE_HOME`. */
  readonly home: string;
  readonly #backend: Backend;

  /** @internal */
  constructor(backend: Backend) {
    this.home = backend.home;
    this.#backend = backend;
  }

  /** Runs a prompt until its turn ends, pauses or waits for a person. */
  run<Value>(prompt: Prompt, options: TurnOptions & Typed<Value>): Promise<TypedResult<Value>>;
  run(prompt: Prompt, options?: TurnOptions): Promise<TurnResult>;
  async run(prompt: Prompt, options?: TurnOptions): Promise<unknown> {
    return (await this.start(prompt, options)).result();
  }

  /** Runs a script with no model. */
  runScript<Value>(source: string, options: ScriptOptions & Typed<Value>): Promise<TypedResult<Value>>;
  runScript(source: string, options?: ScriptOptions): Promise<TurnResult>;
  async runScript(source: string, options?: ScriptOptions): Promise<unknown> {
    return (await this.startScript(source, options)).result();
  }

  start<Value>(prompt: Prompt, options: TurnOptions & Typed<Value>): Promise<Turn<TypedResult<Value>>>;
  start(prompt: Prompt, options?: TurnOptions): Promise<Turn>;
  async start(prompt: Prompt, options: TurnOptions = {}): Promise<Turn<unknown>> {
    const saved = await withFilesSaved(this.#backend, prompt, checked("turn", options));
    return submit(this.#backend, { kind: "prompt", prompt: saved }, options);
  }

  startScript<Value>(source: string, options: ScriptOptions & Typed<Value>): Promise<Turn<TypedResult<Value>>>;
  startScript(source: string, options?: ScriptOptions): Promise<Turn>;
  async startScript(source: string, options: ScriptOptions = {}): Promise<Turn<unknown>> {
    return submit(this.#backend, scriptWork(source, checked("script", options)), options);
  }

  /** Adds a turn. During a turn, the prompt reaches the model at its next step. */
  send<Value>(
    sessionId: string,
    prompt: Prompt,
    options: TurnOptions & Typed<Value>,
  ): Promise<Turn<TypedResult<Value>>>;
  send(sessionId: string, prompt: Prompt, options?: TurnOptions): Promise<Turn>;
  async send(sessionId: string, prompt: Prompt, options: TurnOptions = {}): Promise<Turn<unknown>> {
    return this.start(prompt, await this.#continuing(sessionId, options));
  }

  /** Follows the current turn from its start, or gives the last one again. */
  async attach(sessionId: string, options: AttachOptions = {}): Promise<Turn> {
    return attach(this.#backend, await this.#find(sessionId), checked("attach", options));
  }

  /** Stops the turn and its foreground commands, and keeps the session. */
  async cancel(sessionId: string): Promise<TurnResult> {
    return stop(this.#backend, await this.#find(sessionId), "cancel");
  }

  /** Lets running calls finish and starts no more. While they take long, the state that it returns is still `running`. */
  async pause(sessionId: string): Promise<TurnResult> {
    return stop(this.#backend, await this.#find(sessionId), "pause");
  }

  /** Goes on from the checkpoint. A failed script is amended unchanged. A prompt cancels the turn and starts another. */
  async resume(sessionId: string, prompt?: Prompt, options: TurnOptions = {}): Promise<Turn> {
    const continuing = await this.#continuing(sessionId, options);
    const saved = prompt && (await withFilesSaved(this.#backend, prompt, continuing));
    return resume(this.#backend, await this.#find(sessionId), saved, continuing);
  }

  /** Runs a fixed script in place of the one that failed, reusing all that it had done. With `dryRun`, only looks. */
  amend(sessionId: string, source: string, options: AmendOptions & { dryRun: true }): Promise<AmendPreview>;
  amend(sessionId: string, source: string, options?: AmendOptions & { dryRun?: false }): Promise<Turn>;
  async amend(sessionId: string, source: string, options: AmendOptions = {}): Promise<Turn | AmendPreview> {
    return amend(this.#backend, await this.#find(sessionId), source, checked("amend", options));
  }

  /** Says what became of a call that may or may not have taken effect, and returns that call. */
  async resolve(sessionId: string, options: ResolveOptions): Promise<UncertainCall> {
    return resolveCall(this.#backend, await this.#find(sessionId), checked("resolve", options));
  }

  /** What the script that waits for approval is about to do. `approve` takes its id. */
  async plan(sessionId: string, options: PlanOptions = {}): Promise<Plan> {
    return planOf(this.#backend, await this.#find(sessionId), checked("plan", options));
  }

  /** What a script would do. It changes nothing, and needs no approval. */
  async planScript(source: string, options: HostOptions & ScriptDetails = {}): Promise<Plan> {
    return callHost(this.#backend, checked("planScript", options), "plan", { ...scriptSource(source, options) });
  }

  /** A pending request with its arguments and its preview whole, for one that is `shortened`. */
  async request(sessionId: string, requestId: string): Promise<PendingRequest> {
    return wholeRequest(this.#backend, await this.#find(sessionId), requestId);
  }

  /** Replaces the model's view of the conversation with a summary. */
  async compact(sessionId: string, options: TurnOptions = {}): Promise<Turn> {
    return submit(this.#backend, { kind: "compact" }, await this.#continuing(sessionId, options));
  }

  /** `approve`, `deny` and `answer` return the requests that they settled. */
  async approve(sessionId: string, options: ApproveOptions = {}): Promise<PendingRequest[]> {
    return approve(this.#backend, await this.#find(sessionId), checked("approve", options));
  }

  async deny(sessionId: string, options: DenyOptions = {}): Promise<PendingRequest[]> {
    return deny(this.#backend, await this.#find(sessionId), checked("deny", options));
  }

  async answer(sessionId: string, value: Json, options: DecisionOptions = {}): Promise<PendingRequest[]> {
    return answer(this.#backend, await this.#find(sessionId), value, checked("answer", options));
  }

  /** Sends an event to the session's `wait_for_event`. It is kept until a script asks for it. Without a value, it gives `true`. */
  async emit(sessionId: string, name: string, value?: Json, options: EmitOptions = {}): Promise<EmitResult> {
    return emit(this.#backend, await this.#find(sessionId), name, value, checked("emit", options));
  }

  /** The rules that answers of "always" have added. */
  async permissions(options: PermissionOptions = {}): Promise<Permission[]> {
    return listPermissions(this.#backend, checked("permissions", options));
  }

  /** Takes such a rule back. Running sessions ask again from their next step on. */
  async removePermission(rule: string, options: PermissionOptions = {}): Promise<void> {
    return removePermission(this.#backend, rule, checked("permissions", options));
  }

  /** Runs `ask`, which puts a request to a person. Its signal aborts if the request is settled elsewhere, or expires. */
  async whilePending<Result>(
    sessionId: string,
    requestId: string,
    ask: (settled: AbortSignal) => Promise<Result>,
  ): Promise<Result> {
    return whilePending(this.#backend, await this.#find(sessionId), requestId, ask);
  }

  /** The most recently used first. */
  async list(options: ListOptions = {}): Promise<ListedSession[]> {
    return listSessions(this.#backend, checked("list", options));
  }

  /** All that waits for a person, across sessions. The oldest first. */
  async inbox(options: InboxOptions = {}): Promise<InboxEntry[]> {
    return listInbox(this.#backend, checked("inbox", options));
  }

  /** What each user's model calls have cost, in deleted sessions too. It is counted by the hour. */
  async costs(options: PeriodOptions = {}): Promise<UserCost[]> {
    return listCosts(this.#backend, checked("costs", options));
  }

  /** Who approved, denied, answered or resolved what, the newest first. The record outlives its sessions. */
  async decisions(options: DecisionsOptions = {}): Promise<DecisionRecord[]> {
    return listDecisions(this.#backend, checked("decisions", options));
  }

  /** Drops the decisions that were made before a time, and returns how many. */
  async forgetDecisions(before: Date): Promise<number> {
    const { decisions, database } = this.#backend.store;
    const count = await decisions.forgetBefore(checked("forget", { before: before ?? null }).before.getTime());
    await database.reclaim();
    return count;
  }

  /** The prompts and answers of the turns that stand, whole and in order. */
  async messages(sessionId: string, options: MessageOptions = {}): Promise<TurnMessages[]> {
    const { readMessages } = await import("./insight/messages.ts");
    return readMessages(this.#backend.store, await this.#find(sessionId), checked("messages", options));
  }

  /** A call's arguments and result whole, which its events only show the start of. */
  async call(sessionId: string, callId: string): Promise<WholeCall> {
    return (await import("./insight/call.ts")).readCall(this.#backend.store, await this.#find(sessionId), callId);
  }

  /** The images and sounds that a script showed, by the id of its `tool_result`. */
  async media(sessionId: string, scriptId: string): Promise<ScriptMedia[]> {
    return (await import("./insight/media.ts")).readMedia(this.#backend.store, await this.#find(sessionId), scriptId);
  }

  /** For an id that a person typed: the whole id. A generated id may be cut short, if no other starts the same. */
  completeId(typed: string): Promise<string> {
    return completeId(this.#backend.store, typed);
  }

  /** A session as `list` gives it. Unlike `show`, it asks nothing of its processes, its sandbox or Temporal. */
  async summary(sessionId: string): Promise<SessionSummary> {
    return summaryOf(this.#backend.store, await this.#find(sessionId));
  }

  async show(sessionId: string): Promise<SessionDetails> {
    return detailsOf(this.#backend, await this.#find(sessionId));
  }

  /** How the current or last turn stands now. It does not wait. */
  result(sessionId: string): Promise<TurnResult> {
    return currentResult(this.#backend.store, sessionId);
  }

  /** The session's status now, after each change, and at least once a second, until `signal` aborts. */
  async *watch(sessionId: string, options: { signal?: AbortSignal } = {}): AsyncGenerator<SessionStatus, void> {
    yield* watchSession(this.#backend, sessionId, checked("follow", options).signal);
  }

  /** For a fork, the events that came before its own log. Their `seq` counts in the logs that they come from. */
  async inheritedEvents(sessionId: string): Promise<SessionEvent[]> {
    return inheritedEvents(this.#backend.store, await this.#find(sessionId));
  }

  /** The session's log, from any position. */
  async *events(sessionId: string, options: EventOptions = {}): AsyncGenerator<SessionEvent, void> {
    yield* readEvents(this.#backend, await this.#find(sessionId), checked("events", options));
  }

  /** Starts an independent session with this one's past and stored values, in the same workspace. */
  async fork(sessionId: string, options: ForkOptions = {}): Promise<{ sessionId: string }> {
    return (await import("./history/fork.ts")).fork(this.#backend, sessionId, checked("fork", options));
  }

  /** Takes back turns, with their stored values and file changes. It does not ask: show a `dryRun` first. */
  async rewind(sessionId: string, options: RewindRequest = {}): Promise<RewindPlan> {
    const { id, step } = await findRoot(this.#backend, sessionId);
    return callHost<RewindPlan>(this.#backend, { sessionId: id }, "rewind", {
      ...checked("rewind", options),
      step: options.step ?? step,
    });
  }

  /** What the session's calls changed in its workspace, those of commands and subagents included. */
  async diff(sessionId: string, options: DiffOptions = {}): Promise<Changes> {
    const { id } = await findRoot(this.#backend, sessionId);
    return callHost(this.#backend, { sessionId: id }, "diff", { ...checked("diff", options) });
  }

  /** The lines of a JSONL file that `import` reads. */
  async *export(sessionId: string): AsyncGenerator<ExportLine, void> {
    yield* (await import("./history/export.ts")).exportSession(this.#backend, sessionId);
  }

  /** Adds the session in a file, whole or not at all. It runs with this machine's servers, extensions and policy. */
  async import(file: string, options: ImportOptions = {}): Promise<ImportResult> {
    return (await import("./history/import.ts")).importSession(this.#backend, file, checked("import", options));
  }

  /** Stops a session and its processes, and frees its bytes. Its forks and its workspace stay as they are. */
  async delete(sessionId: string, options: DeleteOptions = {}): Promise<DeleteResult> {
    return (await import("./history/delete.ts")).deleteSession(this.#backend, sessionId, checked("delete", options));
  }

  /** Frees what no session needs. It is safe while sessions run. */
  async gc(options: GcOptions = {}): Promise<GcResult> {
    return (await import("./history/delete.ts")).collectGarbage(this.#backend, checked("gc", options));
  }

  /** Time, tokens and cost. */
  async metrics(sessionId: string): Promise<Metrics> {
    return (await import("./insight/index.ts")).readMetrics(this.#backend.store, sessionId);
  }

  /** The session's spans. */
  async *trace(sessionId: string): AsyncGenerator<Span, void> {
    yield* (await import("./insight/index.ts")).readTrace(this.#backend.store, sessionId);
  }

  /** Runs the session's scripts again from their journals, with no model, tool or server. */
  async replay(sessionId: string, options: ReplayOptions = {}): Promise<Replay> {
    const { recordingInStore } = await import("./insight/recording.ts");
    return replayOf(await recordingInStore(this.#backend.store, sessionId), options);
  }

  /** Runs a job again and again, each time as a new session. Its settings and this client's environment are fixed now. */
  async addSchedule(job: Job, options: ScheduleOptions): Promise<SavedSchedule> {
    return (await import("./schedules/index.ts")).addSchedule(
      this.#backend,
      checked("job", job),
      checked("schedule", options),
    );
  }

  /** Makes the job's next version, and keeps the old ones. This client's environment is laid over the job's. */
  async updateSchedule(scheduleId: string, changes: ScheduleChanges): Promise<SavedSchedule> {
    checked("job", checked("scheduleChanges", changes).job ?? {});
    return (await import("./schedules/index.ts")).updateSchedule(this.#backend, scheduleId, changes);
  }

  async listSchedules(): Promise<ScheduleSummary[]> {
    return (await import("./schedules/lookup.ts")).listSchedules(this.#backend);
  }

  /** With its versions, its last runs, and the patch that waits for approval. */
  async showSchedule(scheduleId: string): Promise<ScheduleDetails> {
    return (await import("./schedules/lookup.ts")).showSchedule(this.#backend, scheduleId);
  }

  /** Starts a run of a schedule's job now, beside any that are under way. */
  async startJob(scheduleId: string, options: JobRunOptions = {}): Promise<Turn> {
    return (await import("./schedules/start.ts")).startJob(this.#backend, scheduleId, checked("jobRun", options));
  }

  /** What an edited script would have done in place of earlier runs. No model, tool or server runs. */
  async backtest(source: string, options: BacktestOptions): Promise<Backtest> {
    const { backtestInStore } = await import("./insight/backtest.ts");
    return backtestInStore(this.#backend.store, source, checked("backtest", options));
  }

  /** Its sessions stay, and one that runs goes on. */
  async removeSchedule(scheduleId: string): Promise<void> {
    return (await import("./schedules/index.ts")).removeSchedule(this.#backend, scheduleId);
  }

  /** Checks the settings as the next turn would, and says what it would run with. It starts nothing. */
  async outlook(options: OutlookOptions = {}): Promise<Outlook> {
    return outlookOf(this.#backend, checked("outlook", options));
  }

  /** What the next turn's model can take: images, sound, PDFs and how many tokens. */
  async capabilities(options: OutlookOptions = {}): Promise<ModelChoice & Capabilities> {
    return modelCapabilities(this.#backend, checked("outlook", options));
  }

  /** The default folder for users' workspaces: the one that the store's first server made, if this machine has it. */
  workspacesFolder(): Promise<string> {
    return workspacesFolder(this.#backend);
  }

  /** Starts the local stack, if new sessions need it, so that the first turn does not wait for that. */
  async warmUp(): Promise<void> {
    await this.#backend.temporal(this.#backend.taskQueue);
  }

  /** The tools of a session, or those that a new session with these settings would have. */
  async tools(options: HostOptions = {}): Promise<ToolListing> {
    return callHost(this.#backend, checked("host", options), "tools");
  }

  /** The functions that fit some keywords. With none, `text` is all that a model is told of writing scripts. */
  async searchTools(query: string, options: HostOptions & { limit?: number } = {}): Promise<ToolSearch> {
    const { limit, ...host } = checked("searchTools", options);
    return callHost(this.#backend, host, "searchTools", { query, ...(limit && { limit }) });
  }

  /** Connects to the MCP servers of a session, or of a new one, and says which work. */
  async mcpStatus(options: HostOptions = {}): Promise<McpStatus> {
    return callHost(this.#backend, checked("host", options), "servers");
  }

  /** The workspace's files that fit a glob and that the model may read. */
  async files(pattern: string, options: HostOptions = {}): Promise<string[]> {
    return callHost(this.#backend, checked("host", options), "files", pattern);
  }

  /** The files under a folder of the workspace that can be downloaded, with their sizes. */
  async listFiles(folder = "", options: HostOptions = {}): Promise<FileListing> {
    return listFiles(this.#backend, folder, checked("host", options));
  }

  /** Puts a file in the workspace, whole or not at all, in place of any that has this path. */
  async upload(path: string, content: Upload, options: HostOptions = {}): Promise<WorkspaceFile> {
    return upload(this.#backend, path, content, checked("host", options));
  }

  async download(path: string, options: HostOptions = {}): Promise<Download> {
    return download(this.#backend, path, checked("host", options));
  }

  async removeFile(path: string, options: HostOptions = {}): Promise<WorkspaceFile> {
    return removeFile(this.#backend, path, checked("host", options));
  }

  /** The slash commands: the built-in ones, Markdown files, skills, MCP servers' prompts and those of extensions. */
  async commands(options: HostOptions = {}): Promise<CommandInfo[]> {
    return callHost(this.#backend, checked("host", options), "commands");
  }

  /** Runs a slash command that is not built in. It gives a text to show, or a prompt to send. */
  async runCommand(name: string, argument: string, options: HostOptions = {}): Promise<CommandReply> {
    return callHost(this.#backend, checked("host", options), "command", { name, argument });
  }

  /** Sessions go on without their client. */
  close(): Promise<void> {
    return this.#backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #continuing(sessionId: string, options: TurnOptions): Promise<TurnOptions> {
    if ((checked("turn", options).sessionId ?? sessionId) !== sessionId)
      throw new UsageError('The option "sessionId" names another session than the first argument. Leave it out.');
    return { ...options, sessionId: (await this.#find(sessionId)).id };
  }

  #find(sessionId: string): Promise<Session> {
    return findSession(this.#backend.store, sessionId);
  }
}
