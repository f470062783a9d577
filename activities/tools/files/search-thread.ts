// The thread in which glob and grep run, so that a pattern that backtracks without end can be stopped.
import { join, relative } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import picomatch from "picomatch";
import { describeError } from "../../../core/errors.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { plural } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Overlay, ToolError } from "../../engine/tool.ts";
import { searchDenial } from "./denial.ts";
import { explaining } from "./errors.ts";
import { depthOf, isExclusion, isPlainName } from "./glob-depth.ts";
import { compileFinder, excerpt, linesOfFile, type Pattern } from "./grep-file.ts";
import { changedFiles, isUnchanged, kindAt } from "./overlay.ts";
import { UNREADABLE, type Scan, scan } from "./scan.ts";

export interface Search {
  session: Parameters<typeof policyContextOf>[0];
  root: string;
  /** The root as results spell it. */
  shown: string;
  /** Relative to the root. With a leading "!", the files to leave out. */
  glob: string;
  hide: Scan["hide"];
  folders?: boolean | undefined;
  overlay?: Overlay;
  /** Gives the files that `grep` would read, in place of its matches. */
  namesOnly?: boolean;
  grep?: Pattern & { context?: number | undefined; limit?: number | undefined; linear?: boolean };
}

export type Match = { path: string; line: number; text: string; before?: string[]; after?: string[]; truncated?: true };

const MAX_PATHS = 200_000;
const MAX_MATCHES = 50_000;
const MAX_CONTEXT_LINES = 500_000;

const progress = workerData as Int32Array;
const tick = (): void => void Atomics.add(progress, 0, 1);

function findFiles({ session, root, shown, glob, hide, folders, grep, overlay }: Search): string[] {
  const excludes = isExclusion(glob);
  // Plain parentheses are part of a name, as in "app/(shop)/*.tsx".
  const pattern = glob.slice(excludes ? 1 : 0).replace(/(?<![?*+@!\\])\(([^()|]*)\)/g, "\\($1\\)");
  const regex = picomatch.makeRe(pattern, { dot: true, nonegate: true, posix: true, flags: "s" });
  const depth = depthOf(glob);
  const denial = searchDenial(grep ? "grep" : "glob", root, policyContextOf(session));
  const options = { root, depth, hide, folders, workspace: session.workspace, denial, tick };
  // A filter for grep may be spelt from its folder or from the workspace.
  const fits = (path: string): boolean =>
    path === glob || regex.test(path) || (!!grep && regex.test(join(shown, path)));
  const wanted = (path: string): boolean => fits(path) !== excludes;
  if (!overlay?.size) return scan(options, wanted);
  const onDisk = isUnchanged(overlay, root) ? scan(options, wanted) : [];
  const changed = changedFiles(overlay, root)
    .filter((file) => !denial(file))
    .map((file) => relative(root, file));
  return [...onDisk.filter((file) => isUnchanged(overlay, join(root, file))), ...changed.filter(wanted)].sort();
}

function findPaths(search: Search): string[] {
  const paths = findFiles(search);
  if (paths.length > MAX_PATHS)
    throw new ToolError(`More than ${plural(MAX_PATHS, "file")} match. Narrow the pattern.`, "E2BIG");
  return paths.map((path) => join(search.shown, path));
}

async function findMatches(search: Search, grep: NonNullable<Search["grep"]>): Promise<Match[]> {
  const { root, shown, overlay } = search;
  const find = await compileFinder(grep, grep.linear ?? false);
  const isFolder = explaining(shown, () => kindAt(overlay, root)) === "folder";
  const { context = 0 } = grep;
  const mostMatches = Math.min(MAX_MATCHES, Math.floor(MAX_CONTEXT_LINES / (2 * context)));
  const matches: Match[] = [];
  let isCut = false;
  for (const file of isFolder ? findFiles(search) : [""]) {
    tick();
    const path = join(shown, file);
    const read = (): Iterable<string> =>
      linesOfFile(join(root, file), path, !isFolder || isPlainName(search.glob), overlay);
    let line = 0;
    const recent: string[] = [];
    /** The matches that still lack some of the lines after them. */
    let open: Match[] = [];
    for (const text of isFolder ? (tolerating(UNREADABLE, read) ?? []) : explaining(path, read)) {
      tick();
      line++;
      for (const match of open) match.after?.push(copyOf(text, 0));
      if (open[0]?.after?.length === context) open = open.slice(1);
      const start: number = isCut ? -1 : find(text);
      isCut ||= start >= 0 && matches.length === grep.limit;
      if (isCut && open.length === 0) break;
      if (start >= 0 && !isCut) {
        if (matches.length === mostMatches) {
          throw new ToolError(
            `There are more than ${plural(mostMatches, "matching line")}. Narrow the search, or pass limit.`,
            "E2BIG",
          );
        }
        const match: Match = { path, line, text: copyOf(text, start) };
        matches.push(match);
        if (context > 0) open.push(Object.assign(match, { before: recent.map((near) => copyOf(near, 0)), after: [] }));
      }
      if (context > 0 && recent.push(text) > context) recent.shift();
    }
    if (isCut) return matches.with(-1, { ...(matches.at(-1) as Match), truncated: true });
  }
  return matches;
}

/** A copy, because a slice would keep its whole file in memory. */
function copyOf(line: string, matchStart: number): string {
  return structuredClone(excerpt(line, matchStart));
}

parentPort?.on("message", async (search: Search) => {
  let outcome: Outcome;
  try {
    outcome = {
      ok: true,
      value: search.grep && !search.namesOnly ? await findMatches(search, search.grep) : findPaths(search),
    };
  } catch (error) {
    outcome = { ok: false, error: describeError(error) };
  }
  parentPort?.postMessage(outcome);
});
tick();
