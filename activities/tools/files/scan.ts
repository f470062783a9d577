import { type Dirent, existsSync, readdirSync, realpathSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { decodeUserText } from "../../../core/host/files/encoding.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { isInside } from "../../../core/policy/globs.ts";
import type { Denial } from "./denial.ts";
import { MISSING } from "./errors.ts";
import { SCRATCH_PREFIX } from "./paths.ts";
import { readBytes } from "./text.ts";

/** What a scan passes over: entries that vanish, loop or may not be read. */
export const UNREADABLE: string[] = [...MISSING, "EACCES", "EPERM", "ELOOP", "EISDIR", "EINVAL", "ENXIO"];

export interface Scan {
  /** Absolute, with links resolved. */
  root: string;
  depth: number;
  /** Whether folders are found too. */
  folders?: boolean | undefined;
  /** What .gitignore files may hide below the root. The root itself counts even if they hide it. */
  hide: "all" | "folders" | "nothing";
  workspace: string;
  denial: Denial;
  /** Called for each entry, to show progress. */
  tick(): void;
}

/** The rules of one ignore file, which apply below `folder`. */
type Layer = { folder: string; rules: Ignore };

const newRules = (): Ignore => ignore({ ignorecase: false, allowRelativePaths: true });
const below = (folder: string, path: string): string => path.slice(folder === "/" ? 1 : folder.length + 1);

function layersIn(folder: string, file: string): Layer[] {
  const bytes = tolerating(UNREADABLE, () => readBytes(join(folder, file), file));
  return bytes ? [{ folder, rules: newRules().add(decodeUserText(bytes)) }] : [];
}

/** `layers` go from the nearest folder outwards, and the first with an opinion wins. Folders end in a slash. */
function isIgnored(layers: Layer[], path: string): boolean {
  for (const { folder, rules } of layers) {
    const { ignored, unignored } = rules.test(below(folder, path));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** The layers inside a folder. A rule that ignores the folder is lifted, since the scan enters it all the same. */
function enter(layers: Layer[], path: string): Layer[] {
  const outer = layers.map(({ folder, rules }): Layer => {
    const name = `${below(folder, path)}/`;
    if (!rules.ignores(name)) return { folder, rules };
    return { folder, rules: newRules().add([rules, `!/${name.replace(/[*?[\]\\]/g, "\\$&")}`]) };
  });
  return [...layersIn(path, ".gitignore"), ...outer];
}

/** Where ignore files start to count: the top of the root's repository or, without one, the workspace. */
function topOf({ root, workspace }: Scan): string {
  for (let folder = root; folder !== "/"; folder = dirname(folder)) if (existsSync(join(folder, ".git"))) return folder;
  return isInside(root, workspace) ? workspace : root;
}

/** Whether a rule such as `data/*` hides whatever is in the folder. No real file has the name that this tries. */
function hidesAllIn(folder: string, layers: Layer[]): boolean {
  return isIgnored(layers, join(folder, "\0/"));
}

function layersAtRoot(options: Scan): Layer[] {
  let folder = topOf(options);
  let layers = enter([], folder).concat(layersIn(folder, ".git/info/exclude"));
  for (const name of relative(folder, options.root).split("/").filter(Boolean)) {
    folder = join(folder, name);
    // A repository that ignores the whole workspace, as one of a home folder does, has no say inside it.
    if (folder === options.workspace && hidesAllIn(folder, layers)) layers = [];
    layers = enter(layers, folder);
  }
  return layers;
}

function leadsToReadableFile(link: string, denial: Denial): boolean {
  const target = tolerating(UNREADABLE, () => realpathSync.native(link));
  if (target === undefined || denial(target)) return false;
  return statSync(target, { throwIfNoEntry: false })?.isFile() ?? false;
}

/** The files that policy lets a script read, relative to the root and sorted. Links to folders are not followed. */
export function scan(options: Scan, wanted: (path: string) => boolean): string[] {
  const { root, hide, denial, tick } = options;
  const rootLayers = hide === "nothing" ? [] : layersAtRoot(options);
  const obeys = hide === "all" || (hide === "folders" && (root === options.workspace || !hidesAllIn(root, rootLayers)));
  const found: string[] = [];
  const visit = (folder: string, layers: Layer[], depth: number): void => {
    const entries: Dirent[] = tolerating(UNREADABLE, () => readdirSync(folder, { withFileTypes: true })) ?? [];
    for (const entry of entries) {
      tick();
      if (entry.name === ".git" || entry.name.startsWith(SCRATCH_PREFIX)) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        if (isIgnored(layers, `${path}/`)) continue;
        if (options.folders && wanted(below(root, path)) && !denial(path)) found.push(below(root, path));
        if (depth > 1) visit(path, obeys ? enter(layers, path) : [], depth - 1);
      } else if (wanted(below(root, path)) && !(hide === "all" && isIgnored(layers, path)) && !denial(path)) {
        if (entry.isFile() || (entry.isSymbolicLink() && leadsToReadableFile(path, denial)))
          found.push(below(root, path));
      }
    }
  };
  visit(root, obeys ? rootLayers : [], options.depth);
  return found.sort();
}
