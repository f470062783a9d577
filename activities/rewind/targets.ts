import { groupBy } from "../../core/group-by.ts";
import type { Repository } from "../../core/host/history/repository.ts";
import { compare, type Comparison, type Difference, entriesOf, type Interval, skippedBy } from "./compare.ts";
import { entryOf, type SkipReason } from "./scan.ts";
import { losesUnsaved, onlyCopiesIn } from "./unsaved.ts";

export const NOT_THE_SESSIONS = "changed while none of the session's calls ran";
export const PART_OF_DATABASE = "part of a database that cannot be taken back whole";

/** The paths that are not taken back, each with the reason. */
export type Left = Map<
  string,
  SkipReason | "in the way" | "may be the only copy" | typeof NOT_THE_SESSIONS | typeof PART_OF_DATABASE
>;

/** A file is to go back to `was` and `mode`. The session left it as `is`, unless it `isHidden` from that snapshot. */
export interface Target extends Difference {
  mode: number | undefined;
  isHidden: boolean;
}

/** A database and the logs beside it are one thing: an old log beside a newer database corrupts it. */
const LOG_ENDINGS = ["-wal", "-shm", "-journal", ".wal"];
const logsOf = (database: string): string[] => LOG_ENDINGS.map((ending) => database + ending);

function databaseOf(path: string): string | undefined {
  const ending = LOG_ENDINGS.find((each) => path.endsWith(each));
  return ending && path.slice(0, -ending.length);
}

/** Whether someone has changed the files since the session left them. Merely reading a database changes its `-shm`. */
export function changedSince(files: Target[], entryNow: (path: string) => string | undefined): boolean {
  return files.some(({ path, is, isHidden }) => !isHidden && !path.endsWith("-shm") && entryNow(path) !== is);
}

/**
 * What to take back after `intervals`, oldest first, in groups that go back together or not at all. A file goes back to
 * what it was before the session first changed it, but not past a change by someone else, unless by `force`.
 */
export async function targetsOf(
  repository: Repository,
  intervals: Interval[],
  force: boolean,
): Promise<{ groups: Target[][]; left: Left; isLost: boolean }> {
  const { workspace } = repository;
  const comparisons: (Comparison & { interval: Interval })[] = [];
  for (const interval of intervals) comparisons.push({ ...(await compare(repository, interval)), interval });
  const databases = databasesIn(workspace, comparisons);
  const lastLoss = comparisons.findLastIndex(losesUnsaved);
  const groups = new Map<string, Target[]>();
  const left: Left = new Map();

  for (const [index, comparison] of comparisons.entries()) {
    const { before, after, interval } = comparison;
    const [wasSkipped, isSkipped] = [skippedBy(before), skippedBy(after)];
    const mayBeOnlyCopy = onlyCopiesIn(workspace, comparison, index <= lastLoss);
    const modes = new Map(before.modes);
    const entries = databases.size > 0 ? await entriesOf(repository, interval.after) : new Map<string, string>();
    for (const [name, changed] of groupChanges(realChanges(workspace, comparison), databases)) {
      const paths = databases.has(name) ? [name, ...logsOf(name)] : [name];
      const files = paths.map((path): Target => {
        const difference = changed.find((file) => file.path === path) ?? {
          path,
          was: entries.get(path),
          is: entries.get(path),
        };
        return { ...difference, mode: modes.get(path), isHidden: !difference.is && isSkipped(path) };
      });
      const lacksDatabase = !files[0]?.was && !files[0]?.is && entryOf(workspace, name)?.isFile();
      const isPartial =
        databases.has(name) && (lacksDatabase || paths.some((path) => wasSkipped(path) || isSkipped(path)));
      const earlier = groups.get(name);
      if (isPartial || (!force && changed.some(mayBeOnlyCopy))) {
        groups.delete(name);
        for (const { path } of changed) left.set(path, isPartial ? PART_OF_DATABASE : "may be the only copy");
      } else if (!earlier || (!force && changedSince(earlier, (path) => files[paths.indexOf(path)]?.was)))
        groups.set(name, files);
      else
        groups.set(
          name,
          files.map((file, at) => ({ ...file, was: earlier[at]?.was, mode: earlier[at]?.mode })),
        );
    }
    for (const [path, reason] of [...before.skipped, ...after.skipped]) if (!groups.has(path)) left.set(path, reason);
  }
  return { groups: [...groups.values()], left, isLost: lastLoss >= 0 };
}

/** The files that had a log beside them in some snapshot, or have one now. */
function databasesIn(workspace: string, comparisons: Comparison[]): Set<string> {
  const changed = comparisons.flatMap((comparison) => comparison.changed.map(({ path }) => path));
  const skipped = comparisons.flatMap(({ before, after }) =>
    [...before.skipped, ...after.skipped].map(([path]) => path),
  );
  const withLogs = changed.filter((path) => logsOf(path).some((log) => entryOf(workspace, log)?.isFile()));
  return new Set([...withLogs, ...[...changed, ...skipped].flatMap((path) => databaseOf(path) || [])]);
}

function groupChanges(changed: Difference[], databases: Set<string>): Map<string, Difference[]> {
  return groupBy(changed, ({ path }) => (databases.has(path) ? path : databaseOf(path) || path));
}

/** Without the files that only look new or deleted, because one of the two snapshots passed over them. */
export function realChanges(workspace: string, { before, after, changed }: Comparison): Difference[] {
  const [wasSkipped, isSkipped] = [skippedBy(before), skippedBy(after)];
  return changed.filter(({ path, was, is }): boolean => {
    if (!was) return !wasSkipped(path);
    const written = !is && isSkipped(path) ? entryOf(workspace, path)?.mtimeMs : undefined;
    return written === undefined || (written >= (before.startedAt ?? 0) && written < (after.startedAt ?? 0));
  });
}
