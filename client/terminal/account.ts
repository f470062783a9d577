// What a script that did not finish left behind, and what to type next.

import { accountAfter } from "../../core/events.ts";
import { formatCount } from "../../core/text.ts";
import type { Account, Perdure } from "../index.ts";
import type { Line } from "./listing.ts";

/** How the script was run, so that the next command can be given exactly. */
export interface ScriptCommand {
  file?: string;
  yes?: boolean;
}

/** The account of the session's last script that left work unfinished. */
export async function openAccount(perdure: Perdure, id: string): Promise<Account | undefined> {
  let account: Account | undefined;
  for await (const event of perdure.events(id)) account = accountAfter(account, event);
  return account;
}

export function accountLines({ done, failed, uncertain, uncertainCount }: Account): Line[] {
  const list = (heading: string, items: string[]): Line[] =>
    items.length > 0 ? [{ text: heading, style: "bold" }, ...items.map((item) => ({ text: `  ${item}` }))] : [];
  const unlisted = uncertainCount - uncertain.length;
  return [
    ...list("Done:", done),
    ...list("Failed:", failed),
    ...list("May or may not have taken effect:", [
      ...uncertain.map(({ id, summary, cause }) => `${id}  ${summary} [${cause}]`),
      ...(unlisted > 0 ? [`… and ${formatCount(unlisted)} more`] : []),
    ]),
  ];
}

export function resolveAdvice(id: string, { uncertain: [first], uncertainCount }: Account): Line[] {
  if (uncertainCount === 0) return [];
  const command = `perdure resolve ${id}${first ? ` ${first.id}` : ""}`;
  return [
    { text: "No amend sends such a call again. Say that it took effect, or that it did not:", style: "yellow" },
    { text: `  ${command} --done` },
    { text: `  ${command} --retry` },
  ];
}

export function amendAdvice(
  id: string,
  { file = "FILE", yes }: ScriptCommand,
  canResume: boolean,
  needsForce = false,
): Line[] {
  const flag = yes ? " --yes" : "";
  const path = file.startsWith("-") ? `./${file}` : file;
  const word = /^[\w./@%+=:,-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
  if (needsForce) {
    return [
      {
        text: "Fix the script, and go on. Its tool calls are reused, and all else that it did is done again:",
        style: "yellow",
      },
      { text: `  perdure amend ${id} ${word} --force${flag}` },
    ];
  }
  const resume: Line[] = [
    { text: "Or, if the script needs no change:", style: "yellow" },
    { text: `  perdure resume ${id}${flag}` },
  ];
  return [
    { text: "Fix the script, and go on without repeating what was done:", style: "yellow" },
    { text: `  perdure amend ${id} ${word}${flag}` },
    ...(canResume ? resume : []),
  ];
}
