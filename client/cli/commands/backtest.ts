import { type Command, Option } from "commander";
import { describeBacktestRun, summarizeBacktest } from "../../../core/backtest.ts";
import { UsageError } from "../../../core/errors.ts";
import type { Backtest } from "../../index.ts";
import { print, printJson } from "../../terminal/io.ts";
import { isExportedFile, parseCount, withClient } from "../flags.ts";

const SHOWN_DIFFERENCES = 10;
/** A run that cannot be judged must not pass in CI, and has not failed either. */
const EXIT_CODES = { same: 0, differs: 1, unjudged: 3 };
const STYLES = { same: "green", differs: "red", unjudged: "yellow" } as const;

interface Flags {
  schedule?: string;
  session?: string[];
  runs?: number;
  json?: boolean;
}

async function backtestOf(file: string, exported: string[], flags: Flags): Promise<Backtest> {
  const { schedule: scheduleId, session = [], runs } = flags;
  const files = [...exported, ...session.filter(isExportedFile)];
  const typed = session.filter((name) => !isExportedFile(name));
  if ([scheduleId !== undefined, typed.length > 0, files.length > 0].filter(Boolean).length !== 1)
    throw new UsageError("Give one thing to test against: --schedule ID, --session ID, or exported files.");
  if (runs !== undefined && scheduleId === undefined)
    throw new UsageError("--runs goes with --schedule. Leave it out.");
  const { source, language } = await (await import("../script-file.ts")).readScriptFile(file);
  if (files.length > 0) return (await import("../../index.ts")).backtestFiles(source, files, { language });
  return withClient({}, async (perdure) => {
    const sessionIds = await Promise.all(typed.map((id) => perdure.completeId(id)));
    return perdure.backtest(source, { scheduleId, runs, sessionIds, language });
  });
}

export function registerBacktestCommand(program: Command): void {
  program
    .command("backtest <file> [exported...]")
    .description("show what an edited script would have done differently in earlier runs, with no tool running")
    .addOption(new Option("--schedule <id>", "test against this job's last good runs").conflicts("session"))
    .option("--runs <n>", "with --schedule: how many runs (default 10)", parseCount)
    .option("--session <id...>", "test against the last good script of these sessions")
    .option("--json", "print the result as JSON")
    .action(async (file: string, exported: string[], flags: Flags) => {
      const backtest = await backtestOf(file, exported, flags);
      process.exitCode = EXIT_CODES[backtest.verdict];
      if (flags.json) return printJson(backtest);
      for (const run of backtest.runs)
        for (const [index, line] of describeBacktestRun(run, SHOWN_DIFFERENCES).entries())
          print(line, index === 0 ? STYLES[run.verdict] : undefined);
      print(`Backtest: ${summarizeBacktest(backtest)}.`, "bold");
    });
}
