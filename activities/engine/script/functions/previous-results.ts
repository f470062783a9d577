import type { Json } from "../../../../core/json.ts";
import type { LedgerPage, Resolution, ScriptPage } from "../../../../core/ledger.ts";
import { MAX_RESULT_BYTES } from "../../calls/attempt.ts";
import { textOfOutcome } from "../../calls/describe.ts";
import { isRead } from "../../conduct.ts";
import { isScriptPage, pagesOf } from "../../ledger/pages.ts";
import { readScript, type RecordedCall } from "../../ledger/recorded.ts";
import { identityOf } from "../../live/identity.ts";
import { ToolError } from "../../tool.ts";
import type { Reader } from "./handler.ts";

const MAX_BYTES = MAX_RESULT_BYTES / 2;

/** The scripts of jobs that no amend has finished, those that had effects since, and the last one. */
function scriptsToTell(pages: LedgerPage[], lastJournal: string | undefined): (ScriptPage & { readsToo: boolean })[] {
  const scripts = pages.filter(isScriptPage);
  const lastOfJob = new Map(scripts.map((page) => [page.job, page]));
  const isUnfinished = ({ job }: ScriptPage): boolean => !lastOfJob.get(job)!.completed;
  const first = scripts.findIndex((page) => isUnfinished(page) && !page.idle);
  const told = scripts.flatMap((page, index) => {
    const readsToo = isUnfinished(page) || page.journal === lastJournal;
    // A script that only looks must not hide what the last one with effects did.
    return readsToo || (first >= 0 && index > first) ? [{ ...page, readsToo }] : [];
  });
  if (lastJournal === undefined || told.some(({ journal }) => journal === lastJournal)) return told;
  return [...told, { script: "", job: "", journal: lastJournal, turn: 0, completed: true, readsToo: true }];
}

export const previousResults: Reader<"previous_results"> = async ({ name: only }, { step, toolbox }) => {
  const pages = await pagesOf(step);
  const resolutions = new Map(
    pages.flatMap((page): [string, Resolution][] => ("resolved" in page ? [[page.resolved, page]] : [])),
  );
  const isWanted = ({ name }: RecordedCall): boolean =>
    name === (only ?? name) && !["sleep", "previous_results", "previous_logs"].includes(name);
  const results: Json[] = [];
  const told = new Set<string>();
  let size = 0;
  const count = (call: RecordedCall): true => {
    size += textOfOutcome(call.outcome!).length + JSON.stringify(call.args).length;
    if (size > MAX_BYTES)
      throw new ToolError("the results are too large to give at once. Ask for one function's, by `name`.");
    return true;
  };

  for (const page of scriptsToTell(pages, step.checkpoint.lastJournal)) {
    const calls = await readScript(step, toolbox, page, (read) => page.readsToo && isWanted(read) && count(read));
    for (const call of calls) {
      const { name, args, outcome, state, conduct, cause } = call;
      if (!outcome || !isWanted(call) || (isRead(conduct) && !page.readsToo)) continue;
      if ((!outcome.ok && state !== "uncertain") || (call.reused && told.has(identityOf(call)))) continue;
      told.add(identityOf(call));
      if (!isRead(conduct)) count(call);
      const resolution = resolutions.get(call.callId);
      const result = { name, arguments: args, value: outcome.ok ? outcome.value : null };
      if (!resolution) results.push(state === "uncertain" ? { ...result, uncertain: cause ?? "" } : result);
      else if (resolution.value !== undefined) results.push({ ...result, value: resolution.value });
    }
  }
  return results;
};
