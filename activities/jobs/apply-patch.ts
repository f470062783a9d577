import { Context } from "@temporalio/activity";
import { messageOf } from "../../core/errors.ts";
import { writeEnvironment } from "../../core/host/environment/saved.ts";
import { jobEnvironment } from "../../core/host/jobs/runs.ts";
import { scriptIn, withScript } from "../../core/host/jobs/templates.ts";
import { homeOf } from "../../core/host/paths.ts";
import type { Store } from "../../core/host/store/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { signalSession } from "../../core/host/temporal.ts";
import { APPLY_PATCH } from "../../core/schedule.ts";
import type { ApprovedScript, Session } from "../../core/session.ts";
import type { Services } from "../engine/step/services.ts";
import { ToolError, TransientError } from "../engine/tool.ts";
import { failureOf, scriptToFinish } from "./failed-run.ts";
import type { AcceptedPatch } from "./patch.ts";

const INPUT_ID = "repair";

/** Tells a session of an input that has been stored for it. */
export type Wake = (session: Session, input: number) => Promise<void>;

export const wakeInTemporal: Wake = async (session, input) => {
  try {
    await signalSession(Context.current().client, session, "wake", { input });
  } catch (error) {
    throw new TransientError(`Temporal did not take the amend: ${messageOf(error)}`);
  }
};

/** Adds the version, stores the amend and wakes the run. After a kill it finds which of these are done. */
export async function applyPatch(
  services: Services,
  repair: Session,
  accepted: AcceptedPatch,
  wake: Wake,
): Promise<string> {
  const { store } = services;
  const { patch } = accepted;
  const run = await store.sessions.get(patch.run);
  if (!run) throw new ToolError(`the run ${patch.run} has been deleted.`);
  const [stored] = await store.inputs.startingWith(run.id, INPUT_ID);
  const input = stored?.number ?? (await storeAmend(services, repair, run, accepted));
  await wake(run, input);
  const becomes = patch.diff ? "The patch is the job's new version" : "The job is unchanged";
  return `${becomes}, and the run ${run.id} is being amended. Firings go on when that has ended.`;
}

async function storeAmend(services: Services, repair: Session, run: Session, accepted: AcceptedPatch): Promise<number> {
  const { store } = services;
  const { patch, grants } = accepted;
  const job = await store.jobs.get(repair.job!.template);
  if (job?.repairId !== repair.id) throw new ToolError("the job has been removed, or has a later repair.");
  const failure = run.lastInput === run.checkpoint.inbox ? await failureOf(store, run) : undefined;
  const current = scriptIn(job.current);
  const hasVersion = (await store.jobs.versions(job)).some(({ repairedBy }) => repairedBy === repair.id);
  if (!failure || run.checkpoint.turn.number !== 1)
    throw new ToolError(`someone has worked in the run ${run.id} since.`);
  if (!hasVersion && current?.source !== failure.script.source)
    throw new ToolError("the job's script has been changed since.");
  if (!hasVersion && current && patch.diff) {
    const next = { ...withScript(job.current, { ...current, source: patch.source }), repairedBy: repair.id };
    if (!(await store.jobs.addVersion(job, next))) return storeAmend(services, repair, run, accepted);
  }

  const script = recordOf({
    ...scriptToFinish(failure, patch.source),
    approval: { plan: patch.plan.id, by: await approverOf(store, repair), grants },
  } satisfies ApprovedScript);
  const home = homeOf(services.env);
  const env = jobEnvironment(home, job.hash);
  if (env) writeEnvironment(home, run.id, env, INPUT_ID);
  const amend = { kind: "script", script: script.hash, yes: job.current.input.yes } as const;
  const receipt = await store.inputs.add(run.id, INPUT_ID, amend, [script]);
  if (!receipt) throw new ToolError(`the run ${run.id} has been deleted.`);
  return receipt.number;
}

async function approverOf(store: Store, repair: Session): Promise<string> {
  let by = "";
  for await (const event of store.events.read(repair.id))
    if (event.type === "decision" && event.tool === APPLY_PATCH) by = event.by;
  return by;
}
