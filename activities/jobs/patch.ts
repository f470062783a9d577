// Judges a patch that the model proposes, and says what a person is shown of it.
import {
  type Backtest,
  BACKTEST_RUNS,
  backtestOf,
  describeBacktestRun,
  type Findings,
  joinScripts,
  summarizeBacktest,
} from "../../core/backtest.ts";
import { UsageError } from "../../core/errors.ts";
import { recordsOfRun } from "../../core/host/jobs/records.ts";
import { goodRuns } from "../../core/host/jobs/runs.ts";
import type { StoredJob } from "../../core/host/store/jobs.ts";
import { countByTool, describeCounts, type Grant, type PlannedCall } from "../../core/plan.ts";
import type { Patch } from "../../core/schedule.ts";
import type { Session } from "../../core/session.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Program } from "../../sandbox/engine.ts";
import { readPastScript } from "../../sandbox/past-script.ts";
import { withoutDirective } from "../engine/ledger/directive.ts";
import { faultOfAmend } from "../engine/ledger/refusals.ts";
import { scopeFromTheTop } from "../engine/script/dry-runs.ts";
import type { HostScope } from "../engine/step/host-command.ts";
import { ToolError } from "../engine/tool.ts";
import { backtestScript } from "../engine/walk/backtest.ts";
import { forecastAmend } from "../engine/walk/forecasts.ts";
import { makePlan } from "../engine/walk/plan.ts";
import type { WalkScope } from "../engine/walk/walker.ts";
import { previewOfChange } from "../tools/files/preview.ts";
import { type Failure, scriptToFinish } from "./failed-run.ts";

const SHOWN_TO_MODEL = { runs: 2, differences: 3 };

/** An approval names this record by its hash, and so binds all of it. A stored format. */
export interface AcceptedPatch {
  patch: Patch;
  preview: string;
  /** For the firm calls of its plan. */
  grants: Grant[];
}

/** `host` is that of the failed run. A patch that fails a check is refused with an error for the model. */
export async function judgePatch(
  host: Omit<HostScope, "context">,
  job: StoredJob,
  failure: Failure,
  proposed: Pick<Patch, "source" | "explanation">,
): Promise<AcceptedPatch> {
  const source = withoutDirective(proposed.source);
  const script = { ...failure.script, name: "patch" };
  const scope = await scopeFromTheTop(scriptToFinish(failure, source), host);
  // The job's own script may no longer pass its check.
  const current = await scopeFromTheTop(script, host).catch((error: unknown) =>
    error instanceof UsageError ? undefined : Promise.reject(error),
  );
  // The failed run's own earlier laps went well too.
  const good = [failure.run, ...(await goodRuns(host.services.store, job)).slice(0, BACKTEST_RUNS)];
  const backtest = await backtestPatch(scope, good, { source: script.source, program: current?.program });
  if (backtest.verdict === "differs") {
    const runs = backtest.runs.filter(({ verdict }) => verdict === "differs").slice(0, SHOWN_TO_MODEL.runs);
    throw refusal(
      `It would have changed earlier runs, which were right as they were. Backtest: ${summarizeBacktest(backtest)}.`,
      ...runs.flatMap((run) => describeBacktestRun(run, SHOWN_TO_MODEL.differences)),
    );
  }
  const reused = await checkAmend(scope, failure);
  const { plan, offers } = await makePlan(scope, () => undefined);

  const { title, version: baseVersion } = job.current;
  const isUnchanged = source.trimEnd() === script.source.trimEnd();
  // The newline at a script's end is no change worth showing.
  const [before, after] = [script.source, source].map((text) => Buffer.from(`${text.trimEnd()}\n`));
  const diff = isUnchanged ? "" : await previewOfChange(title, before, () => after!);
  const about = { run: failure.run.id, baseVersion, explanation: oneLine(proposed.explanation, 1000) };
  const patch = { ...about, source: isUnchanged ? script.source : source, diff, backtest, reused, plan };
  const grants = offers.flatMap(({ call, seal }) => (seal ? [{ call, seal }] : []));
  return { patch, grants, preview: previewOf(job, failure, patch) };
}

function refusal(...lines: string[]): ToolError {
  return new ToolError(`the patch was refused. ${lines.join("\n")}\nCorrect it, and propose it again.`);
}

async function backtestPatch(
  { step, toolbox, signal, program }: WalkScope & { program: Program },
  good: Session[],
  current: { source: string; program: Program | undefined },
): Promise<Backtest> {
  const { store, sandbox } = step.services;
  const scope = { sandbox, toolbox, signal };
  const runs: Backtest["runs"] = [];
  for (const { id } of good) {
    const found: Findings[] = [];
    for (const { journal, startedAt, completed } of await recordsOfRun(store.events.read(id))) {
      const past = completed && (await readPastScript(store.records.readChain(journal), startedAt));
      if (!past) continue;
      // An older version's run is a measure only if the job would still do the same. It may have been changed on purpose.
      if (past.journal[0].program.source !== current.source) {
        const today = current.program && (await backtestScript(scope, current.program, past));
        if (!today || joinScripts(id, [today]).verdict !== "same") continue;
      }
      found.push(await backtestScript(scope, program, past));
    }
    if (found.length > 0) runs.push(joinScripts(id, found));
  }
  return backtestOf(runs);
}

/** Returns how many effects an amend of the failed run would reuse. */
async function checkAmend(scope: WalkScope, { error }: Failure): Promise<number> {
  const { recall, toolbox, language } = scope;
  if (!recall) return 0;
  const forecast = await forecastAmend(scope, recall, { stopsEarly: false });
  const fault = faultOfAmend(toolbox, forecast, language);
  if (fault) throw refusal(fault.reason);
  if (forecast.incomplete?.endsWith(`${error.name}: ${oneLine(error.message, 300)}`))
    throw refusal(`In a trial of the failed run ${forecast.incomplete}, just as before.`);
  return forecast.calls.filter(({ entry }) => entry).length;
}

export function summarizePatch({ backtest, reused, plan }: Patch): string[] {
  const left = describeCounts(countByTool(plan.calls.filter(({ verdict }) => verdict !== "deny"))) || "no effect";
  return [
    `Backtest: ${summarizeBacktest(backtest)}.`,
    `Plan: ${plural(reused, "finished effect")} not made again. Left to do: ${left}. ${plan.reason ?? ""}`.trim(),
  ];
}

function describeCall({ summary, firm, verdict, preview }: PlannedCall, index: number): string {
  const mark = verdict === "deny" ? " (denied by policy)" : firm ? "" : " (not known in full yet)";
  return `${index + 1}. ${summary}${mark}\n${preview.trimEnd().replace(/^/gm, "    ")}`;
}

function previewOf({ current }: StoredJob, { error }: Failure, patch: Patch): string {
  const { run, explanation, diff, backtest, plan } = patch;
  const becomes = diff ? `, and makes this version ${current.version + 1}` : " with the script unchanged";
  const parts = [
    [
      `Run ${run} failed with ${error.name}: ${oneLine(error.message, 200)}`,
      `The model says: ${explanation}`,
      ...summarizePatch(patch),
      `Approval finishes that run${becomes}. Otherwise the job stays as it is, and its next firing starts from the top.`,
    ],
    [diff.trimEnd()],
    backtest.runs.flatMap((each) => describeBacktestRun(each)),
    plan.calls.map(describeCall),
  ];
  return parts
    .map((lines) => lines.join("\n"))
    .filter(Boolean)
    .join("\n\n");
}
