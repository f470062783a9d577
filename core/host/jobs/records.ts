import type { SessionEvent } from "../../events.ts";
import type { Hash } from "../../json.ts";

/** A script that has ended. */
export interface ScriptRecord {
  journal: Hash;
  startedAt: number;
  completed: boolean;
}

/**
 * The scripts that stand for a session as a run of a job: its last one that completed, with the laps that led to
 * it, through any amends. If none completed, its last one.
 */
export async function recordsOfRun(
  events: AsyncIterable<SessionEvent> | Iterable<SessionEvent>,
): Promise<ScriptRecord[]> {
  let good: ScriptRecord[] = [];
  let laps: ScriptRecord[] = [];
  let lapsToAmend: ScriptRecord[] = [];
  let last: ScriptRecord | undefined;
  for await (const event of events) {
    if (event.type === "tool_call" && event.script) {
      if (event.lap) lapsToAmend = laps;
      else laps = event.amendsLap ? lapsToAmend : [];
    }
    if (event.type !== "tool_result" || !event.journal) continue;
    last = { journal: event.journal, startedAt: event.at - event.durationMs, completed: event.ok };
    if (!event.ok) continue;
    laps.push(last);
    good = laps;
  }
  return good.length > 0 || !last ? good : [last];
}
