import { type BigIntStats, lstatSync, readlinkSync, realpathSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { makePrivateFolder, SCRATCH_VARIABLE } from "../../../core/host/paths.ts";
import { sha256 } from "../../../core/host/sha256.ts";
import type { Subject } from "../../../core/tools.ts";
import type { Conduct } from "../../engine/conduct.ts";
import type { SessionContext } from "../../engine/tool.ts";
import { explaining, fileError, MISSING } from "./errors.ts";

type Place = Pick<SessionContext, "workspace" | "scratch">;

const MAX_LINKS = 40;
const IN_SCRATCH = new RegExp(`^\\$(${SCRATCH_VARIABLE}|\\{${SCRATCH_VARIABLE}\\})(?=/|$)`);

/** Starts the name of each temporary entry that these tools put beside a file. Listings leave them out. */
export const SCRATCH_PREFIX = ".perdure-tmp-";

export function digest(text: string | Buffer): string {
  return sha256(text).slice(0, 16);
}

export function scratchName(key: string): string {
  return SCRATCH_PREFIX + digest(key);
}

export function absolute(path: string, { workspace, scratch }: Place): string {
  if (path.includes("\0")) throw fileError("EINVAL", path, "a path cannot hold a NUL character. Remove it");
  if (IN_SCRATCH.test(path)) return resolve(scratch, path.replace(IN_SCRATCH, "."));
  return path === "~" || path.startsWith("~/") ? resolve(homedir(), `.${path.slice(1)}`) : resolve(workspace, path);
}

/** Where a path leads, also when it does not exist yet or passes through a dangling link. */
export function locate(path: string, place: Place): string {
  if (IN_SCRATCH.test(path)) makePrivateFolder(place.scratch);
  let links = 0;
  const follow = (next: string): string => {
    const real = tolerating(MISSING, () => realpathSync.native(next));
    if (real !== undefined) return real;
    const folder = follow(dirname(next));
    const entry = join(folder, basename(next));
    const target = tolerating([...MISSING, "EINVAL"], () => readlinkSync(entry));
    if (target === undefined) return entry;
    if (++links > MAX_LINKS) throw fileError("ELOOP", path);
    // Not normalised: ".." after a link means the parent of that link's target.
    return follow(isAbsolute(target) ? target : `${folder}/${target}`);
  };
  return explaining(path, () => follow(absolute(path, place)));
}

/** Like `locate`, but if the path names a link, this is the link itself. */
export function locateEntry(path: string, place: Place): string {
  const whole = absolute(path, place);
  const entry = join(locate(dirname(whole), place), basename(whole));
  // On a file system that ignores case, policy must see the name as it is stored.
  const isLink = explaining(path, () => entryAt(entry))?.isSymbolicLink();
  return isLink ? entry : locate(entry, place);
}

export function reads(path: string, deep: boolean = false): Subject {
  return { kind: "path", path, access: "read", deep };
}

export function writes(path: string, deep: boolean = false): Subject {
  return { kind: "path", path, access: "write", deep };
}

export function entryAt(path: string): BigIntStats | undefined {
  return tolerating(["ENOTDIR"], () => lstatSync(path, { bigint: true, throwIfNoEntry: false }));
}

export function isFolderAt(path: string): boolean {
  return entryAt(path)?.isDirectory() ?? false;
}

/** Stays with a file through renames, and differs for a new one that reuses its inode. Null if nothing is there. */
export function identityOf(path: string): string | null {
  const entry = entryAt(path);
  return entry ? `${entry.ino}.${entry.birthtimeNs}` : null;
}

/** For the ledger, which asks often: by the paths as they are written, with no look at the disk. */
export function conductOn(place: Place, paths: string[], kind: Conduct["kind"], alters?: Conduct["alters"]): Conduct {
  return { kind, files: paths.map((path) => absolute(path, place)), alters };
}
