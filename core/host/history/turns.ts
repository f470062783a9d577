import type { Hash } from "../../json.ts";
import { type Checkpoint, emptyTurn, firstCheckpoint, type TurnRecord } from "../../session.ts";
import type { Records } from "../store/records.ts";

export interface PastTurn extends TurnRecord {
  hash: Hash;
}

/** Newest first, each read only when it is asked for. A turn has one for each time that it ended. */
export async function* turnsBack(records: Records, head: Hash | undefined): AsyncGenerator<PastTurn> {
  for (let hash = head; hash !== undefined;) {
    const record = await records.find(hash);
    if (!record) throw new Error(`The store has no record ${hash}.`);
    yield { ...(JSON.parse(record.body) as TurnRecord), hash };
    hash = record.previous;
  }
}

/** An idle session as it was when `turn` ended, or before its first turn. */
export function checkpointAfter(
  turn: PastTurn | undefined,
  { settings, title }: Pick<Checkpoint, "settings" | "title">,
  afterEvent: number,
): Checkpoint {
  return {
    ...firstCheckpoint(settings, title),
    ...turn?.conversation,
    pastTurns: turn?.hash,
    turn: emptyTurn(turn?.number ?? 0, "prompt", afterEvent),
  };
}
