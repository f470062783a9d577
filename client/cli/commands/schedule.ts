import { type Command, Option } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { oneLine, plural } from "../../../core/text.ts";
import type { ScheduleSummary } from "../../index.ts";
import { type ConfigFlags, settingsOptionsOf, withClient, withConfigFlags } from "../flags.ts";
import { print, printJson, remark } from "../../terminal/io.ts";

interface AddFlags extends ConfigFlags {
  prompt?: string;
  input?: string;
  every?: string;
  cron?: string;
  timezone?: string;
  id?: string;
  yes?: boolean;
}

async function add(file: string | undefined, flags: AddFlags): Promise<void> {
  const { prompt, id, yes, every, cron, timezone } = flags;
  if ((file === undefined) === (prompt === undefined))
    throw new UsageError("Give one thing to run: a script's file, or --prompt TEXT.");
  const options = { ...settingsOptionsOf(flags), every, cron, timezone, id, yes };
  const { readScriptFile } = await import("../script-file.ts");
  const script = file === undefined ? undefined : await readScriptFile(file, flags.input);
  await withClient(flags, async (perdure) => {
    const { schedule, warnings } = await perdure.addSchedule(script ?? { prompt: prompt ?? "" }, options);
    for (const warning of warnings) remark(`Warning: ${warning}`, "yellow");
    if (flags.json) return printJson(schedule);
    print(schedule.scheduleId);
    remark(`It runs ${schedule.when}, first at ${schedule.nextRunAt}.`, "dim");
  });
}

function printSchedule(schedule: ScheduleSummary): void {
  const { scheduleId, when, title, state, nextRunAt, runs, skipped, lastSession } = schedule;
  print(`${scheduleId}  ${when}  ${oneLine(title, 60)}`, "bold");
  const next = state === "active" ? `next at ${nextRunAt ?? "no time"}` : `${state} in Temporal`;
  const last = lastSession ? ` · last: ${lastSession.sessionId} (${lastSession.state})` : "";
  print(`  ${next} · ${plural(runs, "run")}, ${skipped} skipped${last}`);
}

export function registerScheduleCommands(program: Command): void {
  const schedule = program.command("schedule").description("run a script or a prompt again and again, unattended");

  const adding = schedule
    .command("add [file]")
    .description("run a script's file, or a prompt, as a new session each time")
    .addOption(new Option("--prompt <text>", "a prompt to run instead of a file").conflicts("input"))
    .option("--input <json>", "what the script reads as `input`; @FILE reads it from a file")
    .addOption(new Option("--every <time>", "an interval, such as 30s, 10m, 6h or 1d").conflicts(["cron", "timezone"]))
    .option("--cron <expression>", 'times in cron\'s notation, such as "0 9 * * MON-FRI"')
    .option("--timezone <name>", "for --cron, such as Europe/Paris (default: this machine's)")
    .option("--id <id>", "the schedule's id, with which its sessions' ids start")
    .option("-y, --yes", "in every run, approve all that policy does not deny")
    .option("--json", "print the schedule as JSON");
  withConfigFlags(adding).action(add);

  schedule
    .command("list")
    .description("list the schedules, each with its next run and last session")
    .option("--json", "print them as JSON")
    .action(({ json }: { json?: boolean }) =>
      withClient({}, async (perdure) => {
        const schedules = await perdure.listSchedules();
        if (json) return printJson(schedules);
        if (schedules.length === 0) print("No schedules yet. Add one with: perdure schedule add FILE --every 1h");
        schedules.forEach(printSchedule);
      }),
    );

  schedule
    .command("remove <id>")
    .description("stop a schedule; its sessions stay")
    .option("--json", "print its id as JSON")
    .action((scheduleId: string, { json }: { json?: boolean }) =>
      withClient({}, async (perdure) => {
        await perdure.removeSchedule(scheduleId);
        if (json) printJson({ scheduleId });
        else print(`Removed the schedule ${scheduleId}.`);
      }),
    );
}
