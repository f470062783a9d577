// A rewind takes back files and the conversation. It cannot take back a request, so the ledger must not forget one.
import type { LedgerPage } from "../../../core/ledger.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { hasActed, isAmend } from "./ledger.ts";
import { addPage, isScriptPage, keepPageOfFormat1, pagesOf } from "./pages.ts";
import { readScript } from "./recorded.ts";

const idOf = (page: LedgerPage): string => (isScriptPage(page) ? page.script : page.request);

/** For a step that lands on an earlier turn: enters again what the later turns did that still stands. */
export async function keepRemoteCalls(step: StepDraft, toolbox: () => Promise<Toolbox>): Promise<void> {
  const kept = await pagesOf(step);
  const ids = new Set(kept.map(idOf));
  let open = kept.at(-1)?.open ?? false;
  for (const page of await pagesOf(step, step.session.checkpoint)) {
    if (ids.has(idOf(page))) continue;
    let again: LedgerPage = page;
    if (isScriptPage(page)) {
      // With its other work undone, an amend no longer finishes its job.
      const completed = page.completed && !isAmend(page);
      again = { ...page, completed, turn: step.turn.number, rewound: true, addedTo: undefined };
      if (completed && !open) continue;
      const scripts = [again, ...(page.lap?.firstActed ? [{ ...page.lap.firstActed, rewound: again.rewound }] : [])];
      const calls = await Promise.all(scripts.map(async (script) => readScript(step, await toolbox(), script)));
      if (!calls.flat().some(hasActed)) continue;
      open = true;
    }
    await keepPageOfFormat1(step);
    addPage(step, { ...again, open });
  }
}
