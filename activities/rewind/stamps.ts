import { readdir } from "node:fs/promises";
import { absolute, entryOf } from "./scan.ts";

const MAX_STAMPS = 20_000;

/** What tools write and can write again. It is large and changes all the time, so only its presence is noted. */
export const REBUILDABLE: RegExp =
  /(^|\/)(node_modules|\.?venv|__pycache__|\.[\w-]*cache|\.tox|\.gradle|\.next|\.turbo|\.idea|dist|build|target|\.?coverage|\.DS_Store|[^/]*\.(pyc|o|tsbuildinfo))\/?$/;

/** A text for each file at or below `paths`, which differs after any write. Undefined if there are too many. */
export async function stampsOf(
  workspace: string,
  paths: string[],
  isOwn: (path: string) => boolean,
): Promise<string[] | undefined> {
  const stamps = paths.filter((path) => REBUILDABLE.test(path));
  const due = paths.map((path) => path.replace(/\/$/, ""));
  for (const path of due) {
    const entry = REBUILDABLE.test(path) || isOwn(path) ? undefined : entryOf(workspace, path);
    if (entry?.isDirectory())
      for (const name of await readdir(absolute(workspace, path), "latin1").catch(() => []))
        due.push(`${path}/${name}`);
    else if (entry?.isFile()) stamps.push(`${entry.ino} ${entry.size} ${entry.ctimeMs}`);
    if (due.length > MAX_STAMPS) return undefined;
  }
  return stamps;
}
