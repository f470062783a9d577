// Questions about many sessions at once. Each answer is a page: every row has a `cursor`, from which the next goes on.
import { setImmediate as breathe } from "node:timers/promises";
import { z } from "zod";
import { UsageError } from "../../core/errors.ts";
import type { Verdict } from "../../core/host/store/decisions.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Position, Scope } from "../../core/host/store/scope.ts";
import type { PendingRequest, PromptContent, Session, SessionState } from "../../core/session.ts";
import { textOf } from "../../core/transcript.ts";
import type { Usage } from "../../core/usage.ts";
import type { Backend } from "./backend.ts";
import { type SessionSummary, summaryOf } from "./lookup.ts";
import { placeOf } from "./turn-settings.ts";

const NO_LIMIT = 1_000_000;
const SESSIONS_PER_READ = 500;

interface QueryOptions {
  workspace?: string;
  user?: string;
  /** Every session that has a user. With `workspace`, these come on top of that folder's. */
  allUsers?: boolean;
  limit?: number;
  /** The `cursor` of the last row of the page before. */
  after?: string;
}

export interface ListOptions extends QueryOptions {
  state?: SessionState;
  /** Words that must all occur, in any letter case, in a session's id, title, prompts or latest reply. */
  search?: string;
  /** Only the sessions that `eval` started, or with false only the others. */
  scorecard?: boolean;
}

export interface InboxOptions extends QueryOptions {
  /** With `user`: also the approvals that wait in other users' sessions. */
  approver?: boolean;
  /** Only the oldest request of each session, so that one with thousands hides no other. */
  bySession?: boolean;
}

export interface PeriodOptions extends QueryOptions {
  since?: Date;
  until?: Date;
}

export interface DecisionsOptions extends PeriodOptions {
  /** It need not exist any more. */
  sessionId?: string;
}

export interface ListedSession extends SessionSummary {
  cursor: string;
}

/** An approval, with its plan if it has one, or a question. */
export interface InboxEntry extends Pick<ListedSession, "sessionId" | "title" | "user" | "cursor"> {
  askedAt: string;
  request: PendingRequest;
  /** How many requests of its session are in this inbox. */
  count: number;
}

export interface UserCost extends Pick<ListedSession, "user" | "cursor"> {
  usage: Usage;
}

export interface DecisionRecord extends Verdict, Pick<ListedSession, "sessionId" | "user" | "cursor"> {
  at: string;
}

const timeAndId = z.tuple([z.int(), z.string()]);

function cursorAt(position: unknown): string {
  return Buffer.from(JSON.stringify(position)).toString("base64url");
}

function positionOf<Place>(cursor: string | undefined, shape: z.ZodType<Place>): Place | undefined {
  if (cursor === undefined) return undefined;
  try {
    return shape.parse(JSON.parse(Buffer.from(cursor, "base64url").toString()));
  } catch {
    throw new UsageError('"after" is no cursor of this list. Give the "cursor" of the last row that you have.');
  }
}

function scopeOf(backend: Backend, { workspace, user, allUsers }: QueryOptions): Scope {
  return { workspace: workspace === undefined ? undefined : placeOf(backend, workspace).workspace, user, allUsers };
}

export async function listSessions(backend: Backend, options: ListOptions): Promise<ListedSession[]> {
  const { store } = backend;
  const { state, search = "", limit = NO_LIMIT } = options;
  const words = folded(search).split(/\s+/).filter(Boolean);
  const filter = { ...scopeOf(backend, options), state, scorecard: options.scorecard };
  const size = state || words.length > 0 ? SESSIONS_PER_READ : Math.min(limit, SESSIONS_PER_READ);
  const found: ListedSession[] = [];
  let after: Position | undefined = positionOf(options.after, timeAndId);
  while (found.length < limit) {
    const sessions = await store.sessions.list({ ...filter, after, limit: size });
    for (const session of sessions) {
      after = [session.updatedAt, session.id];
      const summary = await summaryOf(store, session);
      if (summary.state !== (state ?? summary.state) || !(await mentions(store, session, words))) continue;
      if (found.push({ ...summary, cursor: cursorAt(after) }) === limit) break;
    }
    if (sessions.length < size) break;
    // SQLite answers without yielding, and a long search must not hold up a server's other requests.
    await breathe();
  }
  return found;
}

function folded(text: string): string {
  return text.normalize("NFKC").toLowerCase();
}

/** Content may be sealed, so the database cannot search it. */
async function mentions(store: Store, { id, checkpoint }: Session, words: string[]): Promise<boolean> {
  let missing = words;
  const completes = (text: string): boolean => {
    const haystack = folded(text);
    missing = missing.filter((word) => !haystack.includes(word));
    return missing.length === 0;
  };
  if (words.length === 0 || completes(`${id} ${checkpoint.title}`)) return true;
  // The session may be deleted during the search.
  const read = async <Value>(hash: string): Promise<Value | undefined> => {
    const record = await store.records.find(hash);
    return record && (JSON.parse(record.body) as Value);
  };
  if (checkpoint.turn.text && completes((await read<string>(checkpoint.turn.text)) ?? "")) return true;
  for (const input of await store.inputs.after(id, 0))
    if (input.kind === "prompt" && completes(textOf((await read<PromptContent>(input.content)) ?? []))) return true;
  return false;
}

export async function listInbox(backend: Backend, options: InboxOptions): Promise<InboxEntry[]> {
  const { requests, sessions } = backend.store;
  const { approver, bySession, limit = NO_LIMIT } = options;
  const after = positionOf(options.after, z.tuple([z.int(), z.int(), z.string()]));
  const waiting = await requests.waiting({ ...scopeOf(backend, options), approver, bySession, after, limit });
  const roots = new Map<string, Session | undefined>();
  const entries: InboxEntry[] = [];
  for (const { root: sessionId, position, request, count } of waiting) {
    if (!roots.has(sessionId)) roots.set(sessionId, await sessions.get(sessionId));
    const root = roots.get(sessionId);
    if (!root) continue;
    const about = { sessionId, title: root.checkpoint.title, user: root.user ?? null };
    entries.push({
      ...about,
      askedAt: new Date(position[0]).toISOString(),
      request,
      count,
      cursor: cursorAt(position),
    });
  }
  return entries;
}

function periodOf({ since, until, limit = NO_LIMIT }: PeriodOptions): {
  since?: number;
  until?: number;
  limit: number;
} {
  return { since: since?.getTime(), until: until?.getTime(), limit };
}

export async function listCosts(backend: Backend, options: PeriodOptions): Promise<UserCost[]> {
  const after = positionOf(options.after, z.string());
  const rows = await backend.store.spending.byUser({ ...scopeOf(backend, options), ...periodOf(options), after });
  return rows.map(({ user, usage }) => ({ user: user || null, usage, cursor: cursorAt(user) }));
}

export async function listDecisions(backend: Backend, options: DecisionsOptions): Promise<DecisionRecord[]> {
  const filter = { ...scopeOf(backend, options), ...periodOf(options), sessionId: options.sessionId };
  const rows = await backend.store.decisions.list({ ...filter, after: positionOf(options.after, timeAndId) });
  return rows.map(({ position, ...row }) => ({
    at: new Date(position[0]).toISOString(),
    ...row,
    cursor: cursorAt(position),
  }));
}
