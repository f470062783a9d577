import { UsageError } from "../../core/errors.ts";
import type { Session } from "../../core/session.ts";
import type { Backend } from "../sessions/backend.ts";
import { findSession } from "../sessions/lookup.ts";

/** A subagent's history is part of that of the session that a person started. */
export async function findRoot({ store }: Backend, sessionId: string): Promise<Session> {
  const session = await findSession(store, sessionId);
  if (!session.parent) return session;
  throw new UsageError(`${session.id} is a subagent. Name its session, ${session.parent.rootId}.`);
}
