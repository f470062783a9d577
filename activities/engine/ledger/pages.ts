import type { LedgerPage, ScriptPage } from "../../../core/ledger.ts";
import type { Conversation } from "../../../core/session.ts";
import type { JournalSlice } from "../../../sandbox/journal.ts";
import type { StepDraft } from "../step/draft.ts";

type Heads = Pick<Conversation, "ledger" | "lastJournal">;

export function isScriptPage(page: LedgerPage): page is LedgerPage & ScriptPage {
  return "script" in page;
}

/** A session of format 1 has no pages. It knows only its last script, which stands in as the one page. */
async function pageOfFormat1(step: StepDraft, { lastJournal: journal }: Heads): Promise<LedgerPage[]> {
  if (journal === undefined || (await step.get<JournalSlice>(journal)).end?.ok !== false) return [];
  const script = journal.slice(0, 12);
  return [{ script, job: script, journal, turn: step.turn.number, completed: false, open: true }];
}

/** All of a session's pages, oldest first. */
export async function pagesOf(step: StepDraft, heads: Heads = step.checkpoint): Promise<LedgerPage[]> {
  if (heads.ledger === undefined) return pageOfFormat1(step, heads);
  const pages: LedgerPage[] = [];
  for await (const page of step.readChain<LedgerPage>(heads.ledger)) pages.push(page);
  return pages;
}

export async function isLedgerOpen(step: StepDraft): Promise<boolean> {
  const { ledger } = step.checkpoint;
  const last = ledger === undefined ? (await pagesOf(step))[0] : await step.get<LedgerPage>(ledger);
  return last?.open ?? false;
}

/** The index of the first page since the ledger was last closed. */
export function openedAt(pages: LedgerPage[]): number {
  return pages.findLastIndex((page) => !page.open) + 1;
}

export function addPage(step: StepDraft, page: LedgerPage): void {
  step.checkpoint.ledger = step.put(page, step.checkpoint.ledger);
}

/** To be called before the ledger or the last script changes. */
export async function keepPageOfFormat1(step: StepDraft): Promise<void> {
  if (step.checkpoint.ledger === undefined) for (const page of await pagesOf(step)) addPage(step, page);
}

/**
 * The earliest turn whose work is still recent in `turn`: the one before it. A turn in which the user's own script only
 * looked into a failure, was stopped or failed its check, does not count.
 */
export function recentFrom(pages: LedgerPage[], turn: number): number {
  const idle = new Set(pages.filter(isScriptPage).flatMap((page) => (page.own && page.idle ? [page.turn] : [])));
  let last = turn - 1;
  while (idle.has(last)) last--;
  return last;
}
