// No snapshot holds ignored, huge or secret files. If one of them is changed or deleted, a file that the same turn made
// may be all that is left of it, as after `gzip -c data/a.csv > a.gz && rm data/a.csv`. A rewind must not delete that.
import { type Comparison, type Difference, objectOf } from "./compare.ts";
import { entryOf } from "./scan.ts";
import { REBUILDABLE } from "./stamps.ts";

/** Whether a file that no snapshot holds was changed or deleted. Without stamps, any such file may have been. */
export function losesUnsaved({ before, after }: Comparison): boolean {
  const left = new Set(after.stamps);
  return before.stamps?.some((stamp) => !left.has(stamp)) ?? before.skipped.some(([path]) => !REBUILDABLE.test(path));
}

/** Whether a file may hold what no snapshot has. `isLost`: an unsaved file was lost, in this interval or a later one. */
export function onlyCopiesIn(
  workspace: string,
  { before, changed }: Comparison,
  isLost: boolean,
): (file: Difference) => boolean {
  const saved = new Set(changed.map(({ was }) => objectOf(was)));
  return ({ path, was, is }): boolean => {
    if (!is || saved.has(objectOf(is))) return false;
    if (!was && isLost) return true;
    // A file that is older than the interval was moved here, from where no snapshot reaches.
    const entry = entryOf(workspace, path);
    return entry?.nlink === 1 && Math.max(entry.birthtimeMs, entry.mtimeMs) < (before.startedAt ?? 0);
  };
}
