import { timed } from "../../core/events.ts";
import type { CallEntry } from "../../core/host/store/calls.ts";
import { StoreError } from "../../core/host/store/database.ts";
import type { JsonObject } from "../../core/json.ts";
import type { Outcome } from "../../core/tools.ts";
import type { Step } from "../turn/step.ts";
import { claimedContext } from "./context.ts";
import { resultEvent } from "./describe.ts";
import { callFailure } from "./gate.ts";

/** Settles a released call after a user's cancel: it keeps its result, or never starts, or is stopped. */
export async function interruptCall(step: Step, id: string): Promise<CallEntry | undefined> {
  const { store, flights } = step.services;
  flights.abort(id);
  for (;;) {
    const entry = await store.calls.get(id);
    if (!entry || entry.finished) return entry;
    const outcome = entry.claimed
      ? await stop(step, entry)
      : callFailure(entry.name, { name: "Cancelled", message: "cancelled by the user before it started." });
    await store.calls.finish(entry, outcome, [timed(resultEvent(entry, outcome, entry.releasedAt))], !entry.claimed);
  }
}

async function stop(step: Step, entry: CallEntry): Promise<Outcome> {
  const { context, tools } = await step.toolbox();
  const { store } = step.services;
  const call = claimedContext(context, {
    store,
    session: step.session,
    entry,
    recovering: true,
    signal: new AbortController().signal,
  });
  try {
    const done = await tools.get(entry.name)?.tool.interrupt?.(entry.args as JsonObject, call);
    if (done) return { ok: true, value: done.value };
  } catch (error) {
    if (error instanceof StoreError) throw error;
    context.log.warn({ err: error, callId: entry.id }, "A call could not be stopped");
  }
  return callFailure(entry.name, {
    name: "Interrupted",
    message: "interrupted by the user while it ran. It may have taken effect in part.",
  });
}
