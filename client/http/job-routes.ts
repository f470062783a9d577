// Jobs run with the settings and keys that they were added with, so these routes are the operator's.
import { z } from "zod";
import { language } from "../../core/settings/scripts.ts";
import { oneLine } from "../../core/text.ts";
import {
  type Backtest,
  type BacktestDifference,
  type BacktestRun,
  type JobRun,
  type JobVersion,
  type Proposal,
  type ScheduleDetails,
  ScheduleNotFound,
  type ScheduleSummary,
} from "../index.ts";
import type { ServerContext } from "./context.ts";
import { denied, type Described, planReply, turnReply } from "./replies.ts";
import { detach, jsonValue, keyHeader, resultFor } from "./fields.ts";

const session = { sessionId: z.string(), state: z.string(), denied };
const verdict = z.enum(["same", "differs", "unjudged"]);

const difference = z.object({
  kind: z.enum(["added", "dropped", "changed", "reordered", "result"]),
  summary: z.string(),
  before: z.string().nullable(),
  after: z.string().nullable(),
} satisfies Described<BacktestDifference>);

const backtestRun = z.object({
  sessionId: z.string(),
  verdict,
  effects: z.int(),
  differences: z.array(difference).describe("The first 100."),
  differenceCount: z.int(),
  reason: z.string().nullable().describe("Why the record could not tell all."),
} satisfies Described<BacktestRun>);

const backtestReply = z
  .object({ verdict, runs: z.array(backtestRun) } satisfies Described<Backtest>)
  .meta({ id: "Backtest" });

const summaryFields = {
  scheduleId: z.string(),
  title: z.string(),
  when: z.string(),
  workspace: z.string(),
  state: z.enum(["active", "paused", "missing"]),
  nextRunAt: z.string().nullable(),
  runs: z.int(),
  skipped: z.int(),
  lastSession: z.object(session).nullable(),
  version: z.int(),
  keep: z.int().nullable().describe("How many completed runs stay. Null if all do."),
  repair: z.boolean().describe("Whether a failed run calls the model."),
  openRepair: z.object({ ...session, run: z.string() }).nullable(),
} satisfies Described<ScheduleSummary>;

const version = z.object({
  version: z.int(),
  createdAt: z.string(),
  madeBy: z.enum(["add", "update", "repair"]),
  title: z.string(),
  when: z.string(),
  script: z.object({ language, source: z.string(), input: z.unknown() }).nullable(),
  prompt: z.string().nullable(),
} satisfies Described<JobVersion>);

const run = z.object({
  ...session,
  version: z.int(),
  createdAt: z.string(),
  error: z.looseObject({ name: z.string(), message: z.string() }).nullable(),
  repair: z.object(session).nullable(),
} satisfies Described<JobRun>);

const proposal = z.object({
  sessionId: z.string(),
  request: z.string().describe("Approve or deny this, in that session."),
  run: z.string().describe("The session that failed."),
  baseVersion: z.int(),
  explanation: z.string(),
  source: z.string(),
  diff: z.string(),
  backtest: backtestReply,
  reused: z.int(),
  plan: planReply,
} satisfies Described<Proposal>);

const jobReply = z
  .object({
    ...summaryFields,
    versions: z.array(version),
    recentRuns: z.array(run),
    proposal: proposal.nullable(),
  } satisfies Described<ScheduleDetails>)
  .meta({ id: "Job" });

export function addJobRoutes({ api, perdure, workspace }: ServerContext): void {
  /** Jobs of other workspaces do not exist for this server. */
  const servedJob = async (id = ""): Promise<ScheduleDetails> => {
    const job = await perdure.showSchedule(id).catch((error: unknown) => {
      if (!(error instanceof ScheduleNotFound)) throw error;
    });
    if (job?.workspace === workspace) return job;
    throw new ScheduleNotFound(`This workspace has no job "${oneLine(id)}". See GET /jobs.`);
  };

  api.route(
    {
      name: "listJobs",
      method: "get",
      path: "/jobs",
      summary: "List this workspace's jobs",
      returns: z.array(z.object(summaryFields).meta({ id: "JobSummary" })),
    },
    async () => (await perdure.listSchedules()).filter((job) => job.workspace === workspace),
  );

  api.route(
    {
      name: "showJob",
      method: "get",
      path: "/jobs/:id",
      summary: "Show a job with its versions, its last runs and the patch that waits for approval",
      returns: jobReply,
    },
    ({ params }) => servedJob(params.id),
  );

  api.route(
    {
      name: "startJob",
      method: "post",
      path: "/jobs/:id/runs",
      summary: "Run a job now, until the run ends, pauses or waits for a person",
      body: z.strictObject({
        input: jsonValue.optional().describe("In place of the job's own."),
        detach,
      }),
      headers: keyHeader,
      returns: turnReply,
    },
    async ({ params, body, headers, signal }) => {
      const options = { input: body.input, idempotencyKey: headers["idempotency-key"] };
      const turn = await perdure.startJob((await servedJob(params.id)).scheduleId, options);
      return resultFor(turn, body, signal);
    },
  );

  api.route(
    {
      name: "backtestJob",
      method: "post",
      path: "/jobs/:id/backtest",
      summary: "Say what an edited script would have done in place of a job's last good runs",
      body: z.strictObject({
        script: z.string().min(1).describe("The edited source."),
        language: language.optional(),
        runs: z.int().min(1).optional().describe("Default: 10."),
      }),
      returns: backtestReply,
    },
    async ({ params, body: { script, ...options } }) =>
      perdure.backtest(script, { ...options, scheduleId: (await servedJob(params.id)).scheduleId }),
  );
}
