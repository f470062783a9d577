import { chmodSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import type { Repository } from "../../core/host/history/repository.ts";
import type { FileChange } from "../../core/host/history/rewind-plan.ts";
import { captureFiles, commitIndex, zeroEnded } from "./capture.ts";
import { compare, entriesOf, type Interval } from "./compare.ts";
import { absolute, entryOf, foldersAbove, type Notes, readable, scanPaths, type SkipReason } from "./scan.ts";
import { changedSince, type Left, NOT_THE_SESSIONS, PART_OF_DATABASE, type Target, targetsOf } from "./targets.ts";

interface Restoration {
  /** Holds only the paths concerned: as they are, and as they will be. */
  interval: Interval;
  files: FileChange[];
  left: Left;
  /** The turns changed or deleted a file that no snapshot holds. */
  isLost: boolean;
}

/** Works out how to take back `intervals`, oldest first, and saves what that would overwrite. It changes no file. */
export async function planRestoration(
  repository: Repository,
  intervals: Interval[],
  force = false,
): Promise<Restoration> {
  const { workspace } = repository;
  const { groups, left, isLost } = await targetsOf(repository, intervals, force);
  const now = await capturePaths(repository, groups.flat());
  const entries = await entriesOf(repository, now.snapshot);
  const targets = groups.flatMap((files): Target[] => {
    const differing = files.filter(({ path, was }) => entries.get(path) !== was);
    const isUnsaved = files.some(({ path }) => now.skipped.has(path));
    if (!isUnsaved && (force || !changedSince(files, (path) => entries.get(path)))) return files;
    for (const { path } of differing) left.set(path, isUnsaved ? PART_OF_DATABASE : NOT_THE_SESSIONS);
    return [];
  });
  for (const [path, reason] of now.skipped) left.set(path, reason);

  const going = new Set(targets.filter(({ path, was }) => !was && entries.has(path)).map(({ path }) => path));
  const wanted = targets.filter(({ path, was }): boolean => {
    if (was && !hasRoom(workspace, path, going)) left.set(path, "in the way");
    return was !== undefined && left.get(path) !== "in the way";
  });
  const before = (await capturePaths(repository, targets)).snapshot;
  const after = await repository.withIndex(async (index): Promise<string> => {
    const input = zeroEnded(wanted.map(({ path, was }) => `${was}\t${path}`));
    await repository.git(["update-index", "-z", "--index-info"], { index, input });
    const modes = wanted.flatMap(({ path, mode }): Notes["modes"] => (mode === undefined ? [] : [[path, mode]]));
    return commitIndex(repository, index, { skipped: [], modes });
  });
  const files = (await compare(repository, { before, after })).changed.map(({ path, was, is }): FileChange => ({
    path: readable(path),
    action: is ? (was ? "restore" : "create") : "delete",
  }));
  return { interval: { before, after }, files, left, isLost };
}

async function capturePaths(
  repository: Repository,
  targets: Target[],
): Promise<{ snapshot: string; skipped: Map<string, SkipReason> }> {
  const { workspace } = repository;
  // What lies beyond a link is not the workspace's.
  const isInside = (path: string): boolean => foldersAbove(path).every((folder) => isFolder(workspace, folder));
  const scan = await scanPaths(workspace, targets.map(({ path }) => path).filter(isInside));
  const snapshot = await repository.withIndex((index) => captureFiles(repository, index, { ...scan, skipped: [] }));
  return { snapshot, skipped: new Map(scan.skipped) };
}

function isFolder(workspace: string, path: string): boolean {
  return entryOf(workspace, path)?.isDirectory() ?? false;
}

/** Whether a file can be put at `path` once the files in `going` are gone. */
function hasRoom(workspace: string, path: string, going: Set<string>): boolean {
  const isClear = (name: string): boolean =>
    isFolder(workspace, name)
      ? readdirSync(absolute(workspace, name), "latin1").every((inner) => isClear(`${name}/${inner}`))
      : going.has(name);
  const canBeFolder = (name: string): boolean =>
    !entryOf(workspace, name) || isFolder(workspace, name) || going.has(name);
  return foldersAbove(path).every(canBeFolder) && (!isFolder(workspace, path) || isClear(path));
}

/** Makes the paths of `interval` as they are in its second snapshot. It can be run again from any point. */
export async function restore(repository: Repository, interval: Interval): Promise<void> {
  const { workspace } = repository;
  const { changed, after } = await compare(repository, interval);
  for (const { path } of changed.filter(({ is }) => !is)) remove(workspace, path);
  const written = changed.filter(({ is }) => is).map(({ path }) => path);
  await repository.withIndex(async (index): Promise<void> => {
    await repository.git(["read-tree", interval.after], { index });
    const options = { index, workTree: workspace, input: zeroEnded(written) };
    await repository.git(["checkout-index", "--force", "-z", "--stdin"], options);
  });
  for (const [path, mode] of after.modes) chmodSync(absolute(workspace, path), mode);
}

/** With the folders that this leaves empty. */
function remove(workspace: string, path: string): void {
  const folders = foldersAbove(path);
  const entries = [path, ...folders].map((name) => entryOf(workspace, name));
  // An earlier attempt has put something else in its place.
  if (entries[0]?.isDirectory() || entries.slice(1).some((entry) => entry && !entry.isDirectory())) return;
  rmSync(absolute(workspace, path), { force: true });
  try {
    for (const folder of folders) rmdirSync(absolute(workspace, folder));
  } catch {
    // It holds something else.
  }
}
