import { CancellationScope, defineSignal, patched, setHandler, uuid4, workflowInfo } from "@temporalio/workflow";
import type { SignalledEvent } from "../core/protocol.ts";
import { activities } from "./activities.ts";
import type { PendingSignals } from "./signals.ts";
import { tell } from "./subagents.ts";

const emitSignal = defineSignal<[unknown?]>("emit");

/** Keeps an activity's input well under Temporal's limit on a payload. */
const BATCH_CHARACTERS = 250_000;

/** Events that came as signals and are not in the store yet. Each workflow has its own copy of this module. */
const unstored: SignalledEvent[] = [];

/** Stores the events of the signal `emit`, in their order, whatever else the session is doing. */
export function listenForEvents(pending: PendingSignals): void {
  setHandler(emitSignal, (event = null): void => {
    if (patched("outside-events") && unstored.push({ id: uuid4(), event }) === 1)
      void CancellationScope.nonCancellable(() => storeAll(pending));
  });
}

async function storeAll(pending: PendingSignals): Promise<void> {
  while (unstored.length > 0) {
    let size = 0;
    const over = unstored.findIndex((each) => (size += JSON.stringify(each).length) > BATCH_CHARACTERS);
    const events = unstored.slice(0, over < 0 ? undefined : Math.max(1, over));
    const subagents = await activities("Store outside events").storeEvents({
      sessionId: workflowInfo().workflowId,
      events,
    });
    pending.woken = true;
    for (const id of subagents) await tell(id, "wake");
    unstored.splice(0, events.length);
  }
}

export function areEventsStored(): boolean {
  return unstored.length === 0;
}
