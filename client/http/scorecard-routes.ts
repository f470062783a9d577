import { rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { messageOf } from "../../core/errors.ts";
import { bundledTasks, latestScorecard, runEval, type Scorecard, type TaskRow } from "../evals/index.ts";
import type { ServerContext } from "./context.ts";
import { type Perdure, SessionNotFound } from "../index.ts";
import type { Described } from "./replies.ts";
import { digestOf } from "./reach.ts";

export interface ScorecardStatus {
  latest: Scorecard | null;
  /** The run in progress, with the tasks that have ended. */
  running: { total: number; rows: TaskRow[] } | null;
  /** Why the last run gave no scorecard. */
  error: string | null;
  /** When a run began that is newer than `latest`, and that a server's end cut off. */
  cutOff: string | null;
}

const returns = z.object({
  latest: z.looseObject({}).nullable().describe("What `eval --json` prints."),
  running: z.object({ total: z.int(), rows: z.array(z.looseObject({})) }).nullable(),
  error: z.string().nullable(),
  cutOff: z.string().nullable().describe("When a later run began that never finished, as after a restart."),
} satisfies Described<ScorecardStatus>);

/** A scorecard holds prompts and replies, so one from another workspace is as hidden as its sessions. */
async function servedScorecard({ perdure, workspace }: ServerContext): Promise<Scorecard | null> {
  const scorecard = await latestScorecard(perdure.home);
  if (!scorecard) return null;
  return (scorecard.workspace ?? (await workspaceOfTasks(perdure, scorecard))) === workspace ? scorecard : null;
}

/** For a scorecard of format 1, which does not name its workspace. */
async function workspaceOfTasks(perdure: Perdure, { rows }: Scorecard): Promise<string | undefined> {
  for (const { sessionId } of rows) {
    try {
      return (await perdure.summary(sessionId)).workspace;
    } catch (error) {
      if (!(error instanceof SessionNotFound)) throw error;
    }
  }
  return undefined;
}

/** The server runs one suite at a time, and goes on with it when the page is closed. */
export function addScorecardRoutes(context: ServerContext): void {
  const { api, perdure, workspace, options, yes } = context;
  // It is there from a run's start until its scorecard or its cancel, so one that outlasts its server tells the next.
  const marker = join(perdure.home, `scorecard-${digestOf(workspace).slice(0, 16)}.run`);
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
      writeFileSync(marker, "");
      await runEval(perdure, tasks, {
        ...options,
        yes,
        signal: cancel.signal,
        onProgress: ({ row }) => rows.push(row),
      });
    } catch (cause) {
      if (!cancel.signal.aborted) error = messageOf(cause);
    }
    if (error === null) rmSync(marker, { force: true });
    running = null;
  };
  const status = async (): Promise<ScorecardStatus> => {
    const now = { running, error };
    const began = running || error ? undefined : statSync(marker, { throwIfNoEntry: false })?.mtime.toISOString();
    const latest = await servedScorecard(context);
    return { ...now, latest, cutOff: began && began > (latest?.finishedAt ?? "") ? began : null };
  };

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
