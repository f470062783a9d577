// What the engine does for a script that is a process. See sandbox/cpython/relay.ts.
import type { ErrorInfo } from "../../../core/errors.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { ScriptRun } from "../../../core/session.ts";
import { REST, START, startOf } from "../../../sandbox/cpython/protocol.ts";
import { idForTool } from "../calls/call-id.ts";
import { unclaimedContext } from "../calls/read-now.ts";
import { programOf } from "../ledger/amended-job.ts";
import { type Call, keyOf } from "../live/identity.ts";
import type { Step } from "../step/step.ts";
import { callIdOf, type SliceDraft } from "./draft.ts";

export const NO_CPYTHON: ErrorInfo = {
  name: "Denied",
  message: `CPython reaches the host, and is off in this session. To have it, name "${START}" in the setting \`tools\`, and not in \`disabled_tools\`.`,
};

/** The start of the process was judged, and each of its calls is. So a call that only carries those is not. */
export function parkCarrier(draft: SliceDraft, call: Call): void {
  const since = Date.now();
  if (call.name === REST) draft.park(call, { kind: "timer", since, until: since + (call.args as { ms: number }).ms });
  else draft.park(call, { kind: "activity", recovery: "repeat", effects: ["execute"], priorFaults: 0 });
}

/** However its script ends, the process is stopped and its channel is closed. It is safe to repeat. */
export async function endProcessOf(step: Step, run: ScriptRun): Promise<void> {
  // Without an effect, it was never started.
  if (!run.isProcess || !run.hasActed) return;
  const { tools, context } = await step.toolbox();
  const start = startOf((await programOf(step, run))!);
  const callId = idForTool(callIdOf(run, start.id), { key: keyOf(start) });
  const call = unclaimedContext({ store: step.store, context, signal: new AbortController().signal }, callId);
  // A sandbox that is gone, or out of reach, must not keep the script from ending.
  await tools
    .get(START)
    ?.tool.interrupt?.(start.args as JsonObject, call)
    .catch((error: unknown) => context.log.warn({ err: error }, "A script's process could not be ended"));
}
