import { existsSync } from "node:fs";
import type { Client } from "@temporalio/client";
import { messageOf } from "../../core/errors.ts";
import { groupBy } from "../../core/group-by.ts";
import { GRACE_MS, pruneSnapshots, reclaimHost, releaseSession } from "../../core/host/history/reclaim.ts";
import { removeFiles } from "../../core/host/history/session-files.ts";
import { deleteNotedHistories, noteHistories } from "../../core/host/history/workflow-histories.ts";
import { temporalDatabase } from "../../core/host/paths.ts";
import { sweepSandboxes } from "../../core/host/sandboxes/index.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { namesTemporalServer } from "../../core/host/temporal.ts";
import { isMidTurn } from "../../core/phases.ts";
import { webhookWorkflowId } from "../../core/protocol.ts";
import { isActive, type Session } from "../../core/session.ts";
import type { Backend } from "../sessions/backend.ts";
import { stop } from "../sessions/control.ts";
import { callHost } from "../sessions/host.ts";
import { hasWorker, RPC_DEADLINE_MS } from "../sessions/watchdog.ts";
import { findRoot } from "./root.ts";

/** Sessions that go together share their Git commands and their sync of the disk. */
const DELETED_AT_ONCE = 50;

export interface GcOptions {
  /** Also deletes the sessions that have been idle for this long. Paused ones stay. */
  olderThanMs?: number;
}

export interface DeleteOptions {
  /** Leaves the calls' arguments in the record of decisions, as `gc` does. */
  keepDecisions?: boolean;
}

export interface DeleteResult {
  sessionId: string;
  /** Set if a sandbox is left, or Temporal still has histories of deleted sessions: why, and when they will go. */
  warning?: string;
}

export interface GcResult extends Pick<DeleteResult, "warning"> {
  deletedSessions: string[];
  /** How many records and folders belonged to no session. */
  records: number;
  folders: number;
  /** The ids of the stray sandboxes that were destroyed. */
  sandboxes: string[];
}

export async function deleteSession(
  backend: Backend,
  sessionId: string,
  options: DeleteOptions = {},
): Promise<DeleteResult> {
  const session = await findRoot(backend, sessionId);
  if (!options.keepDecisions) await backend.store.decisions.eraseDetails(session.id);
  const warnings = await remove(backend, [session]);
  await pruneSnapshots(backend.home, session.workspace);
  return { sessionId: session.id, ...(await eraseRemains(backend, warnings)) };
}

export async function collectGarbage(backend: Backend, { olderThanMs = Infinity }: GcOptions): Promise<GcResult> {
  const { store, home } = backend;
  const isOld = (session: Session): boolean => !isMidTurn(session) && session.updatedAt <= Date.now() - olderThanMs;
  const deletedSessions: string[] = [];
  const warnings: string[] = [];
  const old = (await store.sessions.list()).filter(isOld);
  for (let start = 0; start < old.length; start += DELETED_AT_ONCE) {
    // One may have been used again while the earlier ones went.
    const now = await Promise.all(old.slice(start, start + DELETED_AT_ONCE).map(({ id }) => store.sessions.get(id)));
    const batch = now.filter((session) => session !== undefined).filter(isOld);
    warnings.push(...(await remove(backend, batch)));
    deletedSessions.push(...batch.map(({ id }) => id));
  }
  const records = await new Retention(store.database).sweep(Date.now() - GRACE_MS);
  const folders = await reclaimHost(store, home);
  const strays = await sweepSandboxes(home, backend.env);
  const warning = await eraseRemains(backend, [...warnings, ...strays.warnings]);
  return { deletedSessions, records, folders, sandboxes: strays.destroyed, ...warning };
}

/** Deleted text stays in the store's file and in Temporal until these are cleared too. */
async function eraseRemains(backend: Backend, warnings: string[]): Promise<Pick<DeleteResult, "warning">> {
  await backend.store.database.reclaim();
  try {
    await deleteNotedHistories(backend.home, () => backend.temporal());
  } catch (error) {
    warnings.push(
      `Temporal keeps the history of what was deleted until the next "perdure gc" or start of a worker: ${messageOf(error)}`,
    );
  }
  return warnings.length > 0 ? { warning: warnings.join("\n") } : {};
}

/** The store goes last, so that a delete which is cut short can be run again. Returns warnings. */
async function remove(backend: Backend, sessions: Session[]): Promise<string[]> {
  const { store, home } = backend;
  // With the server down there is nothing to end: a workflow that comes back finds no session, and fails.
  const client = await backend.temporal().catch(() => undefined);
  if (client) await Promise.all(sessions.map((session) => endWorkflows(backend, client, session)));
  const warnings = await releaseSession(
    store,
    home,
    backend.env,
    ...sessions.filter(({ taskQueue }) => !backend.isRemote(taskQueue)),
  );
  const remote = sessions.filter(({ taskQueue }) => backend.isRemote(taskQueue));
  for (const place of groupBy(remote, ({ taskQueue, workspace }) => `${taskQueue} ${workspace}`).values()) {
    for (const session of place) {
      const more = session === place.at(-1) ? null : "more follow";
      warnings.push(...((await callHost<string[] | null>(backend, { sessionId: session.id }, "release", more)) ?? []));
    }
  }
  await Promise.all(sessions.map((session) => removeFromStore(backend, session)));
  return warnings;
}

async function removeFromStore({ store, home, env }: Backend, session: Session): Promise<void> {
  const retention = new Retention(store.database);
  if (namesTemporalServer(env) || existsSync(temporalDatabase(home))) {
    const family = [session, ...(await store.sessions.subagentsOf(session.id))].map(({ id }) => id);
    const webhooks = (await retention.reportsOf(session.id)).map(webhookWorkflowId);
    noteHistories(home, session.taskQueue, [...family, ...webhooks]);
  }
  await retention.remove(session.id);
  // A client keeps the environment of a remote session too, and a call that was under way may have written since.
  await removeFiles(home, session.id);
}

async function endWorkflows(backend: Backend, client: Client, session: Session): Promise<void> {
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
