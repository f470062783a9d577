// Decides whether a script keeps its isolate until its next slice, or is replayed then.
import type { ScriptRun } from "../../../core/session.ts";
import type { LiveScript } from "../live/live-script.ts";
import type { Step } from "../step/step.ts";

const MINUTE_MS = 60_000;
const BUSY_MS = 30 * MINUTE_MS;
/** Its session may have been deleted or have moved, of which this worker is not told. */
const LONGEST_MS = 8 * 24 * 60 * MINUTE_MS;
const DEAR_REPLAY = { calls: 500, bytes: 4 * 1024 * 1024, ms: 5000 };
/** From this many waits on, a script is most likely one that has no end. */
const MANY_WAITS = 500;

const LAPS_ADVICE: string =
  "This script's record grows with each wait, and a restart replays all of it. Write a loop that has no end as one " +
  "pass that ends with `await continue_with(state)`: the script then starts afresh, with that JSON in the global `input`.";

export async function keepIfWorthIt(step: Step, run: ScriptRun, live: LiveScript): Promise<void> {
  const { idleScripts } = step.services;
  const waitMs = (run.wakeAt ?? Infinity) - Date.now();
  if (live.waits >= MANY_WAITS && !run.notes.includes(LAPS_ADVICE)) {
    run.notes.push(LAPS_ADVICE);
    step.emit({ type: "notice", level: "info", text: LAPS_ADVICE });
  }
  if (run.ready || run.open.length > 0) return idleScripts.keep(run.id, run.journal, live, BUSY_MS);
  if (waitMs < MINUTE_MS / 2) return idleScripts.keep(run.id, run.journal, live, MINUTE_MS);
  const isDear = live.calls >= DEAR_REPLAY.calls || run.bytes >= DEAR_REPLAY.bytes || live.computedMs >= DEAR_REPLAY.ms;
  // A machine that cannot be measured has died, and the slice that it finished is none the worse for that.
  const megabytes = isDear ? await live.measureMb().catch(() => undefined) : undefined;
  if (megabytes === undefined) return live.dispose();
  idleScripts.keep(run.id, run.journal, live, Math.min(waitMs + BUSY_MS, LONGEST_MS), megabytes);
}
