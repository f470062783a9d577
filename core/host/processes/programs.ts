import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { isInside } from "../../policy/globs.ts";
import { realPath } from "../files/real-path.ts";
import type { Environment } from "../paths.ts";

/** The first program of that name on `PATH`. Relative entries are skipped, since they would find files in the workspace. */
export function findProgram(name: string, env: Environment): string | undefined {
  const folders = (env.PATH ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

/** For finding a sandbox's own programs: a command in it could put a `bwrap` or `docker` in `node_modules/.bin`. */
export function outsideWorkspace(env: Environment, workspace: string): Environment {
  const isOutside = (folder: string): boolean => ![folder, realPath(folder)].some((path) => isInside(path, workspace));
  return { ...env, PATH: env.PATH?.split(delimiter).filter(isOutside).join(delimiter) };
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
