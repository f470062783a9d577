import { lstat, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { groupBy } from "../../group-by.ts";
import { intervalsOf, type Session } from "../../session.ts";
import { listFolder } from "../files/look.ts";
import { type Environment, makePrivateFolder, sessionFolder, UNSTORED_PREFIX } from "../paths.ts";
import { destroySandboxes } from "../sandboxes/index.ts";
import type { Store } from "../store/index.ts";
import { hashOf } from "../store/records.ts";
import { Retention } from "../store/retention.ts";
import { refsOf, Repository } from "./repository.ts";
import { removeFiles } from "./session-files.ts";
import { turnsBack } from "./turns.ts";

// Files are removed only for a session that is known to have been deleted. That the store lacks a session proves
// nothing: PERDURE_STORE may name another store than the one that this home's worker uses.

/** Whatever is younger may belong to work in progress. A command on a host takes an hour at most. */
export const GRACE_MS: number = 2 * 3_600_000;
/** Far longer than a snapshot may take. */
const OBJECT_GRACE = "10.minutes.ago";
const TOMBSTONES = "deleted";

/**
 * Stops the processes of sessions and their subagents, and removes their files and snapshots from this host. Its cost
 * does not depend on how many other sessions there are. The snapshots' bytes stay until `pruneSnapshots`.
 */
export async function releaseSession(
  store: Store,
  home: string,
  env: Environment,
  ...sessions: Session[]
): Promise<string[]> {
  const warnings: string[] = [];
  for (const { id } of sessions) warnings.push(...(await destroySandboxes(home, id, env)));
  for (const session of sessions) {
    for (const { id } of [session, ...(await store.sessions.subagentsOf(session.id))]) {
      // A call that still runs can make the folder again. The tombstone tells gc that it may go.
      await writeFile(join(makePrivateFolder(join(home, TOMBSTONES)), hashOf(id)), "");
      await removeFiles(home, id);
    }
  }
  for (const [workspace, leaving] of groupBy(sessions, (session) => session.workspace)) {
    const repository = new Repository(home, workspace);
    if (repository.exists) await releaseSnapshots(store, repository, leaving);
  }
  return warnings;
}

/** Forks take over the snapshots of the turns that they share. */
async function releaseSnapshots(store: Store, repository: Repository, leaving: Session[]): Promise<void> {
  const listRefs = async (...args: string[]): Promise<string[]> =>
    (await repository.git(["for-each-ref", "--format=%(refname)", ...args])).split("\n").filter(Boolean);
  const own = new Set(await listRefs(...leaving.map(({ traceId }) => refsOf(traceId))));
  const retention = new Retention(store.database);
  const isLast = !(await retention.hasMoreSessions(repository.workspace, leaving.length));
  if (isLast && (await listRefs()).length === own.size)
    return rm(repository.folder, { recursive: true, force: true, maxRetries: 5 });
  if (own.size === 0) return;

  const changes = new Set([...own].map((name) => `delete ${name}\n`));
  for (const session of leaving) {
    for (const forkId of await retention.forksOf(session.id)) {
      const fork = leaving.some(({ id }) => id === forkId) ? undefined : await store.sessions.get(forkId);
      if (!fork) continue;
      for await (const { snapshot } of turnsBack(store.records, fork.checkpoint.pastTurns)) {
        for (const commit of intervalsOf(snapshot).flatMap(({ tree, after }) => [tree, after]))
          if (own.has(`${refsOf(session.traceId)}/${commit}`))
            changes.add(`update ${refsOf(fork.traceId)}/${commit} ${commit}\n`);
      }
    }
  }
  await repository.git(["update-ref", "--stdin"], { input: [...changes].join("") });
}

/** Frees the snapshots that a session took in this time, but for those in `kept`. */
export async function releaseSnapshotsBetween(
  home: string,
  { workspace, traceId }: Session,
  { from, to }: { from: number; to: number },
  kept: Set<string>,
): Promise<void> {
  const repository = new Repository(home, workspace);
  if (!repository.exists) return;
  const listed = await repository.git([
    "for-each-ref",
    "--format=%(objectname) %(committerdate:unix)",
    refsOf(traceId),
  ]);
  const changes = listed.split("\n").flatMap((line): string[] => {
    const [commit = "", second] = line.split(" ");
    // Git knows only the second, all of which has to lie within the time.
    const isWithin = Number(second) * 1000 >= from && (Number(second) + 1) * 1000 <= to;
    return isWithin && !kept.has(commit) ? [`delete ${refsOf(traceId)}/${commit}\n`] : [];
  });
  if (changes.length === 0) return;
  await repository.git(["update-ref", "--stdin"], { input: changes.join("") });
  await pruneSnapshots(home, workspace);
}

/** Frees the bytes of snapshots that no session has. It reads all of the workspace's, so call it once after many releases. */
export async function pruneSnapshots(home: string, workspace: string): Promise<void> {
  const repository = new Repository(home, workspace);
  if (!repository.exists) return;
  for (const name of await oldEntries(repository.folder))
    if (name.startsWith("index.")) await rm(join(repository.folder, name), { force: true });
  await repository.git(["prune", `--expire=${OBJECT_GRACE}`], { index: repository.lastIndex });
}

/** Removes from this host what deleted sessions and interrupted commands left. Returns how many folders went. */
export async function reclaimHost(store: Store, home: string): Promise<number> {
  const removed = await reclaimFolders(store, home);
  for (const workspace of new Set((await store.sessions.list()).map((session) => session.workspace)))
    await pruneSnapshots(home, workspace);
  return removed;
}

export async function reclaimFolders(store: Store, home: string): Promise<number> {
  const tombstones = new Set(await oldEntries(join(home, TOMBSTONES)));
  let removed = 0;
  for (const id of listFolder(sessionFolder(home, ""))) {
    const isLeftover = id.startsWith(UNSTORED_PREFIX)
      ? await isOld(sessionFolder(home, id))
      : tombstones.has(hashOf(id)) && !(await store.sessions.get(id));
    if (!isLeftover) continue;
    await removeFiles(home, id);
    removed++;
  }
  for (const name of tombstones) await rm(join(home, TOMBSTONES, name), { force: true });
  return removed;
}

async function isOld(path: string): Promise<boolean> {
  const stats = await lstat(path).catch(() => undefined);
  return stats !== undefined && stats.mtimeMs < Date.now() - GRACE_MS;
}

async function oldEntries(folder: string): Promise<string[]> {
  const old: string[] = [];
  for (const name of listFolder(folder)) if (await isOld(join(folder, name))) old.push(name);
  return old;
}
