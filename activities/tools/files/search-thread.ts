// The thread in which glob and grep run, so that a pattern that backtracks without end can be stopped.
import { join, relative } from "node:path";
import { parentPort, workerData } from "node:worker_threads";
import picomatch from "picomatch";
import { describeError } from "../../../core/errors.ts";
import { policyContextOf } from "../../engine/policy-context.ts";
import { plural } from "../../../core/text.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type Overlay, ToolError } from "../../engine/tool.ts";
import { searchDenial } from "./denial.ts";
import { explaining, tolerating } from "./errors.ts";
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
  grep?: Pattern & { limit?: number | undefined; linear?: boolean };
}

export type Match = { path: string; line: number; text: string; truncated?: true };

const MAX_PATHS = 200_000;
const MAX_MATCHES = 50_000;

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
  const matches: Match[] = [];
  for (const file of isFolder ? findFiles(search) : [""]) {
    tick();
    const path = join(shown, file);
    const read = (): Iterable<string> =>
      linesOfFile(join(root, file), path, !isFolder || isPlainName(search.glob), overlay);
    let line = 0;
    for (const text of isFolder ? (tolerating(UNREADABLE, read) ?? []) : explaining(path, read)) {
      tick();
      line++;
      const start = find(text);
      if (start < 0) continue;
      if (matches.length === grep.limit) return matches.with(-1, { ...(matches.at(-1) as Match), truncated: true });
      if (matches.length === MAX_MATCHES) {
        throw new ToolError(
          `There are more than ${plural(MAX_MATCHES, "matching line")}. Narrow the search, or pass limit.`,
          "E2BIG",
        );
      }
      // A copy, because a slice would keep its whole file in memory.
      matches.push({ path, line, text: structuredClone(excerpt(text, start)) });
    }
  }
  return matches;
}

parentPort?.on("message", async (search: Search) => {
  let outcome: Outcome;
  try {
    outcome = { ok: true, value: search.grep ? await findMatches(search, search.grep) : findPaths(search) };
  } catch (error) {
    outcome = { ok: false, error: describeError(error) };
  }
  parentPort?.postMessage(outcome);
});
tick();
