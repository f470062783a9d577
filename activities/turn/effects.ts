import type { Effect } from "../../core/tools.ts";
import type { Toolbox } from "../toolbox/toolbox.ts";
import type { Step } from "./step.ts";

const MAX_REMOTE_CALLS = 20;

export interface PlannedCall {
  name: string;
  summary: string;
  effects: Effect[];
}

/** Notes, before a call is released, what a rewind of this turn will need. */
export async function prepareForEffects(
  { turn }: Step,
  _toolbox: Toolbox,
  { summary, effects }: PlannedCall,
): Promise<void> {
  const isRemoteWrite = effects.includes("network") && effects.includes("write");
  if (isRemoteWrite) turn.remoteCalls = [...(turn.remoteCalls ?? []), summary].slice(0, MAX_REMOTE_CALLS);
}
