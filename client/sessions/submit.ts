import { randomUUID } from "node:crypto";
import { resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { ToolSchema } from "../../core/define-tool.ts";
import { UsageError } from "../../core/errors.ts";
import { turnEnvironment, writeEnvironment } from "../../core/host/environment/saved.ts";
import { sealVariables, withOwnVariables } from "../../core/host/environment/sealed.ts";
import { seesWorkspace } from "../../core/policy/host-access.ts";
import { realPath } from "../../core/host/files/real-path.ts";
import { recordOf, type StoredRecord } from "../../core/host/store/records.ts";
import type { Hash, Json } from "../../core/json.ts";
import {
  firstCheckpoint,
  type Identity,
  identityOf,
  type Input,
  type ScriptSource,
  type Session,
  type SessionOrigin,
} from "../../core/session.ts";
import type { Settings } from "../../core/settings/index.ts";
import { oneLine, wellFormed } from "../../core/text.ts";
import { textOf } from "../../core/transcript.ts";
import type { Backend } from "./backend.ts";
import { checkIdentity } from "./identity.ts";
import { checkRules } from "./check-rules.ts";
import { readPrompt } from "../media/index.ts";
import type { Prompt } from "../media/prompt.ts";
import { findSession, idTaken, newOrigin } from "./lookup.ts";
import { outputSchemaOf } from "./output.ts";
import { mayAdopt, type RequestKind, savedPart, type UserOptions, variablesFor, withMovedSecrets } from "./secrets.ts";
import { Turn, type TurnPlace } from "./turn.ts";
import { placeOf, type SettingsOptions, settleSettings, storedSettings } from "./turn-settings.ts";
import { earlierInput, type RequestKey, requestKey } from "./idempotency.ts";
import type { Receipt } from "../../core/host/store/inputs.ts";
import { currentUser } from "./decisions.ts";

export interface TurnOptions extends SettingsOptions, UserOptions {
  /** The id for a new session. */
  id?: string;
  /** Continues this session instead of starting one. */
  sessionId?: string;
  /** For this turn, approve all that policy does not deny. */
  yes?: boolean;
  /** Recorded with what `yes` approves. Default: the operating system's user. */
  by?: string;
  /** Cancels the turn. */
  signal?: AbortSignal;
  /** A request that repeats a key follows the first one's turn. A key belongs to its session, or else to the user or workspace. */
  idempotencyKey?: string;
  /** A zod or JSON schema, which the turn's `value` will fit. An amend keeps that of the script before it. */
  output?: ToolSchema;
  /**
   * Whether `@file` in a prompt attaches that file of the workspace. A text names the only part to look in.
   * Default: true, unless a `user` lacks `read_file`.
   */
  mentions?: boolean | string;
  /** Whether images and audio that a prompt gives by URL are fetched. Default: true, unless the session has a `user`. */
  downloads?: boolean;
}

export interface ScriptDetails {
  /** Default: `typescript`. */
  language?: ScriptSource["language"];
  /** What the script reads as `input`. */
  input?: Json;
  /** The session's title. */
  name?: string;
}

export function scriptSource(source: string, details: ScriptDetails): ScriptSource {
  const { language = "typescript", input = null, name = "script" } = details;
  return { language, source, input, name };
}

export function scriptWork(source: string, details: ScriptDetails): Work {
  return { kind: "script", script: scriptSource(source, details) };
}

type Work =
  /** `first` runs once the request is known to be good and new. */
  | { kind: "prompt"; prompt: Prompt; first?(): Promise<unknown> }
  | { kind: "script"; script: ScriptSource }
  | { kind: "compact" }
  /** `after` runs once the request is stored, and not for a repeat of it. */
  | { kind: "resume"; first(): void; after(): Promise<unknown> };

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
  const place = placeOf(backend, options.workspace, existing);
  const { workspace, taskQueue } = place;
  const key =
    options.idempotencyKey === undefined
      ? undefined
      : requestKey(store, options.idempotencyKey, { workspace, user: existing?.user ?? options.user }, askedIn(work));
  const origin = existing ?? {
    ...newOrigin(options.id ?? key?.sessionId, workspace, taskQueue),
    ...identityOf(options),
    hasChosenId: options.id !== undefined,
  };
  const followEarlier = (): Promise<Turn | undefined> => earlierTurn(backend, origin, key, options);
  const repeat = await followEarlier();
  if (repeat) return repeat;
  if (work.kind === "compact" && existing?.checkpoint.state === "paused") {
    throw new UsageError(`The session ${existing.id} is paused in the middle of a turn. Resume or cancel it first.`);
  }

  const base = existing && (await storedSettings(store, existing));
  const usesModel = work.kind === "resume" ? existing?.checkpoint.turn.kind !== "script" : work.kind !== "script";
  const own = await variablesFor(backend, existing, kindOf(work), options);
  const request = { ...options, ...place, env: withOwnVariables(place.env, own.variables), base, usesModel };
  const { settings, env: settled, warnings } = await settleSettings(request);
  const variables = own.isOwners ? withMovedSecrets(own.variables, origin, settled) : own.variables;
  const env = savedPart(backend, origin, settled, variables);
  const defaults = promptDefaults({ ...origin, settings });
  const { mentions = defaults.mentions, downloads = defaults.downloads } = options;
  const packed = await pack(work, workspace, { ...options, mentions, downloads });
  const settingsRecord = recordOf(settings);
  // Fails before anything is stored if the stack cannot start.
  await backend.ready(taskQueue);
  await checkRules(backend, { ...place, ...identityOf(origin), settings, env, variables }, base);
  await backend.checkWorkflowId(origin.id, taskQueue);
  if ("first" in work) await work.first?.();

  if (!existing)
    await store.sessions.create({
      origin,
      checkpoint: firstCheckpoint(settingsRecord.hash, packed.title),
      records: [settingsRecord],
      secrets: sealVariables(backend.env, variables),
    });
  const session = await findSession(store, origin.id);
  // A session with no input was left by a client that died just after creating it, and can be taken over.
  const isAlike = session.workspace === workspace && isDeepStrictEqual(identityOf(session), identityOf(origin));
  const isAnothers = session.traceId !== origin.traceId;
  const isTaken = isAnothers && (session.lastInput > 0 || !isAlike || !(await mayAdopt(backend, session, variables)));
  // The same request, sent twice at once, may have taken the id since the check above.
  if (isTaken) return (await followEarlier()) ?? Promise.reject(idTaken(session.id));

  if (isAnothers || (existing && !isDeepStrictEqual(variables, own.before)))
    await store.secrets.replace(session.id, sealVariables(backend.env, variables));
  const changed = settingsRecord.hash === session.checkpoint.settings ? {} : { settings: settingsRecord.hash };
  // A turn keeps the environment that it started with when it is only steered.
  const steers = work.kind === "prompt" && session.checkpoint.state === "running" && !changed.settings;
  const inputId = key?.inputId ?? randomUUID();
  writeEnvironment(home, session.id, (steers && turnEnvironment(home, session.id)) || env, inputId);
  const input = {
    ...packed.input,
    ...changed,
    yes: options.yes,
    by: options.yes ? (options.by ?? currentUser()) : undefined,
  };
  const records = [settingsRecord, ...packed.records];
  const receipt = await store.inputs.add(session.id, inputId, input, records, key?.prefix);
  if (!receipt) {
    const deleted = new UsageError(`The session ${session.id} was deleted. Start a new one.`);
    return (await followEarlier()) ?? Promise.reject(deleted);
  }
  if (work.kind === "resume") await backend.signal(session, "resume");
  await backend.signal(session, "wake", { title: packed.title, input: receipt.number });
  if (work.kind === "resume") await work.after();
  const extras = { warnings: [...warnings, ...packed.warnings], signal: options.signal, output: options.output };
  return new Turn(backend, session, placeInLog(receipt), extras);
}

function kindOf(work: Work): RequestKind {
  if (work.kind === "script") return work.script.directive ? "resume" : "script";
  return work.kind === "prompt" && !work.first ? "prompt" : "resume";
}

/** What a repeat has to share with the first request. Stored keys hold a hash of this, so its shape must not change. */
function askedIn(work: Work): unknown[] {
  if (work.kind === "script") {
    const { source, input, directive } = work.script;
    return [null, source, input, ...(directive ? [directive] : [])];
  }
  return work.kind === "compact" ? [] : [work.kind === "prompt" ? work.prompt : null, null, null];
}

async function earlierTurn(
  backend: Backend,
  { id: sessionId, user }: SessionOrigin,
  key: RequestKey | undefined,
  { signal, output }: TurnOptions,
): Promise<Turn | undefined> {
  const receipt = key && (await earlierInput(backend.store, sessionId, key));
  if (!receipt) return undefined;
  const session = await findSession(backend.store, sessionId);
  if (session.user !== user) throw idTaken(sessionId);
  // The first sender may have died between storing the request and waking the session.
  await backend.signal(session, "wake", { input: receipt.number });
  return new Turn(backend, session, placeInLog(receipt), { signal, output });
}

export function placeInLog({ number, afterEvent }: Receipt): TurnPlace {
  return { input: number, after: afterEvent, stopsAfter: afterEvent };
}

async function continued({ store }: Backend, sessionId: string, options: TurnOptions): Promise<Session> {
  const { id, workspace } = options;
  if (id !== undefined)
    throw new UsageError("An id for a new session and a session to continue exclude each other. Give one.");
  const session = await findSession(store, sessionId);
  checkIdentity(session, options);
  if (session.parent)
    throw new UsageError(`${session.id} is a subagent. Continue its session, ${session.parent.rootId}.`);
  if (workspace !== undefined && ![resolve(workspace), realPath(resolve(workspace))].includes(session.workspace)) {
    throw new UsageError(
      `The session ${session.id} works in ${session.workspace}. Leave out the workspace, or start a new session.`,
    );
  }
  return session;
}

/** A user's prompt does not make this machine read its files or fetch from its network. */
export function promptDefaults(session: Identity & { settings: Settings }): { mentions: boolean; downloads: boolean } {
  return { mentions: seesWorkspace(session), downloads: session.user === undefined };
}

export async function pack(
  work: Work,
  workspace: string,
  { mentions = true, downloads, output: schema }: TurnOptions = {},
): Promise<Packed> {
  const records: StoredRecord[] = [];
  const keep = (value: unknown): Hash => {
    const record = recordOf(value);
    records.push(record);
    return record.hash;
  };
  const output = schema && work.kind !== "compact" ? { output: keep(await outputSchemaOf(schema)) } : {};
  if (work.kind === "prompt") {
    const { content, warnings } = await readPrompt(work.prompt, {
      folder: mentions ? workspace : undefined,
      typed: typeof mentions === "string" ? mentions : undefined,
      downloads,
      saveMedia: async (base64) => keep(base64),
    });
    const title = oneLine(textOf(content.slice(-1)));
    return { input: { kind: "prompt", content: keep(content), ...output }, records, title, warnings };
  }
  if (work.kind !== "script") return { input: { kind: work.kind, ...output }, records, title: "", warnings: [] };
  const script = keep({ ...work.script, source: wellFormed(work.script.source) });
  return { input: { kind: "script", script, ...output }, records, title: oneLine(work.script.name), warnings: [] };
}
