import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { turnEnvironment, writeEnvironment } from "../../core/host/environment/saved.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { recordOf, type StoredRecord } from "../../core/host/store/records.ts";
import type { Hash } from "../../core/json.ts";
import { firstCheckpoint, type Input, type ScriptSource, type Session } from "../../core/session.ts";
import { oneLine, wellFormed } from "../../core/text.ts";
import { textOf } from "../../core/transcript.ts";
import type { Backend } from "./backend.ts";
import { checkRules } from "./check-rules.ts";
import { type Prompt, readPrompt } from "../media/index.ts";
import { findSession, idTaken, newOrigin } from "./lookup.ts";
import { Turn } from "./turn.ts";
import { placeOf, type SettingsOptions, settleSettings, storedSettings } from "./turn-settings.ts";

export interface TurnOptions extends SettingsOptions {
  /** The id for a new session. */
  id?: string;
  /** Continues this session instead of starting one. A unique prefix will do. */
  sessionId?: string;
  /** For this turn, approve all that policy does not deny. */
  yes?: boolean;
  /** Cancels the turn. */
  signal?: AbortSignal;
  /** Sending the same key to the same session again follows the first turn instead of adding one. */
  idempotencyKey?: string;
  /** Whether `@file` in a prompt attaches that file of the workspace. Default: true. */
  mentions?: boolean;
}

export type Work =
  /** `first` runs once the request is known to be good. */
  | { kind: "prompt"; prompt: Prompt; first?(): Promise<unknown> }
  | { kind: "script"; script: ScriptSource }
  | { kind: "compact" }
  | { kind: "resume" };

interface Packed {
  input: Input;
  records: StoredRecord[];
  title: string;
  warnings: string[];
}

/** Stores a request and wakes its session. It is stored first, so whatever has been acknowledged is never lost. */
export async function submit(backend: Backend, work: Work, options: TurnOptions): Promise<Turn> {
  const { store, home } = backend;
  options.signal?.throwIfAborted();
  const existing = options.sessionId === undefined ? undefined : await continued(backend, options.sessionId, options);
  if (work.kind === "compact" && existing?.checkpoint.state === "paused") {
    throw new UsageError(`The session ${existing.id} is paused in the middle of a turn. Resume or cancel it first.`);
  }
  const place = placeOf(backend, options.workspace, existing);
  const { workspace, taskQueue } = place;
  const origin = existing ?? newOrigin(options.id, workspace, taskQueue);

  const base = existing && (await storedSettings(store, existing));
  const usesModel = work.kind === "resume" ? existing?.checkpoint.turn.kind !== "script" : work.kind !== "script";
  const { settings, env, warnings } = await settleSettings({ ...options, ...place, base, usesModel });
  const packed = await pack(work, options.mentions === false ? undefined : workspace);
  const settingsRecord = recordOf(settings);
  // Fails before anything is stored if the stack cannot start.
  await backend.ready(taskQueue);
  await checkRules(backend, { ...place, settings, env }, base);
  await backend.checkWorkflowId(origin.id, taskQueue);
  if (work.kind === "prompt") await work.first?.();

  if (!existing)
    await store.sessions.create({
      origin,
      checkpoint: firstCheckpoint(settingsRecord.hash, packed.title),
      records: [settingsRecord],
    });
  const session = await findSession(store, origin.id);
  // A session with no input was left by a client that died right here.
  const isTaken = session.traceId !== origin.traceId && (session.lastInput > 0 || session.workspace !== workspace);
  if (isTaken && options.idempotencyKey === undefined) throw idTaken(session.id);

  const changed = settingsRecord.hash === session.checkpoint.settings ? {} : { settings: settingsRecord.hash };
  // A turn keeps the environment that it started with when it is only steered.
  const steers = work.kind === "prompt" && session.checkpoint.state === "running" && !changed.settings;
  const inputId = options.idempotencyKey ?? randomUUID();
  writeEnvironment(home, session.id, (steers && turnEnvironment(home, session.id)) || env, inputId);
  const input = { ...packed.input, ...changed, yes: options.yes };
  const receipt = await store.inputs.add(session.id, inputId, input, [settingsRecord, ...packed.records]);
  if (!receipt) throw new UsageError(`The session ${session.id} was deleted. Start a new one.`);
  if (work.kind === "resume") await backend.signal(session, "resume");
  await backend.signal(session, "wake", { title: packed.title, input: receipt.number });

  const inLog = { input: receipt.number, after: receipt.afterEvent, stopsAfter: receipt.afterEvent };
  return new Turn(backend, session, inLog, { warnings: [...warnings, ...packed.warnings], signal: options.signal });
}

async function continued({ store }: Backend, sessionId: string, { id, workspace }: TurnOptions): Promise<Session> {
  if (id !== undefined)
    throw new UsageError("An id for a new session and a session to continue exclude each other. Give one.");
  const session = await findSession(store, sessionId);
  if (session.parent)
    throw new UsageError(`${session.id} is a subagent. Continue its session, ${session.parent.rootId}.`);
  if (workspace !== undefined && ![resolve(workspace), realPath(resolve(workspace))].includes(session.workspace)) {
    throw new UsageError(
      `The session ${session.id} works in ${session.workspace}. Leave out the workspace, or start a new session.`,
    );
  }
  return session;
}

export async function pack(work: Work, folder: string | undefined): Promise<Packed> {
  const records: StoredRecord[] = [];
  const keep = (value: unknown): Hash => {
    const record = recordOf(value);
    records.push(record);
    return record.hash;
  };
  if (work.kind === "prompt") {
    const { content, warnings } = await readPrompt(work.prompt, { folder, saveMedia: async (base64) => keep(base64) });
    const title = oneLine(textOf(content.slice(-1)));
    return { input: { kind: "prompt", content: keep(content) }, records, title, warnings };
  }
  if (work.kind !== "script") return { input: { kind: work.kind }, records, title: "", warnings: [] };
  const script = keep({ ...work.script, source: wellFormed(work.script.source) });
  return { input: { kind: "script", script }, records, title: oneLine(work.script.name), warnings: [] };
}
