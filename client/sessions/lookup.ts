import { randomBytes } from "node:crypto";
import { type ErrorInfo, UsageError } from "../../core/errors.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { ScriptSummary } from "../../core/ledger.ts";
import type { Json } from "../../core/json.ts";
import { scriptOf } from "../../core/phases.ts";
import {
  isActive,
  type PauseCause,
  type PendingRequest,
  type Session,
  type SessionOrigin,
  type SessionState,
} from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import { NO_USAGE, type Usage } from "../../core/usage.ts";
import { statusOfFailure } from "../../core/traces/span.ts";

/** How a turn stands. This is what `--json` prints. */
export interface TurnResult extends ScriptSummary {
  sessionId: string;
  state: SessionState;
  /** The model's last words. */
  text: string;
  /** What a script of the user's own returned, or the model's answer if the turn has an `output`. */
  value: Json;
  error: ErrorInfo | null;
  /** Why the turn is paused. */
  reason: string | null;
  /** The same, for programs. */
  pauseCause: PauseCause | null;
  usage: Usage;
  pending: PendingRequest[];
}

export interface SessionSummary {
  sessionId: string;
  title: string;
  state: SessionState;
  workspace: string;
  /** Whom it acts for, if it was started with a `user`. */
  user: string | null;
  /** The first few names of the outside events that its script waits for, if it does. */
  awaitedEvents?: string[];
  /** It failed only because a person or a policy denied a call. */
  denied?: true;
  turns: number;
  /** Over all turns. */
  usage: Usage;
  createdAt: string;
  updatedAt: string;
}

export class SessionNotFound extends UsageError {
  override name = "SessionNotFound";
}

export class NothingToResume extends UsageError {
  override name = "NothingToResume";
}

const SESSION_ID = /^[A-Za-z0-9][\w.-]{0,99}$/;

/** Sessions of format 1 do not say whether their id was chosen, so its form counts too. */
const GENERATED_ID = /^[0-9a-f]{12,20}$/;

/** The id that was asked for, or a random one. An id names a folder and a workflow, so it is kept plain. */
export function newSessionId(id: string = randomBytes(6).toString("hex")): string {
  if (SESSION_ID.test(id)) return id;
  throw new UsageError(
    `"${oneLine(id)}" cannot be a session id. Use up to 100 letters, digits, dots, dashes and underscores, starting with a letter or digit.`,
  );
}

export function newOrigin(id: string | undefined, workspace: string, taskQueue: string): SessionOrigin {
  const traceId = randomBytes(16).toString("hex");
  return { id: newSessionId(id), workspace, taskQueue, traceId, createdAt: Date.now(), hasChosenId: id !== undefined };
}

export function idTaken(id: string): UsageError {
  return new UsageError(`There is already a session ${id}. Continue it with --session ${id}, or choose another id.`);
}

/** @internal */
export async function findSession(store: Store, id: string): Promise<Session> {
  const session = typeof id === "string" && /^[\w.-]+$/.test(id) ? await store.sessions.get(id) : undefined;
  if (session) return session;
  throw notFound(id);
}

function notFound(id: string, advice = 'See "perdure list".'): SessionNotFound {
  return new SessionNotFound(`There is no session "${oneLine(String(id))}". ${advice}`);
}

/**
 * Only a generated id can be shortened. The start of an id that someone chose is often a name of its own, as `cust-4`
 * is beside `cust-42`.
 * @internal
 */
export async function completeId(store: Store, typed: string): Promise<string> {
  if (!/^[\w.-]+$/.test(typed)) throw notFound(typed);
  if (await store.sessions.get(typed)) return typed;
  // The id of a deleted session must not come to mean another that starts with it.
  const matches = (await store.sessions.wasDeleted(typed))
    ? []
    : await store.sessions.list({ idPrefix: typed, limit: 6 });
  const [first] = matches;
  if (!first) throw notFound(typed);
  if (matches.length === 1 && GENERATED_ID.test(first.id) && !first.hasChosenId) return first.id;
  throw notFound(typed, `Type more of the id: ${matches.map(({ id }) => id).join(", ")}.`);
}

function stateWith(session: Session, pending: PendingRequest[]): SessionState {
  const { state } = session.checkpoint;
  if (state === "running" && pending.length > 0) return "waiting";
  return isActive(session) ? "running" : state;
}

/** @internal */
export async function stateOf(store: Store, session: Session): Promise<SessionState> {
  // Only a running session can wait, so a long list costs no query for each of the others.
  return stateWith(session, session.checkpoint.state === "running" ? await store.requests.pending(session, 1) : []);
}

/** @internal */
export async function resultOf(store: Store, session: Session): Promise<TurnResult> {
  const { state: stored, turn } = session.checkpoint;
  const pending = await store.requests.pending(session);
  const state = stateWith(session, pending);
  const blank: TurnResult = {
    sessionId: session.id,
    state,
    text: "",
    value: null,
    error: null,
    reason: null,
    pauseCause: null,
    usage: NO_USAGE,
    pending,
  };
  // A turn that has been asked for and has not begun must not show its predecessor's results.
  if (state === "running" && stored !== "running") return blank;
  return {
    ...blank,
    text: turn.text ? await store.records.get<string>(turn.text) : "",
    value: turn.value ? await store.records.get<Json>(turn.value) : null,
    error: turn.error ?? null,
    reason: turn.pause?.reason ?? null,
    pauseCause: turn.pause?.cause ?? null,
    usage: turn.usage,
    ...turn.script,
  };
}

/** How a session's turn stands at this moment. @internal */
export async function currentResult(store: Store, sessionId: string): Promise<TurnResult> {
  return resultOf(store, await findSession(store, sessionId));
}

/** @internal */
export async function summaryOf(store: Store, session: Session): Promise<SessionSummary> {
  const { title, turn, usage } = session.checkpoint;
  const awaitedEvents = scriptOf(turn)?.awaitedEvents;
  const state = await stateOf(store, session);
  return {
    sessionId: session.id,
    title,
    state,
    ...(state === "failed" && statusOfFailure(turn.error) === "denied" && { denied: true }),
    workspace: session.workspace,
    user: session.user ?? null,
    ...(awaitedEvents && { awaitedEvents }),
    turns: turn.number,
    usage,
    createdAt: new Date(session.createdAt).toISOString(),
    updatedAt: new Date(session.updatedAt).toISOString(),
  };
}
