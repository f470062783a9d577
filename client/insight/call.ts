import { UsageError } from "../../core/errors.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Hash, Json } from "../../core/json.ts";
import { scriptOf } from "../../core/phases.ts";
import type { Session } from "../../core/session.ts";
import { oneLine } from "../../core/text.ts";
import type { Outcome } from "../../core/tools.ts";
import { callsOf, type JournalSlice, type JournalStart } from "../../sandbox/journal.ts";
import { wholeLog } from "../history/inherited.ts";

/** A call or a script, with nothing shortened. */
export interface WholeCall {
  id: string;
  tool: string;
  arguments: Json;
  /** Null while it runs or waits, and for one that was abandoned. */
  outcome: Outcome | null;
}

async function journalOf(store: Store, session: Session, scriptId: string): Promise<Hash | undefined> {
  const run = scriptOf(session.checkpoint.turn);
  if (run?.id === scriptId) return run.journal;
  for await (const event of wholeLog(store, session))
    if ((event.type === "tool_result" || event.type === "direct_calls") && event.id === scriptId) return event.journal;
  return undefined;
}

async function wholeScript(store: Store, id: string, journal: Hash): Promise<WholeCall | undefined> {
  let script: WholeCall | undefined;
  for await (const record of store.records.readChain<JournalStart | JournalSlice>(journal)) {
    if ("program" in record || "refused" in record) {
      const { language, source, input } = "program" in record ? record.program : record.refused;
      script = { id, tool: "script", arguments: { language, source, input }, outcome: null };
    } else if (script && "turns" in record) script.outcome = record.end ?? null;
  }
  return script;
}

async function callIn(store: Store, id: string, journal: Hash, ordinal: number): Promise<WholeCall | undefined> {
  for await (const call of callsOf(store.records.readChain<JournalStart | JournalSlice>(journal))) {
    if (call.id !== ordinal) continue;
    // A call that has just finished is not in the journal yet.
    const outcome = call.outcome ?? (await store.calls.get(id))?.finished?.outcome ?? null;
    return { id, tool: call.name, arguments: call.args, outcome };
  }
  return undefined;
}

/** A call's id is its script's, a dot and its ordinal. @internal */
export async function readCall(store: Store, session: Session, id: string): Promise<WholeCall> {
  const [, scriptId, ordinal] = /^(\w+\.\d+)(?:\.(\d+))?$/.exec(id) ?? [];
  const journal = scriptId && (await journalOf(store, session, scriptId));
  const found =
    journal && (await (ordinal ? callIn(store, id, journal, Number(ordinal)) : wholeScript(store, id, journal)));
  if (found) return found;
  throw new UsageError(
    `The session ${session.id} has no record of a call "${oneLine(String(id))}". Give the id of one of its tool_call events.`,
  );
}
