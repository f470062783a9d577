import type { Account, ScriptPage } from "../../../core/ledger.ts";
import type { Hash } from "../../../core/json.ts";
import type { ScriptRun } from "../../../core/session.ts";
import { isRead } from "../conduct.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { accountOf } from "./account.ts";
import { hasActed, Ledger } from "./ledger.ts";
import { addPage, isLedgerOpen, keepPageOfFormat1, pagesOf } from "./pages.ts";
import { readScript, tookEvent } from "./recorded.ts";
import { filesAddedTo, type Peek, sourcesAfter } from "./sources.ts";

interface Ending {
  journal: Hash;
  completed: boolean;
  /** It ended with `continue_with`. */
  continued?: true;
}

export interface Closing {
  /** Set if there are effects to tell of. */
  account?: Account;
  /** How many of its reads succeeded. */
  reads: number;
  /** How many outside events it took. */
  events?: number;
}

/** Enters a script that has ended in the ledger, unless it completed and no amend could ever need it. */
export async function closeScript(
  step: StepDraft,
  toolbox: Toolbox,
  run: ScriptRun,
  ending: Ending,
  peek: Peek,
): Promise<Closing> {
  await keepPageOfFormat1(step);
  const { id, directive, job = id } = run;
  // Each direct call is reported by itself, so a group of them is never unfinished. Nor is a script that never ran.
  const completed = ending.completed || run.direct || run.refused === true;
  const page: ScriptPage = { script: id, journal: ending.journal, turn: step.turn.number, completed, directive, job };
  if (run.answers.length === 0) page.own = true;
  if (run.lap) page.lap = { number: run.lap.number, firstActed: run.lap.firstActed };
  page.continued = ending.continued;
  const wasOpen = await isLedgerOpen(step);
  if (completed && !directive && !run.hasFailures) {
    // `hasResults` is set, to true or false, once any call has succeeded.
    const onlyTriedOrLooked = run.refused || run.hasResults !== undefined;
    if (run.hasActed) addPage(step, { ...page, open: wasOpen });
    else if (wasOpen && page.own && onlyTriedOrLooked) addPage(step, { ...page, idle: true, open: true });
    return { reads: 0 };
  }

  const calls = await readScript(step, toolbox, page);
  page.sources = await sourcesAfter(calls, peek);
  const events = calls.filter(tookEvent).length;
  const isIdle = !run.lap && events === 0 && !calls.some((call) => hasActed(call) || call.childId);
  if (isIdle && !completed) page.idle = true;
  let open = wasOpen || (!completed && !isIdle);
  let effects = calls.filter(hasActed);
  if (directive) {
    const ledger = await Ledger.read(step, toolbox, [...(await pagesOf(step)), { ...page, open: true }], job);
    effects = ledger.list((entry) => entry.job === job && hasActed(entry));
    if (completed) open = ledger.isOpen;
  }
  if (run.hasActed) page.addedTo = filesAddedTo(effects);
  addPage(step, { ...page, open });
  const account = accountOf(toolbox, effects, calls);
  if (run.isProcess) account.needsForce = true;
  const hasNews = account.failed.length + account.uncertainCount > 0 || (!completed && effects.length > 0);
  const reads = calls.filter(
    ({ conduct, state, name }) => isRead(conduct) && state === "done" && name !== "previous_results",
  );
  return { account: hasNews ? account : undefined, reads: reads.length, events };
}
