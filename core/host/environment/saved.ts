// A turn runs with the environment of the command that started it. That holds keys, so it travels in a private file in
// the session's folder, never through the store or Temporal's history. Each input has a file of its own, so that
// removing an ended turn's file cannot remove what a client has just written for the next turn.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { KEY_VARIABLE } from "../encryption/keyring.ts";
import { listFolder } from "../files/look.ts";
import { unlessMissing } from "../files/unless-missing.ts";
import { replaceFile } from "../files/replace-file.ts";
import { type Environment, homeOf, makePrivateFolder, sessionFolder } from "../paths.ts";
import { sha256 } from "../sha256.ts";
import { pickVariables, SECRET_PREFIX } from "./variables.ts";

const SUFFIX = "environment.json";
/** Holds the few variables that a session keeps between turns. */
export const BETWEEN_TURNS = "between-turns.json";

const stored = z.record(z.string(), z.string());

interface EnvironmentFile {
  path: string;
  writtenAt: number;
}

export function environmentFile(folder: string, inputId?: string): string {
  const tag = inputId === undefined ? "" : `${sha256(inputId).slice(0, 16)}.`;
  return join(folder, tag + SUFFIX);
}

/** Oldest first. */
export function environmentFiles(folder: string): EnvironmentFile[] {
  return listFolder(folder)
    .filter((name) => name.endsWith(SUFFIX))
    .flatMap((name) => {
      const stats = statSync(join(folder, name), { throwIfNoEntry: false });
      return stats ? { path: join(folder, name), writtenAt: stats.mtimeMs } : [];
    })
    .sort((a, b) => a.writtenAt - b.writtenAt);
}

/** Saves the environment of the input `inputId`, or without one of no input in particular. Returns the file's path. */
export function writeEnvironment(home: string, sessionId: string, env: Environment, inputId?: string): string {
  const path = environmentFile(makePrivateFolder(sessionFolder(home, sessionId)), inputId);
  replaceFile(path, JSON.stringify({ ...env, [KEY_VARIABLE]: undefined }));
  return path;
}

export function readEnvironment(home: string, sessionId: string): Environment | undefined {
  const folder = sessionFolder(home, sessionId);
  return combineEnvironments(folder, environmentFiles(folder));
}

/** Keeps `env` as the few variables that a session has between turns. */
export function keepBetweenTurns(home: string, sessionId: string, env: Environment): void {
  replaceFile(join(makePrivateFolder(sessionFolder(home, sessionId)), BETWEEN_TURNS), JSON.stringify(env));
}

/** A client with another home saves no environment here, so its turns use the worker's, with what earlier turns left. */
export function environmentOnWorker(worker: Environment, sessionId: string): Environment {
  const folder = sessionFolder(homeOf(worker), sessionId);
  const files = environmentFiles(folder);
  const saved = combineEnvironments(folder, files);
  return saved && files.length > 0 ? saved : { ...worker, ...saved };
}

/** The environment of the turn in progress. Undefined once that has been removed. */
export function turnEnvironment(home: string, sessionId: string): Environment | undefined {
  const newest = environmentFiles(sessionFolder(home, sessionId)).at(-1);
  return newest && read(newest.path);
}

/** The newest of `files`, with the secrets that earlier commands moved out of the settings and later ones do not bring. */
export function combineEnvironments(folder: string, files: EnvironmentFile[]): Environment | undefined {
  const ofInputs = files.map(({ path }) => read(path));
  // Read last, because it is written before the other files are removed.
  const all = [read(join(folder, BETWEEN_TURNS)), ...ofInputs].filter((env) => env !== undefined);
  return all.length > 0 ? Object.assign({}, ...all.map(movedSecrets), all.at(-1)) : undefined;
}

export function movedSecrets(env: Environment): Environment {
  return pickVariables(env, (name) => name.startsWith(SECRET_PREFIX));
}

function read(path: string): Environment | undefined {
  try {
    return unlessMissing(() => stored.parse(JSON.parse(readFileSync(path, "utf8"))));
  } catch (error) {
    // A power cut can leave a file empty. The next command that starts or resumes a turn writes another.
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}
