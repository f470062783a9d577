import { existsSync } from "node:fs";
import { lstat, readdir, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import type { Session } from "../../session.ts";
import { sessionFolder } from "../paths.ts";
import type { Store } from "../store/index.ts";
import { refsOf, Repository, snapshotsFolder } from "./repository.ts";
import { removeFiles } from "./session-files.ts";
import { turnsBack } from "./turns.ts";

/** Whatever is younger may belong to work in progress. A command on a host takes an hour at most. */
export const GRACE_MS: number = 2 * 3_600_000;
/** Far longer than a snapshot may take. */
const OBJECT_GRACE = "10.minutes.ago";

/** Frees the snapshots of a workspace that no session can rewind to. `leaving` is about to be deleted. */
async function reclaimSnapshots(store: Store, repository: Repository, leaving?: string): Promise<void> {
  if (!repository.exists) return;
  const listing = await repository.git(["for-each-ref", "--format=%(objectname) %(refname)"]);
  // Read after the refs, so that the owner of any ref is in the list unless it has been deleted.
  const sessions = (await store.sessions.list({ workspace: repository.workspace })).filter(({ id }) => id !== leaving);
  if (sessions.length === 0) return rm(repository.folder, { recursive: true, force: true, maxRetries: 5 });

  const owners = new Set(sessions.map((session) => refsOf(session.traceId)));
  const inherited = new Set<unknown>();
  for (const { checkpoint } of sessions.filter((session) => session.ancestors)) {
    for await (const { snapshot } of turnsBack(store.records, checkpoint.pastTurns))
      for (const commit of Object.values(snapshot ?? {})) inherited.add(commit);
  }
  const deletions = listing.split("\n").map((line): string => {
    const [commit, name] = line.split(" ");
    return !name || owners.has(dirname(name)) || inherited.has(commit) ? "" : `delete ${name}\n`;
  });
  await repository.git(["update-ref", "--stdin"], { input: deletions.join("") });
  await repository.git(["prune", `--expire=${OBJECT_GRACE}`], { index: join(repository.folder, "index") });
}

/** Stops the processes of a session and its subagents, and removes their files and snapshots from this host. */
export async function releaseSession(store: Store, home: string, session: Session): Promise<void> {
  for (const { id } of [session, ...(await store.sessions.subagentsOf(session.id))]) await removeFiles(home, id);
  await reclaimSnapshots(store, new Repository(home, session.workspace), session.id);
}

/** Removes from this host what belongs to no session. Returns the number of folders that went. */
export async function reclaimHost(store: Store, home: string): Promise<number> {
  const oldSessions = await oldEntries(sessionFolder(home, ""));
  const oldRepositories = await oldEntries(snapshotsFolder(home));
  let removed = 0;
  for (const id of oldSessions) {
    if (await store.sessions.get(id)) continue;
    await removeFiles(home, id);
    removed++;
  }
  const sessions = await store.sessions.list();
  const unused = new Set(oldRepositories.map((name) => join(snapshotsFolder(home), name)));
  for (const workspace of new Set(sessions.map((session) => session.workspace))) {
    const repository = new Repository(home, workspace);
    unused.delete(repository.folder);
    if (!repository.exists) continue;
    for (const name of await oldEntries(repository.folder))
      if (name.startsWith("index.")) await rm(join(repository.folder, name), { force: true });
    await reclaimSnapshots(store, repository);
  }
  for (const folder of unused) await rm(folder, { recursive: true, force: true });
  return removed + unused.size;
}

async function oldEntries(folder: string): Promise<string[]> {
  const old: string[] = [];
  for (const name of existsSync(folder) ? await readdir(folder) : []) {
    const stats = await lstat(join(folder, name)).catch(() => undefined);
    if (stats && stats.mtimeMs < Date.now() - GRACE_MS) old.push(name);
  }
  return old;
}
