import { realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";

/** The absolute path, with the links resolved in as much of it as exists. */
export function realPath(path: string): string {
  const missing: string[] = [];
  for (let known = resolve(path); ; known = dirname(known)) {
    try {
      return join(realpathSync.native(known), missing.toReversed().join("/"));
    } catch {
      missing.push(basename(known));
    }
  }
}
