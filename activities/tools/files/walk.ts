import { type Dirent, readdirSync, realpathSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { decodeUserText } from "../../../core/host/files/encoding.ts";
import { isInside } from "../../../core/policy/globs.ts";
import type { Denial } from "./denial.ts";
import { MISSING, tolerating } from "./errors.ts";
import { SCRATCH_PREFIX } from "./paths.ts";
import { readBytes } from "./text.ts";

/** What a walk passes over: entries that vanish, loop or may not be read. */
export const UNREADABLE: string[] = [...MISSING, "EACCES", "EPERM", "ELOOP", "EISDIR", "EINVAL", "ENXIO"];

interface Walk {
  /** Absolute, with links resolved. */
  root: string;
  /** The caller named this folder, so it and those above it count even if ignored. */
  named: string;
  depth: number;
  gitignore: boolean;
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

/** The layers inside a folder. One that was overruled about the folder must not hide all that is in it. */
function enter(layers: Layer[], path: string): Layer[] {
  const outer = layers.map(({ folder, rules }): Layer => {
    const name = `${below(folder, path)}/`;
    if (!rules.ignores(name)) return { folder, rules };
    return { folder, rules: newRules().add([rules, `!/${name.replace(/[*?[\]\\]/g, "\\$&")}`]) };
  });
  return [...layersIn(path, ".gitignore"), ...outer];
}

/** The layers inside the root, or undefined if the root is ignored. */
function layersAtRoot({ root, named, workspace }: Walk): Layer[] | undefined {
  let folder = isInside(root, workspace) ? workspace : root;
  let layers = enter([], folder).concat(layersIn(folder, ".git/info/exclude"));
  for (const name of relative(folder, root).split("/").filter(Boolean)) {
    folder = join(folder, name);
    if (!isInside(named, folder) && isIgnored(layers, `${folder}/`)) return undefined;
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
export function walk(options: Walk, wanted: (path: string) => boolean): string[] {
  const { root, gitignore, denial, tick } = options;
  const found: string[] = [];
  const visit = (folder: string, layers: Layer[], depth: number): void => {
    const entries: Dirent[] = tolerating(UNREADABLE, () => readdirSync(folder, { withFileTypes: true })) ?? [];
    for (const entry of entries) {
      tick();
      if (entry.name === ".git" || entry.name.startsWith(SCRATCH_PREFIX)) continue;
      const path = join(folder, entry.name);
      if (entry.isDirectory()) {
        if (depth > 1 && !isIgnored(layers, `${path}/`)) visit(path, gitignore ? enter(layers, path) : [], depth - 1);
      } else if (wanted(below(root, path)) && !isIgnored(layers, path) && !denial(path)) {
        if (entry.isFile() || (entry.isSymbolicLink() && leadsToReadableFile(path, denial)))
          found.push(below(root, path));
      }
    }
  };
  const layers = gitignore ? layersAtRoot(options) : [];
  if (layers) visit(root, layers, options.depth);
  return found.sort();
}
