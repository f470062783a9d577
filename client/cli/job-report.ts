import { describeBacktestRun, summarizeBacktest } from "../../core/backtest.ts";
import { colourOfDiffLine } from "../../core/changes.ts";
import { oneLine, plural } from "../../core/text.ts";
import type { Proposal, ScheduleDetails, ScheduleSummary } from "../index.ts";
import { print } from "../terminal/io.ts";
import { planLines } from "../terminal/listing.ts";
import { shownState } from "../status.ts";

const SHOWN_RUNS = 10;
const SHOWN_PLAN_LINES = 30;

export function printSchedule(schedule: ScheduleSummary): void {
  const { scheduleId, when, title, state, nextRunAt, runs, skipped, lastSession, version, openRepair } = schedule;
  print(`${scheduleId}  ${when}  ${oneLine(title, 60)}`, "bold");
  const next = state === "active" ? nextRunAt && `next at ${nextRunAt}` : `${state} in Temporal`;
  const last = lastSession && `last: ${lastSession.sessionId} (${shownState(lastSession)})`;
  print(
    `  ${[next, `version ${version}`, `${plural(runs, "run")}, ${skipped} skipped`, last].filter(Boolean).join(" · ")}`,
  );
  if (!openRepair) return;
  const { sessionId, state: repairState } = openRepair;
  const see = repairState === "waiting" ? `schedule show ${scheduleId}` : `show ${sessionId}`;
  print(`  Firings are skipped during its repair (${repairState}). See: perdure ${see}`, "yellow");
}

export function printJob(job: ScheduleDetails): void {
  printSchedule(job);
  const kept = job.keep === null ? "all runs" : `${plural(job.keep, "completed run")} and all that failed`;
  print(`  in ${job.workspace} · keeps ${kept} · repair ${job.repair ? "on" : "off"}`);
  print("\nVersions", "bold");
  for (const { version, createdAt, madeBy, title, when } of job.versions)
    print(`  ${version}  ${createdAt}  ${madeBy.padEnd(6)}  ${when}  ${oneLine(title, 60)}`);
  if (job.recentRuns.length > 0) print("\nLast runs", "bold");
  for (const run of job.recentRuns.slice(0, SHOWN_RUNS)) {
    const { sessionId, version, error, repair } = run;
    const notes = [error && oneLine(`${error.name}: ${error.message}`, 80), repair && `repair ${shownState(repair)}`];
    print(`  ${[sessionId, `v${version}`, shownState(run), ...notes].filter(Boolean).join("  ")}`);
  }
  if (job.proposal) printProposal(job.proposal);
  else if (job.openRepair?.state === "waiting")
    print(`\nThe repair asks something: perdure attach ${job.openRepair.sessionId}`);
}

function printProposal({ sessionId, run, explanation, diff, backtest, reused, plan }: Proposal): void {
  print(`\nProposed patch for ${run}`, "bold");
  print(`The model says: ${explanation}\n`);
  for (const line of (diff || "The script is unchanged.").trimEnd().split("\n")) print(line, colourOfDiffLine(line));
  print(`\nBacktest: ${summarizeBacktest(backtest)}.`, "bold");
  for (const each of backtest.runs.filter(({ verdict }) => verdict !== "same"))
    print(`  ${describeBacktestRun(each).join("\n")}`, "yellow");
  print(`\nThe run's ${plural(reused, "finished effect")} will not be made again.`, "bold");
  for (const { text, style } of planLines(plan, { room: SHOWN_PLAN_LINES })) print(text, style);
  print(`\nAnswer with: perdure approve ${sessionId}, or perdure deny ${sessionId} --reason TEXT`);
}
