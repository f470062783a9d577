import type { Store } from "../../../core/host/store/index.ts";
import type { JsonObject } from "../../../core/json.ts";
import type { Outcome } from "../../../core/tools.ts";
import { type CallContext, type SessionContext, type Tool, TransientError } from "../tool.ts";
import type { AskedCall } from "../../../sandbox/engine.ts";
import { NeedsAnotherWorker } from "../needs-another-worker.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import { attemptCall } from "./attempt.ts";
import { admit } from "./gate.ts";
import { saveMedia } from "./media.ts";

interface ReadScope {
  store: Store;
  context: SessionContext;
  signal: AbortSignal;
}

/** For a call that runs with no claim, and so may neither keep a note nor ask a question. */
export function unclaimedContext({ store, context, signal }: ReadScope, callId: string): CallContext {
  const needsActivity = (): Promise<never> =>
    Promise.reject(new TransientError("The call needs an activity of its own", { beforeEffect: true }));
  // Adding fields to a spread copy is many times slower, and this runs for every read.
  return Object.assign({}, context, {
    callId,
    recovering: false,
    signal,
    claim: { note: undefined, update: needsActivity },
    saveMedia: (bytes: Uint8Array, mediaType: string) => saveMedia(store, context.sessionId, bytes, mediaType),
    ask: needsActivity,
  });
}

/** Makes a read that is no call of the script's: once, and with no fault injected. Undefined after a passing fault. */
export async function readNow(
  scope: ReadScope,
  callId: string,
  tool: Tool,
  args: JsonObject,
): Promise<Outcome | undefined> {
  const context = unclaimedContext(scope, callId);
  const attempted = await attemptCall({ tool, args, ordinal: 0, faults: Infinity, context });
  return "outcome" in attempted ? attempted.outcome : undefined;
}

/** Makes a local read just to see what it gives. Undefined if it is refused. */
export async function peek(
  toolbox: Toolbox,
  scope: ReadScope,
  call: Pick<AskedCall, "name" | "args">,
  readFunction: (call: Pick<AskedCall, "name" | "args">) => Promise<Outcome>,
): Promise<Outcome | undefined> {
  // A cancel looks too, and must get by on any worker.
  const admitted = await admit(toolbox, call.name, call.args).catch((error: unknown) =>
    error instanceof NeedsAnotherWorker ? undefined : Promise.reject(error),
  );
  if (!admitted || "refusal" in admitted) return undefined;
  const { tool, args } = admitted;
  return "run" in tool ? readNow(scope, `${scope.context.sessionId}.peek`, tool, args) : readFunction(call);
}
