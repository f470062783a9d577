import { existsSync } from "node:fs";
import { lstat, readdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { intervalsOf, type Session } from "../../session.ts";
import { makePrivateFolder, sessionFolder } from "../paths.ts";
import type { Store } from "../store/index.ts";
import { hashOf } from "../store/records.ts";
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

/** Stops the processes of a session and its subagents, and removes their files and snapshots from this host. */
export async function releaseSession(store: Store, home: string, session: Session): Promise<void> {
  for (const { id } of [session, ...(await store.sessions.subagentsOf(session.id))]) {
    // A call that still runs can make the folder again. The tombstone tells gc that it may go.
    await writeFile(join(makePrivateFolder(join(home, TOMBSTONES)), hashOf(id)), "");
    await removeFiles(home, id);
  }
  const repository = new Repository(home, session.workspace);
  if (repository.exists) await releaseSnapshots(store, repository, session);
}

/** Forks take over the snapshots of the turns that they share. */
async function releaseSnapshots(store: Store, repository: Repository, session: Session): Promise<void> {
  const prefix = refsOf(session.traceId);
  const refs = (await repository.git(["for-each-ref", "--format=%(refname)"])).split("\n").filter(Boolean);
  const own = new Set(refs.filter((name) => name.startsWith(`${prefix}/`)));
  const others = (await store.sessions.list({ workspace: session.workspace })).filter(({ id }) => id !== session.id);
  if (others.length === 0 && own.size === refs.length)
    return rm(repository.folder, { recursive: true, force: true, maxRetries: 5 });

  const changes = new Set([...own].map((name) => `delete ${name}\n`));
  for (const { traceId, checkpoint } of others.filter((other) => other.ancestors)) {
    for await (const { snapshot } of turnsBack(store.records, checkpoint.pastTurns)) {
      for (const commit of intervalsOf(snapshot).flatMap(({ tree, after }) => [tree, after]))
        if (own.has(`${prefix}/${commit}`)) changes.add(`update ${refsOf(traceId)}/${commit} ${commit}\n`);
    }
  }
  await repository.git(["update-ref", "--stdin"], { input: [...changes].join("") });
  await prune(repository);
}

async function prune(repository: Repository): Promise<void> {
  for (const name of await oldEntries(repository.folder))
    if (name.startsWith("index.")) await rm(join(repository.folder, name), { force: true });
  await repository.git(["prune", `--expire=${OBJECT_GRACE}`], { index: repository.lastIndex });
}

/** Removes from this host what deleted sessions and interrupted commands left. Returns how many folders went. */
export async function reclaimHost(store: Store, home: string): Promise<number> {
  const tombstones = new Set(await oldEntries(join(home, TOMBSTONES)));
  let removed = 0;
  for (const id of await entriesOf(sessionFolder(home, ""))) {
    const isLeftover = id.startsWith(".command-")
      ? await isOld(sessionFolder(home, id))
      : tombstones.has(hashOf(id)) && !(await store.sessions.get(id));
    if (!isLeftover) continue;
    await removeFiles(home, id);
    removed++;
  }
  for (const name of tombstones) await rm(join(home, TOMBSTONES, name), { force: true });
  for (const workspace of new Set((await store.sessions.list()).map((session) => session.workspace))) {
    const repository = new Repository(home, workspace);
    if (repository.exists) await prune(repository);
  }
  return removed;
}

async function entriesOf(folder: string): Promise<string[]> {
  return existsSync(folder) ? readdir(folder) : [];
}

async function isOld(path: string): Promise<boolean> {
  const stats = await lstat(path).catch(() => undefined);
  return stats !== undefined && stats.mtimeMs < Date.now() - GRACE_MS;
}

async function oldEntries(folder: string): Promise<string[]> {
  const old: string[] = [];
  for (const name of await entriesOf(folder)) if (await isOld(join(folder, name))) old.push(name);
  return old;
}
