import { readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { codeOf } from "../../errors.ts";
import { type Environment, makePrivateFolder, sessionFolder } from "../paths.ts";
import { replaceFile } from "../files/replace-file.ts";
import { SECRET_PREFIX } from "./variables.ts";

// A turn runs with the environment of the command that started it. It holds keys, so it travels in a private file and
// never through the store or the history.

const FILE = "environment.json";
const stored = z.record(z.string(), z.string());

export function readEnvironment(home: string, sessionId: string): Environment | undefined {
  try {
    return stored.parse(JSON.parse(readFileSync(join(sessionFolder(home, sessionId), FILE), "utf8")));
  } catch (error) {
    // A power cut can leave the file empty. The next command that starts or resumes a turn writes it again.
    if (codeOf(error) === "ENOENT" || error instanceof SyntaxError) return undefined;
    throw error;
  }
}

/** Secrets that were lifted out of the session's settings stay, since later commands do not bring them again. */
export function writeEnvironment(home: string, sessionId: string, env: Environment): void {
  const lifted = Object.entries(readEnvironment(home, sessionId) ?? {}).filter(([name]) =>
    name.startsWith(SECRET_PREFIX),
  );
  const folder = makePrivateFolder(sessionFolder(home, sessionId));
  replaceFile(join(folder, FILE), JSON.stringify({ ...Object.fromEntries(lifted), ...env }));
}
