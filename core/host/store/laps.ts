// A script that runs in laps has no end, so its old laps are dropped while it runs. The table `lap_records` lists the
// records that laps have used, each with the step of its last use.
import type { Hash } from "../../json.ts";
import type { LapMark } from "../../session.ts";
import { searchable, type Statement, statement } from "./database.ts";

export function useInLap(sessionId: string, hash: Hash, step: number): Statement {
  const sql = "INSERT INTO lap_records VALUES (?, ?, ?) ON CONFLICT (session, hash) DO UPDATE SET step = excluded.step";
  return statement(sql, sessionId, searchable(hash), step);
}

/** Drops the events between two marks, and the records that were first held after one and last used before the other. */
export function dropLaps(sessionId: string, from: LapMark, to: LapMark): Statement[] {
  const unused = "SELECT hash FROM lap_records WHERE session = ? AND step < ?";
  return [
    statement("DELETE FROM events WHERE session = ? AND last > ? AND last <= ?", sessionId, from.event, to.event),
    statement(
      `DELETE FROM holds WHERE session = ? AND step > ? AND hash IN (${unused})`,
      sessionId,
      from.step,
      sessionId,
      to.step,
    ),
    {
      sql: `DELETE FROM records WHERE hash IN (${unused}) AND NOT EXISTS (SELECT 1 FROM holds WHERE holds.hash = records.hash)`,
      params: [sessionId, to.step],
      records: "frees",
    },
    statement("DELETE FROM lap_records WHERE session = ? AND step < ?", sessionId, to.step),
  ];
}
