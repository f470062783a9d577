import type { SessionEvent } from "../core/events.ts";
import type { ExportLine } from "./history/export-format.ts";
import type { RewindPlan, RewindRequest } from "../core/host/history/rewind-plan.ts";
import type { Environment } from "../core/host/paths.ts";
import { openStore } from "../core/host/store/index.ts";
import type { Json } from "../core/json.ts";
import type { Metrics } from "./insight/metrics.ts";
import type { PendingRequest, Session } from "../core/session.ts";
import type { Language } from "../core/settings/scripts.ts";
import type { Span } from "../core/spans.ts";
import type { ToolListing } from "../core/tool-listing.ts";
import { Backend } from "./sessions/backend.ts";
import { attach, resume, stop } from "./sessions/control.ts";
import {
  answer,
  approve,
  type ApproveOptions,
  type DecisionOptions,
  deny,
  type DenyOptions,
} from "./sessions/decisions.ts";
import { detailsOf, type SessionDetails } from "./sessions/details.ts";
import { type EventOptions, readEvents } from "./sessions/events.ts";
import type { DeleteResult, GcOptions, GcResult } from "./history/delete.ts";
import type { ForkOptions } from "./history/fork.ts";
import type { ImportOptions, ImportResult } from "./history/import.ts";
import { findRoot } from "./history/root.ts";
import { callHost } from "./sessions/host.ts";
import type { Prompt } from "./media/index.ts";
import { findSession, type SessionSummary, summaryOf, type TurnResult } from "./sessions/lookup.ts";
import { submit, type TurnOptions } from "./sessions/submit.ts";
import type { Turn } from "./sessions/turn.ts";
import { placeOf, type SettingsOptions } from "./sessions/turn-settings.ts";

export interface ConnectOptions {
  /** Default: `process.env`. It names the home, the store and Temporal, and turns run with it. */
  env?: Environment;
  /** Where new sessions run. Default: `PERDURE_TASK_QUEUE`, else the local worker's queue. */
  taskQueue?: string;
}

export interface ScriptOptions extends TurnOptions {
  /** Default: `typescript`. */
  language?: Language;
  /** What the script reads as `input`. */
  input?: Json;
  /** The session's title. */
  name?: string;
}

export async function connect({ env = process.env, taskQueue }: ConnectOptions = {}): Promise<Perdure> {
  return new Perdure(new Backend(env, await openStore(env), taskQueue));
}

/** The client that every front end uses. Wherever it takes a session's id, a unique prefix will do. */
export class Perdure implements AsyncDisposable {
  /** @internal */
  readonly backend: Backend;

  /** @internal */
  constructor(backend: Backend) {
    this.backend = backend;
  }

  /** Runs a prompt until its turn ends, pauses or waits for a person. */
  async run(prompt: Prompt, options?: TurnOptions): Promise<TurnResult> {
    return (await this.start(prompt, options)).result();
  }

  /** Runs a script with no model. */
  async runScript(source: string, options?: ScriptOptions): Promise<TurnResult> {
    return (await this.startScript(source, options)).result();
  }

  start(prompt: Prompt, options: TurnOptions = {}): Promise<Turn> {
    return submit(this.backend, { kind: "prompt", prompt }, options);
  }

  startScript(source: string, options: ScriptOptions = {}): Promise<Turn> {
    const { language = "typescript", input = null, name = "script" } = options;
    return submit(this.backend, { kind: "script", script: { language, source, input, name } }, options);
  }

  /** Adds a turn. During a turn, the prompt reaches the model at its next step. */
  send(sessionId: string, prompt: Prompt, options?: TurnOptions): Promise<Turn> {
    return this.start(prompt, { ...options, sessionId });
  }

  /** Follows the current turn from its start, or gives the last one again. */
  async attach(sessionId: string, options: Pick<TurnOptions, "signal" | "yes"> = {}): Promise<Turn> {
    return attach(this.backend, await this.#find(sessionId), options);
  }

  /** Stops the turn and its foreground commands, and keeps the session. */
  async cancel(sessionId: string): Promise<TurnResult> {
    return stop(this.backend, await this.#find(sessionId), "cancel");
  }

  /** Lets running calls finish and starts no more. While they take long, the state that it returns is still `running`. */
  async pause(sessionId: string): Promise<TurnResult> {
    return stop(this.backend, await this.#find(sessionId), "pause");
  }

  /** Goes on from the checkpoint. With a prompt, closes the interrupted calls as cancelled and starts a new turn. */
  async resume(sessionId: string, prompt?: Prompt, options: TurnOptions = {}): Promise<Turn> {
    return resume(this.backend, await this.#find(sessionId), prompt, options);
  }

  /** Replaces the model's view of the conversation with a summary. */
  compact(sessionId: string, options?: TurnOptions): Promise<Turn> {
    return submit(this.backend, { kind: "compact" }, { ...options, sessionId });
  }

  /** These three return the requests that they settled, which are no longer pending. */
  async approve(sessionId: string, options: ApproveOptions = {}): Promise<PendingRequest[]> {
    return approve(this.backend, await this.#find(sessionId), options);
  }

  async deny(sessionId: string, options: DenyOptions = {}): Promise<PendingRequest[]> {
    return deny(this.backend, await this.#find(sessionId), options);
  }

  async answer(sessionId: string, value: Json, options: DecisionOptions = {}): Promise<PendingRequest[]> {
    return answer(this.backend, await this.#find(sessionId), value, options);
  }

  /** The most recently used first. */
  async list({ workspace, limit }: { workspace?: string; limit?: number } = {}): Promise<SessionSummary[]> {
    const { store } = this.backend;
    const folder = workspace === undefined ? undefined : placeOf(this.backend, workspace).workspace;
    return Promise.all(
      (await store.sessions.list({ workspace: folder, limit })).map((session) => summaryOf(store, session)),
    );
  }

  async show(sessionId: string): Promise<SessionDetails> {
    return detailsOf(this.backend, await this.#find(sessionId));
  }

  /** The session's log, from any position. */
  async *events(sessionId: string, options: EventOptions = {}): AsyncGenerator<SessionEvent, void> {
    yield* readEvents(this.backend, await this.#find(sessionId), options);
  }

  /** Starts an independent session with this one's past and stored values, in the same workspace. */
  async fork(sessionId: string, options: ForkOptions = {}): Promise<{ sessionId: string }> {
    return (await import("./history/fork.ts")).fork(this.backend, sessionId, options);
  }

  /** Takes back turns, with their stored values and file changes. It does not ask: show a `dryRun` first. */
  async rewind(sessionId: string, options: RewindRequest = {}): Promise<RewindPlan> {
    const { id, step } = await findRoot(this.backend, sessionId);
    return callHost<RewindPlan>(this.backend, { sessionId: id }, "rewind", { ...options, step: options.step ?? step });
  }

  /** The lines of a JSONL file that `import` reads. */
  async *export(sessionId: string): AsyncGenerator<ExportLine, void> {
    yield* (await import("./history/export.ts")).exportSession(this.backend, sessionId);
  }

  /** Adds the session in a file, whole or not at all. It runs with this machine's servers, extensions and policy. */
  async import(file: string, options: ImportOptions = {}): Promise<ImportResult> {
    return (await import("./history/import.ts")).importSession(this.backend, file, options);
  }

  /** Stops a session and its processes, and frees its bytes. Its forks and its workspace stay as they are. */
  async delete(sessionId: string): Promise<DeleteResult> {
    return (await import("./history/delete.ts")).deleteSession(this.backend, sessionId);
  }

  /** Frees what no session needs. It is safe while sessions run. */
  async gc(options: GcOptions = {}): Promise<GcResult> {
    return (await import("./history/delete.ts")).collectGarbage(this.backend, options);
  }

  /** Time, tokens and cost. */
  async metrics(sessionId: string): Promise<Metrics> {
    return (await import("./insight/index.ts")).readMetrics(this.backend.store, sessionId);
  }

  /** The session's spans. */
  async *trace(sessionId: string): AsyncGenerator<Span, void> {
    yield* (await import("./insight/index.ts")).readTrace(this.backend.store, sessionId);
  }

  /** The tools of a session, or those that a new session with these settings would have. */
  tools(options: SettingsOptions & { sessionId?: string } = {}): Promise<ToolListing> {
    return callHost<ToolListing>(this.backend, options, "tools");
  }

  /** Sessions go on without their client. */
  close(): Promise<void> {
    return this.backend.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #find(sessionId: string): Promise<Session> {
    return findSession(this.backend.store, sessionId);
  }
}
