import type { Repository } from "../../core/host/history/repository.ts";
import { notesOf } from "./capture.ts";
import { entryOf, foldersAbove, type Notes, type SkipReason } from "./scan.ts";

/** Two snapshots, around a run of a turn or around a rewind. */
export interface Span {
  before: string;
  after: string;
}

/** The paths that are not taken back, each with the reason. */
export type Left = Map<string, SkipReason | "in the way" | "may be the only copy">;

interface Difference {
  path: string;
  /** The mode and object that the path had. Undefined if it did not exist. */
  was: string | undefined;
  /** Those that it has afterwards. */
  is: string | undefined;
}

interface Comparison {
  before: Notes;
  after: Notes;
  changed: Difference[];
}

type Target = { entry: string | undefined; mode: number | undefined };

export async function compare(repository: Repository, span: Span): Promise<Comparison> {
  const [before, after, fields] = await Promise.all([
    notesOf(repository, span.before),
    notesOf(repository, span.after),
    repository.list(["diff-tree", "-r", "-z", "--no-renames", span.before, span.after]),
  ]);
  const changed = Array.from({ length: fields.length / 2 }, (_, index): Difference => {
    const [oldMode, newMode, oldObject, newObject, status] = (fields[index * 2] ?? "").slice(1).split(" ");
    return {
      path: fields[index * 2 + 1] ?? "",
      was: status === "A" ? undefined : `${oldMode} ${oldObject}`,
      is: status === "D" ? undefined : `${newMode} ${newObject}`,
    };
  });

  const [oldModes, newModes] = [new Map(before.modes), new Map(after.modes)];
  const modeOnly = new Set(
    [...oldModes.keys(), ...newModes.keys()].filter((path) => oldModes.get(path) !== newModes.get(path)),
  );
  for (const { path } of changed) modeOnly.delete(path);
  const format = /^(\d+) blob (\w+)\t(.*)$/s;
  for (const line of modeOnly.size > 0 ? await repository.list(["ls-tree", "-r", "-z", span.before]) : []) {
    const [, mode, object, path = ""] = format.exec(line) ?? [];
    if (modeOnly.has(path)) changed.push({ path, was: `${mode} ${object}`, is: `${mode} ${object}` });
  }
  return { before, after, changed };
}

/** Each path that changed, as it was before its first change. */
export async function targetsOf(
  repository: Repository,
  spans: Span[],
): Promise<{ targets: Map<string, Target>; left: Left }> {
  const targets = new Map<string, Target>();
  const left: Left = new Map();
  for (const span of spans) {
    const comparison = await compare(repository, span);
    const { before, after, changed } = comparison;
    const wasSkipped = skippedBy(before);
    const isOnlyHidden = hiddenIn(repository.workspace, comparison);
    const mayBeOnlyCopy = onlyCopiesIn(repository.workspace, comparison);
    const modes = new Map(before.modes);
    for (const difference of changed) {
      const { path, was, is } = difference;
      // A file that one of the snapshots passed over only looks new, or deleted.
      if ((!was && wasSkipped(path)) || (!is && isOnlyHidden(path))) continue;
      if (mayBeOnlyCopy(difference)) {
        targets.delete(path);
        left.set(path, "may be the only copy");
      } else if (!targets.has(path)) targets.set(path, { entry: was, mode: modes.get(path) });
    }
    for (const [path, reason] of [...before.skipped, ...after.skipped]) if (!targets.has(path)) left.set(path, reason);
  }
  return { targets, left };
}

const withFolders = (path: string): string[] => [path, ...foldersAbove(path)];
const skippedPaths = ({ skipped }: Notes): string[] => skipped.map(([path]) => path.replace(/\/$/, ""));

function skippedBy(notes: Notes): (path: string) => boolean {
  const skipped = new Set(skippedPaths(notes));
  return (path) => withFolders(path).some((name) => skipped.has(name));
}

/** Whether a file is still there, and went out of the second snapshot with no sign that the span wrote it. */
function hiddenIn(workspace: string, { before, after }: Comparison): (path: string) => boolean {
  const isSkipped = skippedBy(after);
  return (path): boolean => {
    const written = isSkipped(path) ? entryOf(workspace, path)?.mtimeMs : undefined;
    return written !== undefined && !(written >= (before.startedAt ?? 0) && written < (after.startedAt ?? 0));
  };
}

/** Whether a file may hold what was in no snapshot, and is no longer where it was. */
function onlyCopiesIn(workspace: string, { before, after, changed }: Comparison): (file: Difference) => boolean {
  const objectOf = (entry: string | undefined): string | undefined => entry?.split(" ")[1];
  const saved = new Set(changed.map(({ was }) => objectOf(was)));
  const isSkipped = skippedBy(after);
  const written = changed.filter(({ is }) => is).map(({ path }) => path);
  const present = new Set([...skippedPaths(after), ...written].flatMap(withFolders));
  // Any new file may be its copy or its archive.
  const hasSkippedGone = skippedPaths(before).some((path) => !present.has(path) && !isSkipped(path));
  return ({ path, was, is }): boolean => {
    if (!is || saved.has(objectOf(is))) return false;
    if (!was && hasSkippedGone) return true;
    // A file that is older than the span was moved here, perhaps out of an ignored folder that still exists.
    const entry = entryOf(workspace, path);
    return entry?.nlink === 1 && Math.max(entry.birthtimeMs, entry.mtimeMs) < (before.startedAt ?? 0);
  };
}
