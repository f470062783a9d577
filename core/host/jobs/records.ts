import type { SessionEvent } from "../../events.ts";
import type { Hash } from "../../json.ts";

/** A script that has ended. */
export interface ScriptRecord {
  journal: Hash;
  startedAt: number;
  completed: boolean;
}

/**
 * The scripts that stand for a session as a run of a job: its last one that completed, with those that led to it in a
 * turn with no model. If none completed, its last one.
 */
export async function recordsOfRun(
  events: AsyncIterable<SessionEvent> | Iterable<SessionEvent>,
): Promise<ScriptRecord[]> {
  let good: ScriptRecord[] = [];
  let ofTurn: ScriptRecord[] = [];
  let last: ScriptRecord | undefined;
  let turn = 0;
  for await (const event of events) {
    if (event.type === "session" && event.turn !== turn) [turn, ofTurn] = [event.turn, []];
    if (event.type !== "tool_result" || !event.journal) continue;
    last = { journal: event.journal, startedAt: event.at - event.durationMs, completed: event.ok };
    if (!event.ok) continue;
    if (event.name !== "script") ofTurn = [];
    ofTurn.push(last);
    good = ofTurn;
  }
  return good.length > 0 || !last ? good : [last];
}
