import { createHash } from "node:crypto";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../paths.ts";
import { realPath } from "./real-path.ts";

// One file for each folder, so that two commands never rewrite one list.
function markOf(home: string, folder: string): string {
  return join(home, "trusted", createHash("sha256").update(realPath(folder)).digest("hex"));
}

/** Trust is for one folder: a project cloned below it later is not trusted. */
export function isTrusted(home: string, folder: string): boolean {
  return existsSync(markOf(home, folder));
}

export function trustFolder(home: string, folder: string): void {
  const mark = markOf(home, folder);
  makePrivateFolder(dirname(mark));
  writeFileSync(mark, `${realPath(folder)}\n`, { mode: 0o600 });
}

export function distrustFolder(home: string, folder: string): void {
  rmSync(markOf(home, folder), { force: true });
}
