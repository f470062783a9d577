// A subagent that takes over a failed one's task starts with that one's ledger, so that it repeats none of its work.
import { waitFor } from "../../../core/host/store/changes.ts";
import { recordOf, type StoredRecord } from "../../../core/host/store/records.ts";
import { sharedBy } from "../../../core/host/store/shared.ts";
import type { Hash } from "../../../core/json.ts";
import { isMidTurn } from "../../../core/phases.ts";
import { rootOf, type Session } from "../../../core/session.ts";
import { awaited } from "../../../core/settings/scripts.ts";
import type { StepDraft } from "../step/draft.ts";
import { OutcomeUnknown, ToolError } from "../tool.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { hasActed, Ledger } from "./ledger.ts";
import { isScriptPage, pagesOf } from "./pages.ts";
import { describeEntries } from "./refusals.ts";

const STOP_WAIT_MS = 30_000;

interface Inheritance {
  ledger: Hash | undefined;
  /** All that the ledger points at, for the successor to hold. */
  records: StoredRecord[];
  /** For the successor's prompt. */
  note: string;
}

/** A subagent that was cut off learns of it a moment after its caller has ended. */
async function stopped(step: StepDraft, id: string): Promise<Session | undefined> {
  const patience = AbortSignal.timeout(STOP_WAIT_MS);
  const look = async (): Promise<{ session: Session | undefined } | undefined> => {
    const session = await step.store.sessions.get(id);
    const isBusy = session && session.step > 0 && isMidTurn(session);
    if (isBusy && patience.aborted)
      throw new ToolError(`the earlier subagent ${id} has not stopped yet. Cancel it, and try again.`);
    return isBusy ? undefined : { session };
  };
  return (await waitFor(step.store, id, look)).session;
}

/** Adds a journal's records to `held`, and the values that they share. */
async function gather(
  { store: { records } }: StepDraft,
  journal: Hash | undefined,
  held: Map<Hash, StoredRecord>,
): Promise<void> {
  for (const hash of (await records.chain(journal)).hashes) {
    const record = (await records.find(hash))!;
    held.set(hash, record);
    for (const [, shared] of sharedBy(JSON.parse(record.body)))
      if (!held.has(shared)) held.set(shared, (await records.find(shared))!);
  }
}

export async function inherit(
  step: StepDraft,
  toolbox: Toolbox,
  predecessorId: string,
): Promise<Inheritance | undefined> {
  const predecessor = await stopped(step, predecessorId);
  // One of this very session is missing only if its script failed before it was ever stored.
  if (!predecessor && predecessorId.startsWith(`${rootOf(step.session)}.`)) return undefined;
  if (!predecessor)
    throw new OutcomeUnknown(
      `${predecessorId} began this task, and the record of what it did is gone. Check, then call it inside fresh().`,
    );

  // Its whole task is unfinished, so even its scripts that completed count as open.
  const pages = (await pagesOf(step, predecessor.checkpoint)).map((page) =>
    isScriptPage(page) ? { ...page, completed: false, turn: 1, open: true } : { ...page, open: true },
  );
  const effects = (await Ledger.read(step, toolbox, pages)).list(hasActed);
  const held = new Map<Hash, StoredRecord>();
  const records: StoredRecord[] = [];
  let ledger: Hash | undefined;
  for (const page of pages) {
    for (const journal of isScriptPage(page) ? [page.journal, page.lap?.firstActed?.journal] : [])
      await gather(step, journal, held);
    records.push(recordOf(page, ledger));
    ledger = records.at(-1)!.hash;
  }
  const note = `\n\nAn earlier attempt at this task stopped after it had done the following. Do not repeat it. In a script, \`${awaited(toolbox.language, "previous_results()")}\` gives each call with its result.\n${describeEntries(toolbox, effects)}`;
  return { ledger, records: [...held.values(), ...records], note: effects.length > 0 ? note : "" };
}
