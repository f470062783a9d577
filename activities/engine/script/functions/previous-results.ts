import { z } from "zod";
import type { Json } from "../../../../core/json.ts";
import { callsOf, type JournalSlice, type JournalStart } from "../../../../sandbox/journal.ts";
import { MAX_RESULT_BYTES } from "../../calls/attempt.ts";
import { abridge, textOfValue } from "../../calls/describe.ts";
import { ToolError } from "../../tool.ts";
import { type ScriptFunction, scriptFunction } from "./script-function.ts";

export const previousResults: ScriptFunction = scriptFunction({
  name: "previous_results",
  // The report on a failed script tells of it, when it is of use.
  unlisted: true,
  description: "The completed calls of the previous script, in the order of asking, without running them again.",
  input: z.object({ name: z.string().optional().describe("Only this function's") }),
  output: z.array(z.object({ name: z.string(), arguments: z.any(), value: z.any() })),
  async perform({ name: only }, { step }): Promise<Json> {
    const results: { id: number; name: string; arguments: Json; value: Json }[] = [];
    let size = 0;
    for await (const { id, name, args, outcome } of callsOf(
      step.walk<JournalStart | JournalSlice>(step.checkpoint.lastJournal),
    )) {
      if (!outcome?.ok || name === "sleep" || name !== (only ?? name)) continue;
      size += textOfValue(outcome.value).length;
      if (size > MAX_RESULT_BYTES / 2)
        throw new ToolError("the results are too large to give at once. Ask for one function's, by `name`.");
      results.push({ id, name, arguments: abridge(args), value: outcome.value });
    }
    return results.sort((a, b) => a.id - b.id).map(({ id: _, ...result }) => result);
  },
});
