import type { Command } from "commander";
import { formatUsage } from "../../../core/format.ts";
import type { Replay } from "../../index.ts";
import { isExportedFile, parseAmount, withSession } from "../flags.ts";
import { print, printJson } from "../../terminal/io.ts";

interface ReplayFlags {
  script?: string;
  number?: number;
  json?: boolean;
}

export function registerInsightCommands(program: Command): void {
  program
    .command("metrics <id>")
    .description("show a session's tokens, cost, time, calls and errors, in total and per step")
    .option("--json", "print them as JSON")
    .action((typed: string, flags: { json?: boolean }) =>
      withSession(typed, async (perdure, id) => {
        const metrics = await perdure.metrics(id);
        if (flags.json) return printJson(metrics);
        const rows = (await import("../metrics-table.ts")).metricsTable(metrics);
        for (const [index, row] of rows.entries())
          print(row, index === 0 || index === rows.length - 1 ? "bold" : undefined);
        print(formatUsage(metrics), "dim");
      }),
    );

  program
    .command("trace <id>")
    .description("print a session's spans as JSON lines, with its subagents'")
    .option("--json", "print them as one JSON array")
    .action((typed: string, flags: { json?: boolean }) =>
      withSession(typed, async (perdure, id) => {
        const spans = [];
        for await (const span of perdure.trace(id)) {
          if (flags.json) spans.push(span);
          else printJson(span, true);
        }
        if (flags.json) printJson(spans);
      }),
    );

  program
    .command("replay <id-or-file>")
    .description("run a session's scripts again from their journals, with no model, tool or server")
    .option("--script <file>", "run this edited script against the recorded results of the last one")
    .option("--number <n>", "only the nth script", parseAmount)
    .option("--json", "print every call and result as JSON")
    .action(async (target: string, { script, number, json }: ReplayFlags) => {
      const { readScriptFile } = await import("../script-file.ts");
      const edit = script === undefined ? undefined : await readScriptFile(script);
      const options = { number, edit };
      if (isExportedFile(target))
        await printReplay(await (await import("../../index.ts")).replayFile(target, options), json);
      else await withSession(target, async (perdure, id) => printReplay(await perdure.replay(id, options), json));
    });
}

async function printReplay({ sessionId, entries }: Replay, json: boolean | undefined): Promise<void> {
  const { collectReplay, describeEntry } = await import("../replay-report.ts");
  if (json) {
    const report = await collectReplay(entries);
    if (!report.ok) process.exitCode = 1;
    return printJson({ sessionId, ...report });
  }
  let isEmpty = true;
  for await (const entry of entries) {
    isEmpty = false;
    if (entry.type === "end" && !entry.ok) process.exitCode = 1;
    const style = entry.type === "end" ? (entry.ok ? "green" : "red") : entry.type === "script" ? "bold" : undefined;
    print(describeEntry(entry), style);
  }
  if (isEmpty) print(`Session ${sessionId} ran no script.`);
}
