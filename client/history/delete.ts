import { existsSync } from "node:fs";
import { messageOf } from "../../core/errors.ts";
import { GRACE_MS, reclaimHost, releaseSession } from "../../core/host/history/reclaim.ts";
import { removeFiles } from "../../core/host/history/session-files.ts";
import { deleteNotedHistories, noteHistories } from "../../core/host/history/workflow-histories.ts";
import { temporalDatabase } from "../../core/host/paths.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { namesTemporalServer } from "../../core/host/temporal.ts";
import { webhookWorkflowId } from "../../core/protocol.ts";
import { isActive, type Session } from "../../core/session.ts";
import type { Backend } from "../sessions/backend.ts";
import { stop } from "../sessions/control.ts";
import { callHost } from "../sessions/host.ts";
import { hasWorker, RPC_DEADLINE_MS } from "../sessions/watchdog.ts";
import { findRoot } from "./root.ts";

export interface GcOptions {
  /** Also deletes the sessions that have been idle for this long. Paused ones stay. */
  olderThanMs?: number;
}

export interface DeleteResult {
  sessionId: string;
  /** Set if Temporal still has histories of deleted sessions: why, and when they will go. */
  warning?: string;
}

export interface GcResult extends Pick<DeleteResult, "warning"> {
  deletedSessions: string[];
  /** How many records and folders belonged to no session. */
  records: number;
  folders: number;
}

export async function deleteSession(backend: Backend, sessionId: string): Promise<DeleteResult> {
  const session = await findRoot(backend, sessionId);
  await remove(backend, session);
  return { sessionId: session.id, ...(await eraseRemains(backend)) };
}

export async function collectGarbage(backend: Backend, { olderThanMs = Infinity }: GcOptions): Promise<GcResult> {
  const { store, home } = backend;
  const isOld = (session: Session): boolean =>
    !isActive(session) && session.checkpoint.state !== "paused" && session.updatedAt <= Date.now() - olderThanMs;
  const deletedSessions: string[] = [];
  for (const { id } of (await store.sessions.list()).filter(isOld)) {
    const session = await store.sessions.get(id);
    if (!session || !isOld(session)) continue;
    await remove(backend, session);
    deletedSessions.push(id);
  }
  const records = await new Retention(store.database).sweep(Date.now() - GRACE_MS);
  const folders = await reclaimHost(store, home);
  return { deletedSessions, records, folders, ...(await eraseRemains(backend)) };
}

/** Deleted text stays in the store's file and in Temporal until these are cleared too. */
async function eraseRemains(backend: Backend): Promise<Pick<DeleteResult, "warning">> {
  await backend.store.database.reclaim();
  try {
    await deleteNotedHistories(backend.home, () => backend.temporal());
    return {};
  } catch (error) {
    return {
      warning: `Temporal keeps the history of what was deleted until the next "perdure gc" or start of a worker: ${messageOf(error)}`,
    };
  }
}

/** The store goes last, so that a delete which is cut short can be run again. */
async function remove(backend: Backend, session: Session): Promise<void> {
  const { store, home } = backend;
  await endWorkflows(backend, session);
  if (backend.isRemote(session.taskQueue)) await callHost(backend, { sessionId: session.id }, "release");
  else await releaseSession(store, home, session);
  const retention = new Retention(store.database);
  if (namesTemporalServer(backend.env) || existsSync(temporalDatabase(home))) {
    const family = [session, ...(await store.sessions.subagentsOf(session.id))].map(({ id }) => id);
    const webhooks = (await retention.reportsOf(session.id)).map(webhookWorkflowId);
    noteHistories(home, session.taskQueue, [...family, ...webhooks]);
  }
  await retention.remove(session.id);
  // A client keeps the environment of a remote session too, and a call that was under way may have written since.
  await removeFiles(home, session.id);
}

/** With the server down there is nothing to end: a workflow that comes back finds no session, and fails. */
async function endWorkflows(backend: Backend, session: Session): Promise<void> {
  const client = await backend.temporal().catch(() => undefined);
  if (!client) return;
  const attempt = <Result>(call: () => Promise<Result>): Promise<Result | undefined> =>
    client.withDeadline(Date.now() + RPC_DEADLINE_MS, call).catch(() => undefined);
  // Terminating alone would leave running calls to finish.
  if (isActive(session) && (await attempt(() => hasWorker(client, session.taskQueue))))
    await stop(backend, session, "cancel");
  const family = [session, ...(await backend.store.sessions.subagentsOf(session.id))];
  const terminate = async (id: string): Promise<void> => {
    const workflow = client.workflow.getHandle(id);
    // On a shared server, the id of an imported session may also name its original in another home.
    if ((await workflow.describe()).taskQueue === session.taskQueue)
      await workflow.terminate("The session was deleted.");
  };
  await Promise.all(family.map(({ id }) => attempt(() => terminate(id))));
}
