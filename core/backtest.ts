import { plural } from "./text.ts";

/** `unjudged`: the record cannot tell, because the edit reads something that the run did not. */
type BacktestVerdict = "same" | "differs" | "unjudged";

export interface BacktestDifference {
  /** `reordered` is for changes to one file. `result` is what the script returned, or how it failed. */
  kind: "added" | "dropped" | "changed" | "reordered" | "result";
  summary: string;
  /** The arguments or the result as text, from a little before the place where the two part. Null where there is none. */
  before: string | null;
  after: string | null;
}

export interface BacktestRun {
  sessionId: string;
  verdict: BacktestVerdict;
  /** How many effects the run had. */
  effects: number;
  /** The first 100. */
  differences: BacktestDifference[];
  differenceCount: number;
  /** Why the record could not tell all that the edit would have done. */
  reason: string | null;
}

/** What a backtest found in one script of a run. */
export type Findings = Omit<BacktestRun, "sessionId" | "verdict">;

/** What an edited script would have done in place of earlier runs. */
export interface Backtest {
  /** `same` only if there are runs, and each is the same. */
  verdict: BacktestVerdict;
  runs: BacktestRun[];
}

export const MAX_DIFFERENCES = 100;
/** How many of a job's runs a backtest takes, unless it is told otherwise. */
export const BACKTEST_RUNS = 10;

export function backtestOf(runs: BacktestRun[]): Backtest {
  const has = (verdict: BacktestVerdict): boolean => runs.some((run) => run.verdict === verdict);
  return { verdict: has("differs") ? "differs" : has("unjudged") || !has("same") ? "unjudged" : "same", runs };
}

/** A session can run several scripts, one after another. It is the same only if each of them is. */
export function joinScripts(sessionId: string, scripts: Findings[]): BacktestRun {
  const differenceCount = scripts.reduce((sum, script) => sum + script.differenceCount, 0);
  const reason = scripts.find((script) => script.reason !== null)?.reason ?? null;
  return {
    sessionId,
    verdict: differenceCount > 0 ? "differs" : reason === null ? "same" : "unjudged",
    effects: scripts.reduce((sum, script) => sum + script.effects, 0),
    differences: scripts.flatMap((script) => script.differences).slice(0, MAX_DIFFERENCES),
    differenceCount,
    reason,
  };
}

/** `3 of 5 runs the same, 1 would have differed, 1 cannot be judged` */
export function summarizeBacktest({ runs }: Backtest): string {
  if (runs.length === 0) return "there is no earlier good run to judge by";
  const count = (verdict: BacktestVerdict): number => runs.filter((run) => run.verdict === verdict).length;
  return [
    `${count("same")} of ${plural(runs.length, "run")} the same`,
    count("differs") > 0 && `${count("differs")} would have differed`,
    count("unjudged") > 0 && `${count("unjudged")} cannot be judged`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** For a person or a model: the verdict, and then up to `shown` differences. */
export function describeBacktestRun(run: BacktestRun, shown = MAX_DIFFERENCES): string[] {
  const { sessionId, verdict, effects, differenceCount, reason } = run;
  if (verdict === "same") return [`${sessionId}: the same, with ${plural(effects, "effect")}`];
  if (verdict === "unjudged") return [`${sessionId}: cannot be judged, because ${reason}`];
  const differences = run.differences.slice(0, shown);
  const left = differenceCount - differences.length;
  return [
    `${sessionId}: ${plural(differenceCount, "difference")}`,
    ...differences.flatMap(({ kind, summary, before, after }) => [
      `  ${kind}: ${summary}`,
      ...(before === null ? [] : [`    before: ${before}`]),
      ...(after === null ? [] : [`    after:  ${after}`]),
    ]),
    ...(left > 0 ? [`  and ${left} more`] : []),
    ...(reason === null ? [] : [`  There may be others, because ${reason}`]),
  ];
}
