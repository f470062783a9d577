// Looks at paths that may not exist.
import { readdirSync, type Stats, statSync } from "node:fs";
import { unlessMissing } from "./unless-missing.ts";

function statsOf(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

/** It follows links. False for a path that cannot be reached. */
export function isFolder(path: string): boolean {
  return statsOf(path)?.isDirectory() ?? false;
}

/** The names of its entries. A folder that does not exist has none. */
export function listFolder(folder: string): string[] {
  return unlessMissing(() => readdirSync(folder)) ?? [];
}

/** Differs once any of the files has changed. npm gives all files one modification time, so the change time counts too. */
export function stampOf(files: string[]): string {
  const stamps = files.map(statsOf).map((stats) => stats && [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs]);
  return JSON.stringify(stamps);
}
