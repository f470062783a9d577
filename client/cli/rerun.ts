import { oneLine } from "../../core/text.ts";
import type { Perdure } from "../index.ts";
import { accountLines, openAccount } from "../terminal/account.ts";
import { askLine, remark } from "../terminal/io.ts";

const SEARCHED_SESSIONS = 200;

/** If the last run of a script in this workspace stopped after effects, asks whether to amend it. Gives its id if so. */
export async function offerAmend(perdure: Perdure, name: string, workspace = "."): Promise<string | undefined> {
  const sessions = await perdure.list({ workspace, limit: SEARCHED_SESSIONS });
  const last = sessions.find(({ title }) => title === oneLine(name));
  if (last?.state !== "failed" && last?.state !== "cancelled") return undefined;
  const account = await openAccount(perdure, last.sessionId);
  if (!account || account.done.length + account.uncertainCount === 0) return undefined;

  const ending = last.state === "failed" ? "failed" : "was cancelled";
  remark(`The last run of ${name} here, ${last.sessionId}, ${ending} after it had done some of its work.`, "yellow");
  for (const { text, style } of accountLines(account)) remark(text, style);
  if (account.needsForce)
    remark(`It ran in CPython, so to amend it, quit and run: perdure amend ${last.sessionId} FILE --force`, "yellow");
  for (;;) {
    const answer = (await askLine("[a]mend that run, [r]epeat everything in a new one, or [q]uit: "))?.trim() ?? "q";
    if (/^a(mend)?$/i.test(answer)) return last.sessionId;
    if (/^r(epeat)?$/i.test(answer)) return undefined;
    if (/^q(uit)?$/i.test(answer)) throw new DOMException("Nothing was run.", "AbortError");
  }
}
