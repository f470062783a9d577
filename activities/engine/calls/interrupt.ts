import { isDiskFault, messageOf } from "../../../core/errors.ts";
import { timed } from "../../../core/events.ts";
import type { CallEntry } from "../../../core/host/store/calls.ts";
import { StoreError } from "../../../core/host/store/database.ts";
import { missingFiles } from "../../../core/host/takeover/local-files.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { Outcome } from "../../../core/tools.ts";
import type { Step } from "../step/step.ts";
import { Superseded } from "./attempt.ts";
import { claimedContext } from "./context.ts";
import { eventsOf, resultEvent } from "./describe.ts";
import { callFailure } from "./gate.ts";

/** Settles a released call after a user's cancel: it keeps its result, or never starts, or is stopped. */
export async function interruptCall(step: Step, id: string): Promise<CallEntry | undefined> {
  const { store, runningWork } = step.services;
  runningWork.abort(id);
  for (;;) {
    const entry = await store.calls.get(id);
    if (!entry || entry.finished) return entry;
    const outcome = entry.claimed
      ? await stop(step, entry)
      : callFailure(entry.name, { name: "Cancelled", message: "cancelled by the user before it started." });
    if (!outcome) continue;
    await store.calls.finish(
      entry,
      outcome,
      eventsOf(entry, timed(resultEvent(entry, outcome, entry.releasedAt))),
      !entry.claimed,
    );
  }
}

/** Undefined if another attempt came between. */
async function stop(step: Step, found: CallEntry): Promise<Outcome | undefined> {
  const { context, tools } = await step.toolbox();
  const { store } = step.services;
  const { tool } = tools.get(found.name) ?? {};
  const interrupted = callFailure(found.name, {
    name: "Interrupted",
    message: "interrupted by the user while it ran. It may have taken effect in part.",
  });
  if (!tool?.interrupt) return interrupted;
  const unstoppable = (cause: string): Outcome =>
    callFailure(found.name, {
      name: "OutcomeUnknown",
      message: `call ${found.id} could not be stopped (${cause}), so it may have taken effect, or may yet.`,
    });
  if (await missingFiles({ store, home: context.home, session: step.session }))
    return unstoppable("its files are with another worker");
  // With a claim of its own, so that an attempt on another worker cannot write over its note and go on.
  if (!(await store.calls.claim(found))) return undefined;
  const call = claimedContext(context, {
    services: step.services,
    session: step.session,
    entry: { ...found, attempts: found.attempts + 1 },
    recovering: true,
    signal: new AbortController().signal,
  });
  try {
    const done = await tool.interrupt(found.args as JsonObject, call);
    return done ? { ok: true, value: done.value } : interrupted;
  } catch (error) {
    if (error instanceof Superseded) return undefined;
    // The cancel is tried again until the disk takes the fence. Any other fault may never pass, and must not hold it up.
    if (error instanceof StoreError || isDiskFault(error)) throw error;
    return unstoppable(messageOf(error));
  }
}
