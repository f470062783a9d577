import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { codeOf } from "../../core/errors.ts";
import { makePrivateFolder } from "../../core/host/paths.ts";
import { replaceFile } from "../../core/host/files/replace-file.ts";
import type { Scorecard } from "./scorecard.ts";

const FILE = "scorecard.json";

export function saveScorecard(home: string, scorecard: Scorecard): void {
  replaceFile(join(makePrivateFolder(home), FILE), JSON.stringify(scorecard));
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
