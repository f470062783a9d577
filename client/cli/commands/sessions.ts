import type { Command } from "commander";
import { parseCount, withSession } from "../flags.ts";
import { printJson } from "../../terminal/io.ts";

export function registerSessionCommands(program: Command): void {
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
