export { latestScorecard } from "./latest.ts";
export { compareEval, runEval } from "./run.ts";
export type { EvalOptions, EvalProgress } from "./run.ts";
export type { Scorecard, TaskRow } from "./scorecard.ts";
export { BUNDLED_FAULTS, bundledTasks } from "./suites.ts";
export type { SuiteName } from "./suites.ts";
export { readTasks } from "./tasks.ts";
export type { Task } from "./tasks.ts";
