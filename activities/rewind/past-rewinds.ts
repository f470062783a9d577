import { readFileSync } from "node:fs";
import { join } from "node:path";
import { UsageError } from "../../core/errors.ts";
import { listFolder } from "../../core/host/files/look.ts";
import { replaceFile } from "../../core/host/files/replace-file.ts";
import type { RewindPlan } from "../../core/host/history/rewind-plan.ts";
import { makePrivateFolder, sessionFolder } from "../../core/host/paths.ts";
import { type Records, recordOf } from "../../core/host/store/records.ts";
import type { Checkpoint } from "../../core/session.ts";
import { plural } from "../../core/text.ts";
import type { Interval } from "./compare.ts";

/** What a rewind or an undo did. It is a file in the session's folder, and stays until the session is deleted. */
export interface PastRewind {
  plan: RewindPlan;
  /** The files that it changed, before and after. */
  span: Interval | undefined;
  previous: Checkpoint;
  /** The run id that it left the session with. While the session has that, no turn has followed. */
  landedOn: string;
  requestId?: string;
  /** The number of the rewind that this one undid. */
  undoes?: number;
}

const folderOf = (home: string, sessionId: string): string => join(sessionFolder(home, sessionId), "snapshots");

export const runIdOf = (requestId: string): string => requestId.slice(0, 16);

/** The rewind's step commits this record, which tells a rewind that happened from one that was only written down. */
export const proofOf = (requestId: string): object => ({ rewind: requestId });

export function writeRewind(home: string, sessionId: string, requestId: string, rewind: PastRewind): void {
  const file = join(makePrivateFolder(folderOf(home, sessionId)), runIdOf(requestId));
  replaceFile(file, JSON.stringify({ ...rewind, requestId }));
}

/** Oldest first. A rewind's number is its place here, from 1. */
export async function readRewinds(home: string, sessionId: string, records: Records): Promise<PastRewind[]> {
  const folder = folderOf(home, sessionId);
  const rewinds: PastRewind[] = [];
  for (const name of listFolder(folder)) {
    // A power cut can leave a file empty.
    const text = /^[0-9a-f]{16}$/.test(name) && readFileSync(join(folder, name), "utf8");
    if (!text) continue;
    // Format 1 has neither `landedOn` nor `requestId`.
    const rewind = { landedOn: name, ...JSON.parse(text) } as PastRewind;
    if (!rewind.requestId || (await records.find(recordOf(proofOf(rewind.requestId)).hash))) rewinds.push(rewind);
  }
  return rewinds.sort((a, b) => a.plan.step - b.plan.step);
}

/** The one with that number, or else the latest rewind that still stands. */
export function rewindToUndo(
  rewinds: PastRewind[],
  sessionId: string,
  which: true | number,
): { number: number; rewind: PastRewind } {
  const stands = (number: number): boolean =>
    !rewinds.some(({ undoes }, index) => undoes === number && stands(index + 1));
  const number =
    which === true ? rewinds.findLastIndex(({ undoes }, index) => !undoes && stands(index + 1)) + 1 : which;
  const rewind = rewinds[number - 1];
  if (rewind) return { number, rewind };
  const advice =
    rewinds.length > 0
      ? ` It has had ${plural(rewinds.length, "rewind")}, counting undos: name one by its number.`
      : "";
  throw new UsageError(`The session ${sessionId} has no rewind ${which === true ? "" : `${which} `}to undo.${advice}`);
}
