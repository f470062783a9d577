// Which calls may share an activity. This is only scheduling: a wrong guess costs time, and nothing else.
import type { ReleasedCall } from "../../../core/host/store/calls.ts";
import { isCarrier } from "../../../sandbox/cpython/protocol.ts";
import type { Services } from "../step/services.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";

/** So that an ordinary script shows every call in Temporal's Web UI. */
const CALLS_BEFORE_SHARING = 100;
export const SLOW_CALL_MS = 200;

/** The names of the tools whose latest call was slow, or had a key or a limit. */
const loners = new WeakMap<Toolbox, Set<string>>();

export function notePace(toolbox: Toolbox, name: string, couldShare: boolean): void {
  if (couldShare) loners.get(toolbox)?.delete(name);
  else loners.set(toolbox, (loners.get(toolbox) ?? new Set<string>()).add(name));
}

/** `number` counts the calls that its script has released, from 1. */
export function mayShare(services: Services, toolbox: Toolbox, call: ReleasedCall, number: number): boolean {
  if (number <= (services.callsBeforeSharing ?? CALLS_BEFORE_SHARING)) return false;
  if (toolbox.context.settings.inline?.length === 0 || loners.get(toolbox)?.has(call.name)) return false;
  return call.priorFaults === 0 && !call.madeBefore && !isCarrier(call);
}
