import { accessSync, constants, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../../core/errors.ts";
import type { EvalOptions, EvalProgress, Scorecard, SuiteName } from "../../evals/index.ts";
import { type ConfigFlags, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";
import { print, printJson, remark } from "../../terminal/io.ts";

interface EvalFlags extends ConfigFlags {
  suite?: SuiteName;
  compare?: boolean;
  concurrency?: number;
  output?: string;
  yes?: boolean;
}

const BAR_WIDTH = 24;

export function registerEvalCommand(program: Command): void {
  withConfigFlags(program.command("eval [file]"))
    .description("run a JSONL file of tasks, or a bundled suite, and print a scorecard")
    .addOption(new Option("--suite <name>", "the bundled suite (default: tools)").choices(["tools", "agent"]))
    .option("--compare", "run with scripts on and off, side by side")
    .option("--concurrency <n>", "how many tasks run at once (default 4)", parseConcurrency)
    .option("-o, --output <file>", "also write the scorecard to this file, as JSON")
    .option("-y, --yes", "approve all that policy does not deny")
    .option("--json", "print the scorecard as JSON")
    .action(evaluate);
}

function parseConcurrency(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 64) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1 to 64.");
}

async function evaluate(file: string | undefined, flags: EvalFlags): Promise<void> {
  if (file !== undefined && flags.suite) throw new UsageError("A task file and --suite exclude each other. Give one.");
  const { BUNDLED_FAULTS, bundledTasks, compareEval, readTasks, runEval } = await import("../../evals/index.ts");
  const { renderScorecards } = await import("../../evals/report.ts");
  const tasks = file === undefined ? bundledTasks(flags.suite) : await readTasks(file);
  if (flags.output !== undefined) checkWritable(flags.output, file);
  // If the suite injects faults, --inject-faults replaces only their rate, and --seed only their seed.
  const { injectFaults = BUNDLED_FAULTS.rate, seed = BUNDLED_FAULTS.seed } = flags;
  const amendsFaults = tasks[0]?.settings?.inject_faults && (flags.injectFaults ?? flags.seed) !== undefined;

  const interrupt = new AbortController();
  process.once("SIGINT", () => interrupt.abort());
  const options: EvalOptions = {
    ...settingsOptionsOf(amendsFaults ? { ...flags, injectFaults, seed } : flags),
    concurrency: flags.concurrency,
    yes: flags.yes,
    signal: interrupt.signal,
    onProgress: showProgress,
  };
  const run = flags.compare ? compareEval : runEval;
  const result = await withClient(flags, async (perdure) => run(perdure, tasks, options));
  const columns: [string, Scorecard][] =
    "rows" in result
      ? [["", result]]
      : [
          ["Scripts on", result.scripts],
          ["Scripts off", result.direct],
        ];
  if (flags.json) printJson(result);
  else print(renderScorecards(columns));
  if (columns[0]![1].model === "offline/planner")
    remark(
      "The offline planner stood in, so this measures the machinery and not a model. Tokens are estimates.",
      "dim",
    );
  if (flags.output !== undefined) writeFileSync(flags.output, `${JSON.stringify(result, null, 2)}\n`);
}

/** A run can cost money, so a path that will not do is refused before it. */
function checkWritable(path: string, taskFile: string | undefined): void {
  const refuse = (reason: string): UsageError =>
    new UsageError(`Cannot write the scorecard to ${path}: ${reason}. Name another file.`);
  const existing = statSync(path, { throwIfNoEntry: false });
  if (existing?.isDirectory()) throw refuse("it is a folder");
  const tasks = taskFile === undefined ? undefined : statSync(taskFile);
  if (existing && existing.ino === tasks?.ino && existing.dev === tasks.dev) throw refuse("it is the task file");
  try {
    accessSync(existing ? path : dirname(path), constants.W_OK);
  } catch {
    throw refuse(existing ? "it is read-only" : "its folder is missing or read-only");
  }
}

/** On a terminal the bar is redrawn in place. Elsewhere each task gets a line. */
function showProgress({ done, total, row }: EvalProgress): void {
  const filled = Math.round((BAR_WIDTH * done) / total);
  const bar = `${"█".repeat(filled)}${"░".repeat(BAR_WIDTH - filled)} ${done}/${total}`;
  if (process.stderr.isTTY) process.stderr.write(`\r${bar}${done === total ? "\n" : ""}`);
  else remark(`${bar} ${row.passed ? "✓" : "✗"} ${row.id}`);
}
