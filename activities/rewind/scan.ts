import { accessSync, constants, existsSync, lstatSync, type Stats } from "node:fs";
import { join } from "node:path";
import { setImmediate as breathe } from "node:timers/promises";
import type { Repository } from "../../core/host/history/repository.ts";
import { isSecret, isSensitive } from "../../core/policy/secrets.ts";
import { SCRATCH_PREFIX } from "../tools/files/paths.ts";

// Paths here are relative to the workspace, with one character for each byte, as the repository gives them.

const MAX_FILE_BYTES = 20 * 1024 * 1024;
const MAX_TOTAL_BYTES = 2 * 1024 * 1024 * 1024;
const MAX_FILES = 200_000;
const USUAL_MODES = new Set([0o644, 0o664, 0o755, 0o775]);

export type SkipReason = "ignored" | "huge" | "secret" | "unreadable";

/** What a snapshot says besides its files. */
export interface Notes {
  /** A folder's path ends in a slash. */
  skipped: [path: string, reason: SkipReason][];
  /** Git keeps only whether a file is executable. */
  modes: [path: string, mode: number][];
  /** Whatever was written before the snapshot began has an earlier time. A rewind's own snapshots have none. */
  startedAt?: number;
  /** Of the skipped files, to tell later whether one was lost. See unsaved.ts. */
  stamps?: string[];
  /** The commit that the user's own repository was at. Empty if there was none. */
  head?: string;
}

export interface Scan extends Notes {
  files: string[];
}

export const readable = (path: string): string => Buffer.from(path, "latin1").toString();
const bytesOf = (path: string): string => Buffer.from(path).toString("latin1");
export const absolute = (workspace: string, path: string): Buffer =>
  Buffer.from(`${bytesOf(workspace)}/${path}`, "latin1");

/** The folders above a path, nearest first. */
export function foldersAbove(path: string): string[] {
  return [...path.matchAll(/\//g)].map(({ index }) => path.slice(0, index)).reverse();
}

export function entryOf(workspace: string, path: string): Stats | undefined {
  try {
    return lstatSync(absolute(workspace, path));
  } catch {
    return undefined;
  }
}

/** All that a snapshot of the workspace covers. `home` is no part of it, even if it lies inside. */
export async function scanWorkspace(repository: Repository, workspace: string, home: string): Promise<Scan> {
  const paths: string[] = [];
  const ignored: string[] = [];
  const visit = async (prefix: string): Promise<void> => {
    const workTree = join(workspace, readable(prefix));
    const userRules = join(workTree, ".git/info/exclude");
    const args = ["ls-files", "-z", "--others", "--exclude-standard", `--exclude=${SCRATCH_PREFIX}*`];
    if (existsSync(userRules)) args.push(`--exclude-from=${userRules}`);
    if (home.startsWith(join(workTree, "/")))
      args.push(`--exclude=/${home.slice(join(workTree, "/").length).replace(/[*?[\]\\ ]/g, "\\$&")}/`);
    const [found, passed] = await Promise.all([
      repository.list(args, { workTree }),
      repository.list([...args, "--ignored", "--directory"], { workTree }),
    ]);
    // A folder that is not ignored itself, but holds only ignored files, is listed just before them.
    for (const [index, path] of passed.entries())
      if (!(path.endsWith("/") && passed[index + 1]?.startsWith(path))) ignored.push(prefix + path);
    // Git names a repository within the workspace by its folder alone.
    for (const path of found)
      if (path.endsWith("/")) await visit(prefix + path);
      else paths.push(prefix + path);
  };
  await visit("");
  if (paths.length > MAX_FILES) throw new Error(`the workspace has more than ${MAX_FILES} files that are not ignored`);
  const scan = await scanPaths(workspace, paths);
  const isOwn = (path: string): boolean =>
    path.includes(SCRATCH_PREFIX) || join(workspace, readable(path), ".") === home;
  for (const path of ignored) if (!isOwn(path)) scan.skipped.push([path, "ignored"]);
  return scan;
}

/** Sorts paths into those that can be kept and those that cannot. One that is not a file or a link is neither. */
export async function scanPaths(workspace: string, paths: string[]): Promise<Scan> {
  const scan: Scan = { files: [], skipped: [], modes: [] };
  let bytes = 0;
  for (const [index, path] of paths.entries()) {
    if (index % 1000 === 999) await breathe();
    const entry = entryOf(workspace, path);
    if (!entry || !(entry.isFile() || entry.isSymbolicLink())) continue;
    const reason = reasonToSkip(workspace, path, entry);
    if (reason) {
      scan.skipped.push([path, reason]);
      continue;
    }
    scan.files.push(path);
    if (entry.isFile() && !USUAL_MODES.has(entry.mode & 0o777)) scan.modes.push([path, entry.mode & 0o777]);
    bytes += entry.size;
    if (bytes > MAX_TOTAL_BYTES) throw new Error("the workspace has more than 2 GB of files that are not ignored");
  }
  return scan;
}

function reasonToSkip(workspace: string, path: string, entry: Stats): SkipReason | undefined {
  if (isSecret(path) || isSensitive(path)) return "secret";
  if (entry.size > MAX_FILE_BYTES) return "huge";
  try {
    if ((entry.mode & 0o444) !== 0o444) accessSync(absolute(workspace, path), constants.R_OK);
    return undefined;
  } catch {
    return "unreadable";
  }
}
