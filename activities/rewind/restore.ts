import { chmodSync, readdirSync, rmdirSync, rmSync } from "node:fs";
import type { Repository } from "../../core/host/history/repository.ts";
import type { FileChange } from "../../core/host/history/rewind-plan.ts";
import { captureFiles, commitIndex, zeroEnded } from "./capture.ts";
import { absolute, entryOf, foldersAbove, type Notes, readable, scanPaths } from "./scan.ts";
import { compare, type Left, type Span, targetsOf } from "./targets.ts";

interface Restoration {
  /** Holds only the paths concerned: as they are, and as they will be. */
  span: Span;
  files: FileChange[];
  left: Left;
}

/** Works out how to take back `spans`, oldest first, and saves what that would overwrite. It changes no file. */
export async function planRestoration(repository: Repository, spans: Span[]): Promise<Restoration> {
  const { workspace } = repository;
  const { targets, left } = await targetsOf(repository, spans);
  const isFolder = (path: string): boolean => entryOf(workspace, path)?.isDirectory() ?? false;
  // What lies beyond a link is not the workspace's.
  const present = await scanPaths(
    workspace,
    [...targets.keys()].filter((path) => foldersAbove(path).every(isFolder)),
  );
  for (const [path, reason] of present.skipped) {
    left.set(path, reason);
    targets.delete(path);
  }
  const saved = new Set(present.files);
  const isGoing = (path: string): boolean => saved.has(path) && targets.get(path)?.entry === undefined;
  const isClear = (path: string): boolean =>
    isFolder(path)
      ? readdirSync(absolute(workspace, path), "latin1").every((name) => isClear(`${path}/${name}`))
      : isGoing(path);
  const canBeFolder = (path: string): boolean => !entryOf(workspace, path) || isFolder(path) || isGoing(path);
  const wanted = [...targets].filter(([path, { entry }]): boolean => {
    if (entry === undefined) return false;
    const hasRoom = foldersAbove(path).every(canBeFolder) && (!isFolder(path) || isClear(path));
    if (!hasRoom) left.set(path, "in the way");
    return hasRoom;
  });

  const before = await repository.withIndex((index) => captureFiles(repository, index, { ...present, skipped: [] }));
  const after = await repository.withIndex(async (index): Promise<string> => {
    const input = zeroEnded(wanted.map(([path, { entry }]) => `${entry}\t${path}`));
    await repository.git(["update-index", "-z", "--index-info"], { index, input });
    const modes = wanted.flatMap(([path, { mode }]): Notes["modes"] => (mode === undefined ? [] : [[path, mode]]));
    return commitIndex(repository, index, { skipped: [], modes });
  });
  const files = (await compare(repository, { before, after })).changed.map(({ path, was, is }): FileChange => ({
    path: readable(path),
    action: is ? (was ? "restore" : "create") : "delete",
  }));
  return { span: { before, after }, files, left };
}

/** Makes the paths of `span` as they are in its second snapshot. It can be run again from any point. */
export async function restore(repository: Repository, span: Span): Promise<void> {
  const { workspace } = repository;
  const { changed, after } = await compare(repository, span);
  for (const { path } of changed.filter(({ is }) => !is)) remove(workspace, path);
  const written = changed.filter(({ is }) => is).map(({ path }) => path);
  await repository.withIndex(async (index): Promise<void> => {
    await repository.git(["read-tree", span.after], { index });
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
