import { existsSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { makePrivateFolder } from "../paths.ts";
import { sha256 } from "../sha256.ts";
import { realPath } from "./real-path.ts";

const DOUBT = ".doubt";

// One file for each folder, so that two commands never rewrite one list.
function markOf(home: string, folder: string): string {
  return join(home, "trusted", sha256(realPath(folder)));
}

/** Trust is for one folder: a project cloned below it later is not trusted. */
export function isTrusted(home: string, folder: string): boolean {
  return existsSync(markOf(home, folder));
}

export function trustFolder(home: string, folder: string): void {
  const mark = markOf(home, folder);
  makePrivateFolder(dirname(mark));
  writeFileSync(mark, `${realPath(folder)}\n`, { mode: 0o600 });
  rmSync(mark + DOUBT, { force: true });
}

/** Where a project lists its MCP servers for any agent. */
export function serversFileOf(folder: string): string {
  return join(folder, ".mcp.json");
}

export function trustsServersFile(home: string, folder: string): boolean {
  return isTrusted(home, folder) && !existsSync(markOf(home, folder) + DOUBT);
}

/**
 * A sandbox can guard only a file that exists, and its commands need no approval. So a file of servers that appears
 * after one has run may be a command's way out, and needs trust anew.
 */
export function doubtLaterServersFile(home: string, folder: string): void {
  if (isTrusted(home, folder) && !existsSync(serversFileOf(folder))) writeFileSync(markOf(home, folder) + DOUBT, "");
}

export function distrustFolder(home: string, folder: string): void {
  rmSync(markOf(home, folder), { force: true });
}
