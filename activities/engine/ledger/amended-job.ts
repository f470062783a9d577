// Chooses the job that an amend goes on with.
import type { Lap, LedgerPage, ScriptPage } from "../../../core/ledger.ts";
import type { ClockReadings, Program } from "../../../sandbox/engine.ts";
import type { JournalSlice, JournalStart } from "../../../sandbox/journal.ts";
import type { StepDraft } from "../step/draft.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { hasActed, isAmend } from "./ledger.ts";
import { isScriptPage, openedAt } from "./pages.ts";
import { journalStart, leavesWork, readScript } from "./recorded.ts";

/** A later script is taken over an earlier one unless the earlier is clearly more like the amend. */
const NEARLY_AS_ALIKE = 0.8;

export async function programOf(
  step: StepDraft,
  { journal }: Pick<ScriptPage, "journal">,
): Promise<Program | undefined> {
  const start = await journalStart(step, journal);
  return "program" in start ? start.program : undefined;
}

/** The share of their words that two scripts have in common. */
function likeness(a: string, b: string): number {
  const [first, second] = [a, b].map((source) => new Set(source.match(/[\p{L}\p{N}_]+/gu))) as [
    Set<string>,
    Set<string>,
  ];
  const shared = [...first].filter((word) => second.has(word)).length;
  return shared / Math.max(1, first.size + second.size - shared);
}

/** The scripts that an amend could mean, oldest first. */
async function candidates(step: StepDraft, toolbox: Toolbox, pages: LedgerPage[]): Promise<ScriptPage[]> {
  const start = openedAt(pages);
  const scripts = pages.filter(isScriptPage);
  const found = pages
    .slice(start)
    .filter(isScriptPage)
    .filter((page) => !page.completed || isAmend(page));
  // A script that only looked around since does not hide the last one with effects.
  for (const page of scripts.toReversed()) {
    const calls = await readScript(step, toolbox, page);
    const acted = calls.some(hasActed);
    const isUnfinished = !page.completed || calls.some(({ conduct, state }) => leavesWork(conduct, state));
    if (isUnfinished && (acted || page === scripts.at(-1))) found.push(page);
    if (acted) break;
  }
  const continued = new Set(scripts.flatMap((page) => (page.continued ? [page.job] : [])));
  return scripts.filter((page) => found.includes(page) && !continued.has(page.job));
}

/** Other scripts may have run, and failed, since the one that `source` fixes. It is known by being the most like it. */
export async function findAmendedJob(
  step: StepDraft,
  toolbox: Toolbox,
  pages: LedgerPage[],
  source: string,
): Promise<{ job: string; program: Program; lap?: Lap } | undefined> {
  const scored: { job: string; program: Program; lap?: Lap; score: number }[] = [];
  for (const page of await candidates(step, toolbox, pages)) {
    const program = await programOf(step, page);
    // A fix that was stopped, or broke before its first effect, is very like the amend, yet is seldom what it means.
    const weight = page.idle ? 0.5 : 1;
    if (program)
      scored.push({ job: page.job, program, lap: page.lap, score: weight * likeness(source, program.source) });
  }
  const best = Math.max(...scored.map(({ score }) => score));
  return scored.findLast(({ score }) => score >= best * NEARLY_AS_ALIKE);
}

/** The longest series of clock readings that a script of the job took. Each amend's begins with those before it. */
export async function clockOfJob(step: StepDraft, pages: LedgerPage[], job: string): Promise<ClockReadings> {
  const count = (readings: ClockReadings): number => readings.reduce((sum, [, times]) => sum + times, 0);
  let longest: ClockReadings = [];
  for (const page of pages.filter(isScriptPage).filter((each) => each.job === job)) {
    const readings: ClockReadings = [];
    for await (const slice of step.readChain<JournalStart | JournalSlice>(page.journal))
      for (const exchange of "turns" in slice ? slice.turns : [])
        for (const reading of exchange.clock) readings.push(reading);
    if (count(readings) >= count(longest)) longest = readings;
  }
  return longest;
}
