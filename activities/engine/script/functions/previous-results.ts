import type { Json } from "../../../../core/json.ts";
import { callsOf, type JournalSlice, type JournalStart } from "../../../../sandbox/journal.ts";
import { MAX_RESULT_BYTES } from "../../calls/attempt.ts";
import { abridge, textOfValue } from "../../calls/describe.ts";
import { ToolError } from "../../tool.ts";
import type { Handler } from "./handler.ts";

export const previousResults: Handler<"previous_results"> = async ({ name: only }, { step }) => {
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
};
