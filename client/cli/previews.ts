// What `plan`, `run-script --plan` and `amend --dry-run` print.

import { formatCount } from "../../core/text.ts";
import type { AmendPreview, Plan } from "../index.ts";
import { print, printJson, remark } from "../terminal/io.ts";
import { type Line, planLines } from "../terminal/listing.ts";
import { printPaged } from "../terminal/pages.ts";

/** What an amend would do, the most surprising first. */
const FATES = [
  ["noLongerMade", "no longer made"],
  ["uncertain", "uncertain and not sent again"],
  ["runAgain", "run again"],
  ["new", "new"],
  ["reused", "reused"],
] as const;

/** Without a session, it is the plan of a dry run. */
export async function printPlan(plan: Plan, sessionId: string | undefined, json: boolean | undefined): Promise<void> {
  if (json) return printJson(plan);
  await printPaged(planLines(plan));
  if (sessionId === undefined) return remark("Nothing was changed. Leave out --plan to run it.", "dim");
  remark(`Approve it with: perdure approve ${sessionId} --plan ${plan.id} [--strike N,…]`, "dim");
}

export async function printAmendPreview(preview: AmendPreview, { json }: { json?: boolean }): Promise<void> {
  if (json) return printJson(preview);
  const fates = FATES.filter(([fate]) => preview[fate].length > 0);
  const counts = fates.toReversed().map(([fate, words]) => `${formatCount(preview[fate].length)} ${words}`);
  print(counts.join(", ") || (preview.complete ? "No effects" : "No effects were foreseen"), "bold");
  if (!preview.complete) print("The trial run stopped before the script's end, so it may do more.", "yellow");
  await printPaged(
    fates.flatMap(([fate, words]): Line[] => [
      { text: `${words[0]!.toUpperCase()}${words.slice(1)}:`, style: "bold" },
      ...preview[fate].map(({ summary }) => ({ text: `  ${summary}` })),
    ]),
  );
  if (preview.refusal) print(`Without --force it would end like this:\n${preview.refusal}`, "yellow");
  remark("Nothing was changed. Leave out --dry-run to amend.", "dim");
}
