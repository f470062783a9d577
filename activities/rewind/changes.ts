// What a session's calls did to its files, told from the snapshots around them. So a command's changes count too.
import { join } from "node:path";
import type { ChangedFile, Changes, DiffOptions } from "../../core/changes.ts";
import { messageOf, UsageError } from "../../core/errors.ts";
import { Repository } from "../../core/host/history/repository.ts";
import { turnsBack } from "../../core/host/history/turns.ts";
import type { Store } from "../../core/host/store/index.ts";
import { hasOpenTurn } from "../../core/phases.ts";
import { seesWorkspace } from "../../core/policy/host-access.ts";
import { pathDenial } from "../../core/policy/index.ts";
import type { Session, TurnRecord } from "../../core/session.ts";
import { plural } from "../../core/text.ts";
import { policyContextOf } from "../engine/policy-context.ts";
import type { SessionContext } from "../engine/tool.ts";
import { unifiedDiff } from "../tools/files/preview.ts";
import { textOf } from "../tools/files/text.ts";
import { compare, type Difference, type Interval, joinIntervals, objectOf, skippedBy } from "./compare.ts";
import { intervalsOnHost } from "./course.ts";
import { subagentsOfTurn } from "./effects.ts";
import { readable } from "./scan.ts";
import { realChanges } from "./targets.ts";
import { losesUnsaved } from "./unsaved.ts";

const MAX_FILES = 1000;
const MAX_FILE_BYTES = 2 * 1024 * 1024;
/** Of all the files that are compared, before and after. */
const MAX_TOTAL_BYTES = 32 * 1024 * 1024;
const UNSAVED = "Files that no snapshot holds may have changed too: ignored ones, secrets, and those over 20 MB.";

interface Scope {
  store: Store;
  session: Session;
  context: SessionContext;
  signal: AbortSignal;
}

export async function changesOf(scope: Scope, options: DiffOptions): Promise<Changes> {
  const { session, context, signal } = scope;
  const last = session.checkpoint.turn.number;
  const turn = options.turn === "last" ? last || null : (options.turn ?? null);
  if (turn !== null && turn > last)
    throw new UsageError(`The session ${session.id} has ${plural(last, "turn")}. Name one of those.`);
  const repository = new Repository(context.home, session.workspace, signal);
  const notes = new Set<string>();
  const intervals: Interval[] = [];
  for (const { number, snapshot } of await snapshotsOf(scope, turn)) {
    const found = snapshot ? await intervalsOnHost(repository, context.home, snapshot).catch(messageOf) : [];
    if (typeof found === "string") notes.add(`The changes of turn ${number} are not known: ${found}.`);
    else intervals.push(...found);
  }

  const all = await netDifferences(repository, await joinIntervals(repository, intervals), notes);
  const policy = policyContextOf(context);
  const isOpen = ({ path }: Difference): boolean => !pathDenial(join(policy.workspace, readable(path)), "read", policy);
  const open = seesWorkspace(context) ? all.filter(isOpen) : [];
  if (open.length < all.length) notes.add(`Policy hides ${plural(all.length - open.length, "changed file")}.`);
  if (open.length > MAX_FILES) notes.add(`Left out: ${plural(open.length - MAX_FILES, "more changed file")}.`);
  const shown = open.slice(0, MAX_FILES);
  const contents = await contentsOf(repository, shown);
  const files: ChangedFile[] = [];
  for (const difference of shown) files.push(await describe(difference, contents));
  return { turn, files, notes: [...notes] };
}

async function snapshotsOf({ store, session }: Scope, wanted: number | null): Promise<Partial<TurnRecord>[]> {
  const { turn, pastTurns } = session.checkpoint;
  const found: Partial<TurnRecord>[] = [];
  if (hasOpenTurn(session.checkpoint) && (wanted ?? turn.number) === turn.number) {
    // A turn takes over its subagents' snapshots only at its end.
    for (const { checkpoint } of [session, ...(await subagentsOfTurn({ store, session, turn }))])
      found.push({ number: turn.number, snapshot: checkpoint.turn.snapshot });
  }
  for await (const past of turnsBack(store.records, pastTurns)) {
    if (past.number < (wanted ?? 0)) break;
    if (past.number === (wanted ?? past.number)) found.unshift(past);
  }
  return found;
}

/** A file's changes become one, unless someone else changed it between them. Sorted by path. */
async function netDifferences(
  repository: Repository,
  intervals: Interval[],
  notes: Set<string>,
): Promise<Difference[]> {
  const stretches = new Map<string, Difference[]>();
  for (const interval of intervals) {
    const comparison = await compare(repository, interval);
    const isSkipped = skippedBy(comparison.after);
    if (losesUnsaved(comparison)) notes.add(UNSAVED);
    for (const difference of realChanges(repository.workspace, comparison)) {
      const earlier = stretches.get(difference.path) ?? [];
      const latest = earlier.at(-1);
      if (!difference.is && isSkipped(difference.path)) notes.add(UNSAVED);
      else if (latest && latest.is === difference.was) latest.is = difference.is;
      else stretches.set(difference.path, [...earlier, { ...difference }]);
    }
  }
  const paths = [...stretches.keys()].sort();
  return paths.flatMap((path) => stretches.get(path) ?? []).filter(({ was, is }) => was !== is);
}

/** By Git's name for them. Those past the limits are missing. */
async function contentsOf(repository: Repository, differences: Difference[]): Promise<Map<string, Buffer>> {
  const contents = new Map<string, Buffer>();
  const objects = new Set(differences.flatMap(({ was, is }) => [was ?? [], is ?? []].flat().map(objectOf)));
  if (objects.size === 0) return contents;
  const catFile = (mode: string, names: string[]): Promise<string> =>
    repository.git(["cat-file", `${mode}=%(objectname) %(objectsize)`], {
      input: names.map((name) => `${name}\n`).join(""),
    });
  let room = MAX_TOTAL_BYTES;
  const fitting = [...(await catFile("--batch-check", [...objects])).matchAll(/^(\w+) (\d+)$/gm)]
    .map(([heading, name = "", size]) => ({ heading, name, size: Number(size) }))
    .filter(({ size }) => size <= MAX_FILE_BYTES && (room -= size) >= 0);
  const output = await catFile(
    "--batch",
    fitting.map(({ name }) => name),
  );
  let at = 0;
  // Each comes as its heading and its bytes, with a line end after both.
  for (const { heading, name, size } of fitting) {
    at += heading.length + 1;
    contents.set(name, Buffer.from(output.slice(at, at + size), "latin1"));
    at += size + 1;
  }
  return contents;
}

async function describe({ path: stored, was, is }: Difference, contents: Map<string, Buffer>): Promise<ChangedFile> {
  const path = readable(stored);
  const change = was && is ? "changed" : was ? "deleted" : "added";
  const inWords = (why: string): ChangedFile => ({
    path,
    change,
    added: 0,
    removed: 0,
    diff: `${path}: ${change}, ${why}\n`,
  });
  if (was && is && objectOf(was) === objectOf(is))
    return inWords(is.startsWith("100755") ? "now executable" : "no longer executable");
  const [old, now] = [was, is].map((entry) => (entry ? contents.get(objectOf(entry)) : Buffer.alloc(0)));
  if (!old || !now) return inWords("too large to compare");
  const [before, after] = [textOf(old), textOf(now)];
  if (before === undefined || after === undefined) return inWords("binary");
  if (before === after) return inWords(before ? "only in its encoding" : "empty");
  const diff = await unifiedDiff(was ? `a/${path}` : "/dev/null", is ? `b/${path}` : "/dev/null", before, after);
  const hunks = diff.slice(diff.indexOf("\n@@"));
  return { path, change, added: hunks.split("\n+").length - 1, removed: hunks.split("\n-").length - 1, diff };
}
