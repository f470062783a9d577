import { type Command, InvalidArgumentError, Option } from "commander";
import { UsageError } from "../../../core/errors.ts";
import { plural } from "../../../core/text.ts";
import type { Job, Json, Perdure, ScheduleOptions, ScheduleSummary } from "../../index.ts";
import type { FollowFlags } from "../../terminal/follow.ts";
import { print, printExactly, printJson, remark } from "../../terminal/io.ts";
import {
  type ConfigFlags,
  parseCount,
  settingsOptionsOf,
  withClient,
  withConfigFlags,
  withOutputFlags,
} from "../flags.ts";

type SharedOptions = Pick<ScheduleOptions, "every" | "cron" | "timezone" | "onDemand" | "yes" | "keep" | "repair">;

interface JobFlags extends ConfigFlags, SharedOptions {
  prompt?: string;
  session?: string;
  input?: string;
}

const ONE_THING = "Give one thing to run: a script's file, --prompt TEXT, or --session ID.";

function optionsOf(flags: JobFlags): ScheduleOptions {
  const { every, cron, timezone, onDemand, yes, keep, repair } = flags;
  return { ...settingsOptionsOf(flags), every, cron, timezone, onDemand, yes, keep, repair };
}

async function inputOf({ input }: Pick<JobFlags, "input">): Promise<{ input?: Json }> {
  return input === undefined ? {} : { input: await (await import("../script-file.ts")).readInput(input) };
}

async function jobOf(perdure: Perdure, file: string | undefined, flags: JobFlags): Promise<Job | undefined> {
  const { prompt, session } = flags;
  if ([file, prompt, session].filter((given) => given !== undefined).length > 1) throw new UsageError(ONE_THING);
  if (prompt !== undefined) return { prompt };
  if (session !== undefined) return { sessionId: await perdure.completeId(session) };
  if (file === undefined) return undefined;
  const { source, language, name } = await (await import("../script-file.ts")).readScriptFile(file);
  return { source, language, name };
}

function report({ schedule, warnings }: { schedule: ScheduleSummary; warnings: string[] }, json?: boolean): void {
  const { scheduleId, version, when, nextRunAt, keep } = schedule;
  for (const warning of warnings) remark(`Warning: ${warning}`, "yellow");
  if (json) return printJson(schedule);
  print(scheduleId);
  const kept = keep === null ? "all its runs" : `its last ${plural(keep, "completed run")}, and all that failed`;
  remark(`Version ${version} runs ${when}${nextRunAt ? `, first at ${nextRunAt}` : ""}. It keeps ${kept}.`, "dim");
}

function add(file: string | undefined, flags: JobFlags & { id?: string }): Promise<void> {
  return withClient(flags, async (perdure) => {
    const job = await jobOf(perdure, file, flags);
    if (!job) throw new UsageError(ONE_THING);
    const options = { ...optionsOf(flags), id: flags.id };
    report(await perdure.addSchedule({ ...job, ...(await inputOf(flags)) }, options), flags.json);
  });
}

function update(
  scheduleId: string,
  file: string | undefined,
  flags: JobFlags & { toVersion?: number; reload?: boolean },
): Promise<void> {
  const { workspace, ...options } = optionsOf(flags);
  if ((workspace ?? flags.taskQueue) !== undefined)
    throw new UsageError("A job keeps its workspace and its task queue. Add another job for those.");
  return withClient({}, async (perdure) => {
    const what = { job: await jobOf(perdure, file, flags), version: flags.toVersion, ...(await inputOf(flags)) };
    report(await perdure.updateSchedule(scheduleId, { ...options, ...what, reload: flags.reload }), flags.json);
  });
}

function show(scheduleId: string, { script, json }: { script?: number | true; json?: boolean }): Promise<void> {
  return withClient({}, async (perdure) => {
    const job = await perdure.showSchedule(scheduleId);
    if (script === undefined) return json ? printJson(job) : (await import("../job-report.ts")).printJob(job);
    const chosen = job.versions.find(({ version }) => script === true || version === script);
    if (!chosen) throw new UsageError(`There is no version ${script}: the job has ${plural(job.version, "version")}.`);
    return json ? printJson(chosen) : printExactly(chosen.script?.source ?? chosen.prompt ?? "");
  });
}

function run(scheduleId: string, flags: FollowFlags & { input?: string; key?: string }): Promise<void> {
  return withClient({}, async (perdure) => {
    const { exitCodeOf, followTurn, printResult } = await import("../../terminal/follow.ts");
    const options = { ...(await inputOf(flags)), idempotencyKey: flags.key };
    const result = await followTurn(perdure, flags, (signal) => perdure.startJob(scheduleId, { ...options, signal }));
    process.exitCode = exitCodeOf(result, flags);
    await printResult(perdure, result, flags);
  });
}

function parseKeep(text: string): number | "all" {
  if (text.trim().toLowerCase() === "all") return "all";
  if (/^\s*0*[1-9]\d{0,14}\s*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, 1 or more, or "all".');
}

function withJobFlags(command: Command): Command {
  return command
    .addOption(new Option("--prompt <text>", "a prompt to run instead of a file").conflicts("input"))
    .option("--session <id>", "take this session's last good script, with its input and settings")
    .option("--input <json>", "what the script reads as `input`; @FILE reads it from a file")
    .addOption(new Option("--every <time>", "an interval, such as 30s, 10m, 6h or 1d").conflicts(["cron", "timezone"]))
    .option("--cron <expression>", 'times in cron\'s notation, such as "0 9 * * MON-FRI"')
    .option("--timezone <name>", "for --cron, such as Europe/Paris (default: this machine's)")
    .option("--on-demand", 'no times: it runs by "schedule run", the library or HTTP')
    .option(
      "--keep <n>",
      'how many completed runs stay, or "all" (100 for a new job); failed ones always do',
      parseKeep,
    )
    .option("--repair", "after a failed run, the model proposes a patch for approval, within --max-cost (default $1)")
    .option("-y, --yes", "in every run, approve all that policy does not deny")
    .option("--json", "print the schedule as JSON");
}

export function registerScheduleCommands(program: Command): void {
  const schedule = program.command("schedule").description("run a script or a prompt again and again, unattended");

  const adding = schedule
    .command("add [file]")
    .description("run a script's file, a session's script or a prompt, as a new session each time")
    .option("--id <id>", "the schedule's id, with which its sessions' ids start");
  withConfigFlags(withJobFlags(adding)).action(add);

  const updating = withJobFlags(
    schedule.command("update <id> [file]").description("make a job's next version; what you leave out stays as it is"),
  )
    .option("--no-repair", "stop proposing patches")
    .option("--no-yes", "stop approving calls unasked")
    .option("--to-version <n>", "go back to this version's script and input", parseCount)
    .option("--reload", "read the settings from the configuration files again");
  withConfigFlags(updating).action(update);

  schedule
    .command("list")
    .description("list the schedules, each with its next run and last session")
    .option("--json", "print them as JSON")
    .action(({ json }: { json?: boolean }) =>
      withClient({}, async (perdure) => {
        const schedules = await perdure.listSchedules();
        if (json) return printJson(schedules);
        if (schedules.length === 0) print("No schedules yet. Add one with: perdure schedule add FILE --every 1h");
        schedules.forEach((await import("../job-report.ts")).printSchedule);
      }),
    );

  schedule
    .command("show <id>")
    .description("show a job's versions, its last runs, and the patch that waits for approval")
    .option("--script [n]", "print only its script, or that of version n", parseCount)
    .option("--json", "print it as JSON")
    .action(show);

  withOutputFlags(schedule.command("run <id>").description("run a job now, and follow the run"))
    .option("--input <json>", "in place of the job's own; @FILE reads it from a file")
    .option("--key <key>", "a command that repeats this key follows the first one's run")
    .option("-d, --detach", "start the run and return at once")
    .action(run);

  schedule
    .command("remove <id>")
    .description("stop a schedule, and drop its versions; its sessions stay")
    .option("--json", "print its id as JSON")
    .action((scheduleId: string, { json }: { json?: boolean }) =>
      withClient({}, async (perdure) => {
        await perdure.removeSchedule(scheduleId);
        if (json) printJson({ scheduleId });
        else print(`Removed the schedule ${scheduleId}.`);
      }),
    );
}
