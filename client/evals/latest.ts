import { randomUUID } from "node:crypto";
import { readFile, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../core/errors.ts";
import { makePrivateFolder } from "../../core/host/paths.ts";
import type { Scorecard } from "./scorecard.ts";

const FILE = "scorecard.json";

export async function saveScorecard(home: string, scorecard: Scorecard): Promise<void> {
  const staged = join(makePrivateFolder(home), `${FILE}.${randomUUID()}`);
  await writeFile(staged, JSON.stringify(scorecard));
  await rename(staged, join(home, FILE));
}

/** The scorecard of the last run in this home, if there was one. */
export async function latestScorecard(home: string): Promise<Scorecard | undefined> {
  try {
    return JSON.parse(await readFile(join(home, FILE), "utf8")) as Scorecard;
  } catch (error) {
    if (codeOf(error) === "ENOENT" || error instanceof SyntaxError) return undefined;
    throw error;
  }
}
