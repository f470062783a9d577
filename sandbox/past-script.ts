import type { Findings } from "../core/backtest.ts";
import type { ErrorInfo } from "../core/errors.ts";
import type { Edit } from "./edit.ts";
import type { Program } from "./engine.ts";
import type { JournalSlice, JournalStart } from "./journal.ts";

/** One script of a finished run, with its whole journal, as a backtest takes it. */
export interface PastScript {
  journal: [{ program: Program }, ...JournalSlice[]];
  startedAt: number;
}

/** What a client and the process of its backtest say to each other. */
export interface BacktestRequest {
  edit: Edit;
  past: PastScript;
  workspace: string;
  imports: string[];
}
export type BacktestReply = { found: Findings } | { error: ErrorInfo };

/** Undefined if it failed its check, and so never ran. */
export async function readPastScript(
  records: AsyncIterable<JournalStart | JournalSlice>,
  startedAt: number,
): Promise<PastScript | undefined> {
  const journal: (JournalStart | JournalSlice)[] = [];
  for await (const record of records) journal.push(record);
  return "program" in (journal[0] ?? {}) ? { journal: journal as PastScript["journal"], startedAt } : undefined;
}
