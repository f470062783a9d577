import { messageOf } from "../../core/errors.ts";
import { Changes, waitFor } from "../../core/host/store/changes.ts";
import type { PendingRequest, Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";
import { findSession, type SessionSummary, summaryOf } from "./lookup.ts";
import { Watchdog } from "./watchdog.ts";
import { scriptOf } from "../../core/phases.ts";

/** A subagent's log can grow without a notice to its caller's session, so it is looked at this often. */
const SUBAGENT_POLL_MS = 200;

export interface SessionStatus extends SessionSummary {
  pending: PendingRequest[];
  /** When the turn under way began or was last resumed. Null if none is, or if no worker has taken it up yet. */
  runningSince: string | null;
  /** Why a running session makes no progress, such as a missing worker. */
  warning: string | null;
}

export async function* watchSession(
  backend: Backend,
  sessionId: string,
  signal: AbortSignal | undefined,
): AsyncGenerator<SessionStatus, void> {
  const { store } = backend;
  const changes = new Changes(store, sessionId);
  const watchdog = new Watchdog(backend);
  let lastEvent = -1;
  let warning: string | null = null;
  try {
    while (!signal?.aborted) {
      const session = await findSession(store, sessionId);
      const { state, turn } = session.checkpoint;
      const summary = await summaryOf(store, session);
      if (summary.state !== "running" || session.lastEvent > lastEvent) {
        watchdog.heard();
        warning = null;
      }
      lastEvent = session.lastEvent;
      warning = (await watchdog.check(session).catch(messageOf)) ?? warning;
      const pending = summary.state === "waiting" ? await store.requests.pending(session) : [];
      const runningSince = state === "running" ? new Date(turn.runStartedAt).toISOString() : null;
      yield { ...summary, pending, runningSince, warning };
      await changes.next(scriptOf(turn)?.subagents.length ? AbortSignal.timeout(SUBAGENT_POLL_MS) : signal);
    }
  } finally {
    changes.close();
  }
}

/** @internal */
export async function whilePending<Result>(
  { store }: Backend,
  session: Session,
  requestId: string,
  ask: (settled: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  const isGone = async (): Promise<boolean> =>
    !(await store.requests.pending(session)).some(({ id }) => id === requestId);
  const watching = waitFor(store, session.id, isGone, ended.signal).then(end, end);
  try {
    return await ask(ended.signal);
  } finally {
    end();
    await watching;
  }
}
