// The tools of a repair: two for the model in its subagent, and two for the script that it runs under.
import { z } from "zod";
import { describeBacktestRun, summarizeBacktest } from "../../core/backtest.ts";
import { jobEnvironment } from "../../core/host/jobs/runs.ts";
import { homeOf } from "../../core/host/paths.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { APPLY_PATCH } from "../../core/schedule.ts";
import { rootOf, type Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Services } from "../engine/step/services.ts";
import { builtIn, type Tool, ToolError, type ToolSource } from "../engine/tool.ts";
import { applyPatch, type Wake } from "./apply-patch.ts";
import { callsForModel, type Failure, failureOf, withToolboxOf } from "./failed-run.ts";
import { type AcceptedPatch, judgePatch, summarizePatch } from "./patch.ts";

export const REPAIR_TOOLS: readonly string[] = ["propose_patch", "failed_run_calls", "repair.accepted", APPLY_PATCH];

/** None of them changes anything that policy governs, so they work in a read-only session. */
const OWN = { source: "repair", effects: [], recovery: "repeat", timeoutMs: 3_600_000 } satisfies Partial<Tool>;

export function createRepairSource(servicesOf: () => Services, wake: Wake): ToolSource {
  return {
    async offer({ sessionId }) {
      const services = servicesOf();
      const { sessions } = services.store;
      const session = sessionId.includes("-repair") ? await sessions.get(sessionId) : undefined;
      const repair = session?.parent ? await sessions.get(rootOf(session)) : session;
      if (repair?.job?.repairs === undefined) return { tools: [] };
      return { tools: session?.parent ? modelTools(services, repair) : scriptTools(services, repair, wake) };
    },
  };
}

async function jobOf({ store }: Services, repair: Session): Promise<StoredJob> {
  const job = await store.jobs.get(repair.job!.template);
  if (job?.repairId === repair.id) return job;
  throw new ToolError(job ? `the job has a later repair, ${job.repairId}.` : "the job has been removed.");
}

async function failureFor({ store }: Services, repair: Session): Promise<Failure> {
  const run = await store.sessions.get(repair.job!.repairs!);
  const failure = run && (await failureOf(store, run));
  if (failure) return failure;
  throw new ToolError("someone has amended or deleted the failed run, so there is nothing to repair.");
}

function modelTools(services: Services, repair: Session): Tool[] {
  const { store } = services;
  const env = (): ReturnType<typeof jobEnvironment> => jobEnvironment(homeOf(services.env), repair.job!.template);
  const calls = builtIn({
    ...OWN,
    name: "failed_run_calls",
    description: "The calls that the failed run made, oldest first, each with its result or error. Nothing runs again.",
    input: z.strictObject({ name: z.string().optional().describe("Only this function's") }),
    output: z.array(z.object({ name: z.string(), arguments: z.any(), value: z.any(), error: z.string().optional() })),
    async run({ name: only }) {
      const failure = await failureFor(services, repair);
      return withToolboxOf(services, failure.run, env(), (toolbox) => callsForModel(store, toolbox, failure, only));
    },
  });
  const propose = builtIn({
    ...OWN,
    name: "propose_patch",
    description:
      "Check a patched script against the job's earlier runs and the failed one, with no effect. The last patch that it accepts goes to a person for approval.",
    input: z.strictObject({
      source: z.string().min(1).describe("The whole script, patched"),
      explanation: z.string().min(1).describe("For the person: the cause and the fix, in one or two sentences"),
    }),
    output: z.string(),
    exposure: "direct",
    summarize: ({ explanation }) => explanation,
    async run(proposed, { signal, callId }) {
      const [job, failure] = [await jobOf(services, repair), await failureFor(services, repair)];
      // The model wrote the patch, so its trial reads only what the model itself may read.
      const session = { ...failure.run, rules: repair.rules };
      const accepted = await withToolboxOf(services, session, env(), (toolbox) =>
        judgePatch(
          { services, session, toolbox: async () => toolbox, requestId: callId, signal },
          job,
          failure,
          proposed,
        ),
      );
      if (!(await store.jobs.acceptPatch(job, repair.id, recordOf(accepted)))) await jobOf(services, repair);
      const { backtest, plan } = accepted.patch;
      const unjudged = backtest.runs.filter(({ verdict }) => verdict === "unjudged").slice(0, 1);
      const isClean = unjudged.length === 0 && plan.complete;
      return [
        "The patch is accepted, and will be shown to a person.",
        ...summarizePatch(accepted.patch),
        ...unjudged.flatMap((run) => describeBacktestRun(run)),
        isClean ? "" : "If that shows a fault of the patch, or can be avoided, propose a better one.",
        `${isClean ? "You are done" : "Otherwise you are done"}: answer in one sentence.`,
      ]
        .filter(Boolean)
        .join("\n");
    },
  });
  return [calls, propose];
}

function scriptTools(services: Services, repair: Session, wake: Wake): Tool[] {
  const read = (hash: string): Promise<AcceptedPatch> => services.store.records.get<AcceptedPatch>(hash);
  // `patch` is the address of an `AcceptedPatch`. The rest is for listings, which show arguments and no preview.
  const request = z.strictObject({ backtest: z.string(), explanation: z.string(), patch: z.string() });
  const accepted = builtIn({
    ...OWN,
    name: "repair.accepted",
    description: "The patch that has passed its checks, if one has.",
    input: z.strictObject({}),
    output: request.nullable(),
    async run() {
      const { patch } = await jobOf(services, repair);
      if (!patch) return null;
      const { explanation, backtest } = (await read(patch)).patch;
      return { backtest: summarizeBacktest(backtest), explanation: oneLine(explanation, 300), patch };
    },
  });
  const apply = builtIn({
    ...OWN,
    name: APPLY_PATCH,
    description: "Make a patch the job's next version, and amend the failed run with it.",
    input: request,
    output: z.string(),
    // It must not give up between storing the amend and waking its run.
    attempts: Number.MAX_SAFE_INTEGER,
    asksDespiteYes: true,
    inspect: () => ({ needsApproval: true }),
    conduct: () => ({ kind: "harmless" }),
    summarize: () => `the patch for ${repair.job!.repairs}`,
    preview: async ({ patch }) => (await read(patch)).preview,
    previewLanguage: "diff",
    run: async ({ patch }) => applyPatch(services, repair, await read(patch), wake),
  });
  return [accepted, apply];
}
