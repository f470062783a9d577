import { codeOf } from "../../../core/errors.ts";
import { tolerating } from "../../../core/host/files/unless-missing.ts";
import { ToolError } from "../../engine/tool.ts";

const REASONS: Record<string, string> = {
  EACCES: "permission denied. Check its mode and its folder's",
  EEXIST: "it already exists. Choose another path, or remove it first",
  EINVAL: "not a valid target. A folder cannot move into itself",
  EISDIR: "it is a folder. Name a file, or use list_directory",
  ELOOP: "its symbolic links form a loop. Remove one of them",
  ENAMETOOLONG: "the name is too long. Shorten it",
  ENOENT: "no such file or folder. Find the path with glob",
  ENOSPC: "the disk is full. Free some space",
  ENOTDIR: "a file stands where a folder is needed. Check the path",
  ENOTEMPTY: "the folder is not empty. Remove it with recursive: true",
  EPERM: "the system does not permit this. Check its owner and flags",
  EROFS: "the file system is read-only. Choose another place",
  EXDEV: "they are on different file systems. Copy, then remove",
};

/** `path` is as the caller wrote it. */
export function fileError(code: string, path: string, reason: string | undefined = REASONS[code]): ToolError {
  return new ToolError(`${JSON.stringify(path)}: ${reason} (${code}).`, code);
}

/** Resolving a path drops a slash at its end, so a file would take the name that was meant for its folder. */
export function requireFileName(path: string): void {
  if (/\/\.?$/.test(path)) throw fileError("EISDIR", path, "it names a folder. Add a file name");
}

/** A system error in words for the script's author. Any other error stays as it is. */
export function explain(error: unknown, path: string): unknown {
  const code = String(codeOf(error));
  return error instanceof ToolError || !REASONS[code] ? error : fileError(code, path);
}

export function explaining<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw explain(error, path);
  }
}

/** False if `action` fails with one of the codes. */
export function succeeds(codes: string[], action: () => void): boolean {
  return tolerating(codes, () => [action()]) !== undefined;
}

export const MISSING: string[] = ["ENOENT", "ENOTDIR"];
