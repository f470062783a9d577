import type { Command } from "commander";
import { formatDuration } from "../../../core/format.ts";
import { oneLine } from "../../../core/text.ts";
import { parseCount, withClient, withSession } from "../flags.ts";
import { print, printJson } from "../../terminal/io.ts";

export function registerSessionCommands(program: Command): void {
  program
    .command("list")
    .description("list sessions, the most recently used first")
    .option("--workspace <dir>", "only this folder's")
    .option("--limit <n>", "at most this many", parseCount)
    .option("--json", "print them as JSON")
    .action((flags: { workspace?: string; limit?: number; json?: boolean }) =>
      withClient({}, async (perdure) => {
        const sessions = await perdure.list({
          workspace: flags.workspace,
          limit: flags.limit,
        });
        if (flags.json) return printJson(sessions);
        if (sessions.length === 0) return print('No sessions yet. Start one with: perdure start-session "…"');
        const width = sessions.reduce((widest, { sessionId }) => Math.max(widest, sessionId.length), 2);
        const row = (id: string, state: string, used: string, title: string): string =>
          `${id.padEnd(width)}  ${state.padEnd(9)}  ${used.padEnd(12)}  ${title}`;
        print(row("ID", "STATE", "USED", "TITLE"), "bold");
        for (const { sessionId, state, updatedAt, title, awaitedEvents } of sessions) {
          const waits = awaitedEvents ? ` (waits for ${oneLine(awaitedEvents.join(", "), 40)})` : "";
          const age = Math.max(1000, Date.now() - Date.parse(updatedAt));
          print(row(sessionId, state, `${formatDuration(age).replace(/\.\d/, "")} ago`, oneLine(title, 60) + waits));
        }
      }),
    );

  program
    .command("show <id>")
    .description("show a session: its state, processes and conversation")
    .option("--script [n]", "print only the last script that was written, or the nth", parseCount)
    .option("--json", "print it as JSON")
    .action((typed: string, flags: { script?: number | true; json?: boolean }) =>
      withSession(typed, async (perdure, id) => {
        const { printScript, printSession } = await import("../show.ts");
        if (flags.script !== undefined)
          await printScript(perdure, id, flags.script === true ? undefined : flags.script, flags.json);
        else if (flags.json) printJson(await perdure.show(id));
        else await printSession(perdure, id);
      }),
    );
}
