// Holds a running script to the ledger: finds the results that an amend reuses, and stops what would repeat work.
import type { ErrorInfo } from "../../../core/errors.ts";
import { conductOf } from "../calls/gate.ts";
import { type Conduct, harmsTwice, isRead } from "../conduct.ts";
import type { Entry } from "../ledger/ledger.ts";
import { isLedgerOpen } from "../ledger/pages.ts";
import { Recall, targetOf } from "../ledger/recall.ts";
import { amendRefusal, repeatRefusal } from "../ledger/refusals.ts";
import { type Call, identityOf } from "../live/identity.ts";
import type { LiveScript } from "../live/live-script.ts";
import { Rewrites } from "../live/rewrites.ts";
import { forecastAmend, forecastRepeat } from "../walk/forecasts.ts";
import type { SliceDraft } from "./draft.ts";
import { peekOf, programOfRun, walkScopeOf } from "./scopes.ts";

const MAX_STOPPED_CALLS = 100;

/** What has been worked out for a script. It lives with the isolate, and is worked out again if that is lost. */
interface Findings {
  recall: Recall | undefined;
  hasWalked: boolean;
  /** The new calls that the last walk foresaw: the firm ones by identity, the others as a count for each target. */
  firm: Set<string>;
  unfirm: Map<string, number>;
  /** Targets on which no earlier effect is left to repeat. */
  cleared: Set<string>;
}

const findings = new WeakMap<LiveScript, Findings>();

async function readRecall(draft: SliceDraft): Promise<Recall | undefined> {
  const { step, toolbox, run } = draft;
  const { directive, job } = run;
  if (directive === "repeat" || (!directive && !(await isLedgerOpen(step)))) return undefined;
  const isInformed = /\bprevious_results\b/.test((await programOfRun(draft))?.source ?? "");
  return Recall.read(step, toolbox, { directive, job, isInformed });
}

async function findingsOf(draft: SliceDraft): Promise<Findings> {
  const known = findings.get(draft.live);
  if (known) return known;
  const recall = await readRecall(draft);
  const found: Findings = { recall, hasWalked: false, firm: new Set(), unfirm: new Map(), cleared: new Set() };
  findings.set(draft.live, found);
  return found;
}

export async function recallOf(draft: SliceDraft): Promise<Recall | undefined> {
  return (await findingsOf(draft)).recall;
}

export async function findReusable(draft: SliceDraft, call: Call): Promise<Entry | undefined> {
  return (await recallOf(draft))?.reusable(call, draft.live, peekOf(draft));
}

/** For a call that is about to be reused. Returns why it must not be, if so. */
export async function objectionToReuse(draft: SliceDraft, entry: Entry): Promise<ErrorInfo | undefined> {
  const { run, toolbox } = draft;
  const lostFile = run.directive === "amend" ? (await recallOf(draft))?.lostFileOf(entry) : undefined;
  const language = lostFile === undefined ? undefined : (await programOfRun(draft))?.language;
  return language && amendRefusal(toolbox, { calls: [], unasked: [], lostFile }, run, language);
}

/** For a call that is about to be made. Returns why it must not be, if so. */
export async function objectionTo(draft: SliceDraft, call: Call): Promise<ErrorInfo | undefined> {
  const conduct = conductOf(draft.toolbox, call);
  if (!conduct || isRead(conduct) || call.name === "sleep") return undefined;
  const found = await findingsOf(draft);
  const { recall } = found;
  if (!recall) return undefined;
  if (!recall.amends) return recall.canStop ? objectToRepeat(draft, found, recall, call, conduct) : undefined;
  const objection =
    recall.scope.directive === "force" ? undefined : await objectToAmend(draft, found, recall, call, conduct);
  const files = objection ? [] : Rewrites.filesOf(conduct);
  draft.live.rewritten.begin(call.id, files);
  if (files.length > 0) (draft.record.rewritten ??= []).push([call.id, files]);
  return objection;
}

async function objectToRepeat(
  draft: SliceDraft,
  found: Findings,
  recall: Recall,
  call: Call,
  conduct: Conduct,
): Promise<ErrorInfo | undefined> {
  const { step, run, toolbox } = draft;
  const entry = recall.repeated(call, conduct);
  let repeat = entry && { call, entry };
  if (run.direct) {
    const stopped = step.checkpoint.stoppedCalls ?? [];
    const isAskedAgain = step.session.checkpoint.stoppedCalls?.includes(call.key) && stopped.includes(call.key);
    if (!repeat) return undefined;
    step.checkpoint.stoppedCalls = isAskedAgain
      ? stopped.filter((key) => key !== call.key)
      : [...stopped, call.key].slice(-MAX_STOPPED_CALLS);
    if (isAskedAgain) return undefined;
  } else if (!repeat && !found.hasWalked && !run.hasActed && !run.isProcess) {
    // Best found before the first effect, so that the script is not left half done.
    found.hasWalked = true;
    repeat = await forecastRepeat(await walkScopeOf(draft, recall), recall);
  }
  return repeat && repeatRefusal(toolbox, recall, repeat, (await programOfRun(draft))?.language);
}

/** A walk vouches for the new calls that it foresaw. Any other means that the amend has left the walk's path. */
function wasForeseen({ hasWalked, firm, unfirm }: Findings, call: Call, conduct: Conduct): boolean {
  if (!hasWalked) return false;
  if (firm.has(identityOf(call)) || (!harmsTwice(conduct) && !conduct.alters)) return true;
  const target = targetOf({ name: call.name, conduct });
  const left = unfirm.get(target) ?? 0;
  unfirm.set(target, left - 1);
  return left > 0;
}

async function objectToAmend(
  draft: SliceDraft,
  found: Findings,
  recall: Recall,
  call: Call,
  conduct: Conduct,
): Promise<ErrorInfo | undefined> {
  const target = targetOf({ name: call.name, conduct });
  if (found.cleared.has(target) || wasForeseen(found, call, conduct)) return undefined;
  if (recall.hasAskedForAll(draft.live, target)) return void found.cleared.add(target);

  const scope = await walkScopeOf(draft, recall);
  const forecast = await forecastAmend(scope, recall, { stopsEarly: true });
  const refusal = amendRefusal(draft.toolbox, forecast, draft.run, scope.language);
  if (refusal) return refusal;
  found.hasWalked = true;
  found.firm = new Set(forecast.calls.filter(({ firm }) => firm).map(identityOf));
  found.unfirm = new Map();
  for (const each of forecast.calls.filter(({ firm, entry }) => !firm && !entry))
    found.unfirm.set(targetOf(each), (found.unfirm.get(targetOf(each)) ?? 0) + 1);
  return undefined;
}

/** An amend that returns with no new effect was never walked, and is held to the same rule now. */
export async function objectionToEnd(draft: SliceDraft): Promise<ErrorInfo | undefined> {
  const { run, live, toolbox } = draft;
  const recall = run.directive === "amend" && !run.hasActed ? await recallOf(draft) : undefined;
  const language = recall && (await programOfRun(draft))?.language;
  return language && amendRefusal(toolbox, { calls: [], unasked: recall.unasked(live, new Set()) }, run, language);
}
