// What the ledger and the walk need of a script, in the forms that they take.
import type { JsonObject } from "../../../core/json.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { AskedCall, Program } from "../../../sandbox/engine.ts";
import type { JournalSlice, JournalStart } from "../../../sandbox/journal.ts";
import { callFailure } from "../calls/gate.ts";
import { peek } from "../calls/read-now.ts";
import { programOf } from "../ledger/amended-job.ts";
import type { Recall } from "../ledger/recall.ts";
import type { Peek } from "../ledger/sources.ts";
import { isWorkerFault } from "../needs-another-worker.ts";
import type { WalkScope } from "../walk/walker.ts";
import type { SliceDraft } from "./draft.ts";
import type { ReadScope } from "./functions/handler.ts";
import { readFunction } from "./functions/index.ts";

export function functionReader(scope: ReadScope): WalkScope["readFunction"] {
  return async ({ name, args }: Pick<AskedCall, "name" | "args">): Promise<Outcome> => {
    try {
      return { ok: true, value: await readFunction(name, args as JsonObject, scope) };
    } catch (error) {
      if (isWorkerFault(error)) throw error;
      return callFailure(name, error);
    }
  };
}

export function peekOf(scope: ReadScope & { signal: AbortSignal }): Peek {
  const { step, toolbox, signal } = scope;
  return (call) => peek(toolbox, { store: step.store, context: toolbox.context, signal }, call, functionReader(scope));
}

/** Undefined for the model's direct calls. */
export function programOfRun({ step, run }: Pick<SliceDraft, "step" | "run">): Promise<Program | undefined> {
  return programOf(step, run);
}

/** For a walk that goes on from where the slice stands. */
export async function walkScopeOf(draft: SliceDraft, recall: Recall | undefined): Promise<WalkScope> {
  const { step, toolbox, run, record, signal } = draft;
  const { source = "", language = "typescript" } = (await programOfRun(draft)) ?? {};
  async function* journal(): AsyncGenerator<JournalStart | JournalSlice> {
    yield* step.readChain<JournalStart | JournalSlice>(run.journal);
    yield record;
  }
  return {
    step,
    toolbox,
    signal,
    scriptId: run.id,
    source,
    language,
    journal,
    recall,
    readFunction: functionReader(draft),
  };
}
