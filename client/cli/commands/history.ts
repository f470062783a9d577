import { once } from "node:events";
import { type Command, Option } from "commander";
import { colourOfDiffLine, type DiffOptions, summarizeChanges } from "../../../core/changes.ts";
import { UsageError } from "../../../core/errors.ts";
import type { Perdure, RewindRequest } from "../../index.ts";
import { plural } from "../../../core/text.ts";
import { type ConfigFlags, parseCount, parseDuration, withClient, withSession } from "../flags.ts";
import { confirm, isInteractive, print, printExactly, printJson, remark } from "../../terminal/io.ts";

const JSON_HELP = "print the result as JSON";

type Output = { json?: boolean };

export function registerHistoryCommands(program: Command): void {
  program
    .command("fork <id>")
    .description("start an independent session with this one's past and stored values")
    .option("--turn <n>", "the last turn to keep (default: the last that has finished)", parseCount)
    .option("--id <id>", "the fork's id")
    .option("--json", JSON_HELP)
    .action((typed: string, flags: Output & { turn?: number; id?: string }) =>
      withSession(typed, async (perdure, id) => {
        const fork = await perdure.fork(id, { id: flags.id, turn: flags.turn });
        if (flags.json) return printJson(fork);
        print(fork.sessionId);
        remark(`Go on with: perdure send ${fork.sessionId} "…"`, "dim");
      }),
    );

  program
    .command("rewind <id>")
    .description("take turns back, with their stored values and file changes")
    .option("--turns <n>", "how many (default: 1)", parseCount)
    .addOption(
      new Option("--undo [number]", "take back a rewind (default: the latest that stands)")
        .argParser(parseCount)
        .conflicts("turns"),
    )
    .option("--force", "also take back files that were changed since, or may be an only copy")
    .option("--dry-run", "only show what would change")
    .option("-y, --yes", "do not ask")
    .option("--json", JSON_HELP)
    .action((typed: string, flags: RewindFlags) => withSession(typed, (perdure, id) => rewind(perdure, id, flags)));

  program
    .command("diff <id>")
    .description("show what a session changed in its workspace, by commands too")
    .option("--turn <n>", 'only this turn, or "last"', (text) => (text === "last" ? text : parseCount(text)))
    .option("--json", JSON_HELP)
    .action((typed: string, { json, turn }: Output & DiffOptions) =>
      withSession(typed, async (perdure, id) => {
        const changes = await perdure.diff(id, { turn });
        if (json) return printJson(changes);
        for (const { diff } of changes.files) {
          if (process.stdout.isTTY) for (const line of diff.trimEnd().split("\n")) print(line, colourOfDiffLine(line));
          else printExactly(diff);
        }
        remark(summarizeChanges(changes), "dim");
      }),
    );

  program
    .command("export <id>")
    .description("print a whole session as JSON lines")
    .action((typed: string) =>
      withSession(typed, async (perdure, id) => {
        for await (const line of perdure.export(id)) {
          printJson(line, true);
          if (process.stdout.writableNeedDrain) await once(process.stdout, "drain");
        }
      }),
    );

  program
    .command("import <file>")
    .description("add a session that was exported")
    .option("--id <id>", "its id here (default: the one in the file)")
    .option("--workspace <dir>", "its folder here (default: its own if that exists, else the current one)")
    .option("--config <file>", "a configuration file")
    .option("--mcp-config <file>", "a file of MCP servers")
    .option("--task-queue <name>", "run it on this queue's worker")
    .option("--json", JSON_HELP)
    .action((file: string, flags: ConfigFlags & { id?: string }) =>
      withClient(flags, async (perdure) => {
        const { id, workspace, mcpConfig, config: configFile } = flags;
        const result = await perdure.import(file, { id, workspace, mcpConfig, configFile });
        for (const warning of result.warnings) remark(warning, "yellow");
        if (flags.json) return printJson(result);
        print(result.sessionId);
        remark(`It works in ${result.workspace}. Go on with: perdure send ${result.sessionId} "…"`, "dim");
      }),
    );

  program
    .command("delete <id>")
    .description("stop a session and its processes, destroy its sandbox, and free its bytes")
    // It never asks, and takes the flag only so that `delete --yes` is no error.
    .addOption(new Option("-y, --yes").hideHelp())
    .option("--json", JSON_HELP)
    .action((typed: string, flags: Output) =>
      withSession(typed, async (perdure, id) => {
        const result = await perdure.delete(id);
        if (result.warning) remark(result.warning, "yellow");
        if (flags.json) printJson(result);
        else print(`Deleted ${result.sessionId}.`);
      }),
    );

  program
    .command("gc")
    .description("free what no session needs")
    .option("--older-than <age>", "also delete sessions that have been idle this long, such as 30d", parseDuration)
    .option("--json", JSON_HELP)
    .action((flags: Output & { olderThan?: number }) =>
      withClient({}, async (perdure) => {
        const result = await perdure.gc({ olderThanMs: flags.olderThan });
        if (result.warning) remark(result.warning, "yellow");
        if (flags.json) return printJson(result);
        for (const id of result.deletedSessions) print(`Deleted ${id}.`);
        for (const id of result.sandboxes) print(`Destroyed the stray sandbox ${id}.`);
        print(`Freed ${plural(result.records, "leftover record")} and ${plural(result.folders, "leftover folder")}.`);
      }),
    );
}

type RewindFlags = Output & Omit<RewindRequest, "step"> & { yes?: boolean };

async function rewind(
  perdure: Perdure,
  id: string,
  { turns, undo, force, dryRun, yes, json }: RewindFlags,
): Promise<void> {
  const { describeRewind } = await import("../../index.ts");
  const request = { turns, undo, force };
  let plan = await perdure.rewind(id, { ...request, dryRun: dryRun ?? !yes });
  const asks = !dryRun && !yes;
  if (asks || !json) for (const line of describeRewind(plan)) (json ? remark : print)(line);
  if (asks) {
    if (!isInteractive()) throw new UsageError("Nothing was changed, as there is no terminal to ask on. Add --yes.");
    if (await confirm("Go ahead?")) plan = await perdure.rewind(plan.sessionId, { ...request, step: plan.step });
  }
  if (json) printJson(plan);
  else if (!plan.applied) print("Nothing was changed.");
  else if (asks) print(describeRewind(plan).at(-1) ?? "");
}
