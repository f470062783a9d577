import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import { bundledTasks, latestScorecard, runEval, type Scorecard, type TaskRow } from "../evals/index.ts";
import type { ServerContext } from "./context.ts";
import { SessionNotFound } from "../index.ts";

export interface ScorecardStatus {
  latest: Scorecard | null;
  /** The run in progress, with the tasks that have ended. */
  running: { total: number; rows: TaskRow[] } | null;
  /** Why the last run gave no scorecard. */
  error: string | null;
}

const returns = z.object({
  latest: z.looseObject({}).nullable().describe("What `eval --json` prints."),
  running: z.object({ total: z.int(), rows: z.array(z.looseObject({})) }).nullable(),
  error: z.string().nullable(),
} satisfies Record<keyof ScorecardStatus, z.ZodType>);

/** A scorecard holds prompts and replies, so one from another workspace is as hidden as its sessions. */
async function servedScorecard(context: ServerContext): Promise<Scorecard | null> {
  const scorecard = await latestScorecard(context.perdure.home);
  try {
    return scorecard && (await context.perdure.show(scorecard.rows[0]?.sessionId ?? "")).workspace === context.workspace
      ? scorecard
      : null;
  } catch (error) {
    if (error instanceof SessionNotFound) return null;
    throw error;
  }
}

/** The server runs one suite at a time, and goes on with it when the page is closed. */
export function addScorecardRoutes(context: ServerContext): void {
  const { api, perdure, options, yes } = context;
  let running: ScorecardStatus["running"] = null;
  let error: string | null = null;
  let cancel = new AbortController();

  const run = async (): Promise<void> => {
    const tasks = bundledTasks();
    const rows: TaskRow[] = [];
    running = { total: tasks.length, rows };
    error = null;
    cancel = new AbortController();
    try {
      await runEval(perdure, tasks, {
        ...options,
        yes,
        signal: cancel.signal,
        onProgress: ({ row }) => rows.push(row),
      });
    } catch (cause) {
      if (!cancel.signal.aborted) error = messageOf(cause);
    }
    running = null;
  };
  const status = async (): Promise<ScorecardStatus> => ({ running, error, latest: await servedScorecard(context) });

  api.route(
    {
      name: "showScorecard",
      method: "get",
      path: "/scorecard",
      summary: "The latest scorecard, and progress",
      returns,
    },
    status,
  );
  api.route(
    { name: "runScorecard", method: "post", path: "/scorecard", summary: "Start the bundled suite", returns },
    () => {
      if (!running) void run();
      return status();
    },
  );
  api.route(
    { name: "cancelScorecard", method: "post", path: "/scorecard/cancel", summary: "Stop the suite", returns },
    () => {
      cancel.abort();
      return status();
    },
  );
}
