import type { Repository } from "../../core/host/history/repository.ts";
import { notesOf } from "./capture.ts";
import { foldersAbove, type Notes } from "./scan.ts";

/** Two snapshots: around a time in which calls ran, or around a rewind. */
export interface Interval {
  before: string;
  after: string;
}

/** `was` and `is` are Git's entries for the path, a mode and an object, or undefined where there is no file. */
export interface Difference {
  path: string;
  was: string | undefined;
  is: string | undefined;
}

/** Git's name for an entry's content. Empty where there is no file. */
export const objectOf = (entry: string | undefined): string => entry?.split(" ")[1] ?? "";

export interface Comparison {
  before: Notes;
  after: Notes;
  changed: Difference[];
}

export async function compare(repository: Repository, interval: Interval): Promise<Comparison> {
  const [before, after, fields] = await Promise.all([
    notesOf(repository, interval.before),
    notesOf(repository, interval.after),
    repository.list(["diff-tree", "-r", "-z", "--no-renames", interval.before, interval.after]),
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
  for (const [path, entry] of modeOnly.size > 0 ? await entriesOf(repository, interval.before) : [])
    if (modeOnly.has(path)) changed.push({ path, was: entry, is: entry });
  return { before, after, changed };
}

/** Git's entry for each file of a snapshot. */
export async function entriesOf(repository: Repository, snapshot: string): Promise<Map<string, string>> {
  const lines = await repository.list(["ls-tree", "-r", "-z", snapshot]);
  return new Map(
    lines.map((line) => {
      const [, mode, object, path = ""] = /^(\d+) blob (\w+)\t(.*)$/s.exec(line) ?? [];
      return [path, `${mode} ${object}`];
    }),
  );
}

/** Whether a snapshot passed over a path, or over a folder above it. */
export function skippedBy({ skipped }: Notes): (path: string) => boolean {
  const paths = new Set(skipped.map(([path]) => path.replace(/\/$/, "")));
  return (path) => [path, ...foldersAbove(path)].some((name) => paths.has(name));
}

/** In the order of time. Subagents' intervals can overlap, and those that do become one. */
export async function joinIntervals(repository: Repository, intervals: Interval[]): Promise<Interval[]> {
  const timeOf = async (snapshot: string): Promise<number> => (await notesOf(repository, snapshot)).startedAt ?? 0;
  const timed: (Interval & { start: number; end: number })[] = [];
  for (const { before, after } of intervals)
    timed.push({ before, after, start: await timeOf(before), end: await timeOf(after) });
  const joined: typeof timed = [];
  for (const next of timed.sort((a, b) => a.start - b.start)) {
    const last = joined.at(-1);
    if (!last || next.start > last.end) joined.push(next);
    else if (next.end > last.end) Object.assign(last, { after: next.after, end: next.end });
  }
  return joined;
}
