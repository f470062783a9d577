import { describeError } from "../../../core/errors.ts";
import { scriptOf } from "../../../core/phases.ts";
import type { Position, StepRef } from "../../../core/protocol.ts";
import { isActive, type ScriptRun } from "../../../core/session.ts";
import { SandboxDied } from "../../../sandbox/engine.ts";
import { Diverged } from "../../../sandbox/journal.ts";
import { memoryLimit } from "../../../sandbox/limits.ts";
import type { Services } from "../step/services.ts";
import { takeStep } from "../turn/advance.ts";
import { readInbox } from "../turn/inbox.ts";
import { stopTurn } from "../turn/lifecycle.ts";
import { deadlineOf, pauseOfRoot, rootOfSubagent, timeLimitReached } from "../turn/limits.ts";
import { stopIfLooping } from "../turn/round.ts";
import type { Neighbours, Step } from "../step/step.ts";
import { windDown } from "./finish.ts";
import { LiveScript } from "../live/live-script.ts";
import { keepIfWorthIt } from "./keep.ts";
import { beginLap } from "./laps.ts";
import { Slice } from "./slice.ts";
import { startNext } from "./start.ts";

export interface SliceRequest extends StepRef {
  /** Calls whose activities have ended. */
  finished: string[];
}

/** A script whose process keeps dying at one step fails, though the first death may have been a neighbour's doing. */
const MAX_DEATHS = 4;

/** Runs one slice of the session's script, starting the script first if need be. */
export async function runScript(
  services: Services,
  request: SliceRequest,
  signal: AbortSignal,
  neighbours?: Neighbours,
): Promise<Position> {
  const take = (work: (step: Step) => Promise<void>): Promise<Position> =>
    takeStep(services, request, signal, work, neighbours);
  for (let deaths = 0; ; deaths++) {
    try {
      return await take((step): Promise<void> => {
        step.runsAlone = deaths > 0;
        return goOn(step, request.finished, signal);
      });
    } catch (error) {
      const isFatal = error instanceof SandboxDied && ((error.outOfMemory && deaths > 0) || deaths + 1 >= MAX_DEATHS);
      if (isFatal || error instanceof Diverged) return take((step) => failFor(step, error));
      if (!(error instanceof SandboxDied)) throw error;
      services.log.warn(
        { sessionId: request.sessionId, err: error },
        "A sandbox process died; its script is replayed alone",
      );
    }
  }
}

async function goOn(step: Step, finished: string[], signal: AbortSignal): Promise<void> {
  if (step.checkpoint.state !== "running") return;
  if (step.session.lastInput > step.checkpoint.inbox) await readInbox(step);
  if (!scriptOf(step.turn)) await startNext(step);
  signal.throwIfAborted();
  const run = scriptOf(step.turn);
  if (run?.lap?.isNew) await beginLap(step, run, run.lap);
  if (run && !run.error) await runSlice(step, run, finished, signal);
  if (run?.error) await windDown(step, run, finished);
  const unfinished = scriptOf(step.turn);
  await (unfinished ? pauseIfHeld(step, unfinished) : stopIfLooping(step));
}

async function runSlice(step: Step, run: ScriptRun, finished: string[], signal: AbortSignal): Promise<void> {
  const { idleScripts } = step.services;
  const live = idleScripts.take(run.id, run.journal) ?? (await replay(step, run, signal));
  const dispose = (): void => live.dispose();
  signal.addEventListener("abort", dispose);
  try {
    await new Slice(step, await step.toolbox(), run, live, signal).run(finished);
  } catch (error) {
    dispose();
    signal.throwIfAborted();
    throw error;
  } finally {
    signal.removeEventListener("abort", dispose);
  }
  signal.throwIfAborted();
  if (scriptOf(step.turn) === run && !run.error) await keepIfWorthIt(step, run, live);
  else dispose();
}

async function replay(step: Step, run: ScriptRun, signal: AbortSignal): Promise<LiveScript> {
  const since = Date.now();
  const live = await LiveScript.replay(step.services.sandbox, step.readChain(run.journal), step.runsAlone, signal);
  const wasBusy = run.ready || run.open.length > 0;
  if (live.started && wasBusy)
    step.emit({ type: "replay", parent: run.id, calls: live.calls, durationMs: Date.now() - since });
  return live;
}

async function failFor(step: Step, cause: SandboxDied | Diverged): Promise<void> {
  if (!scriptOf(step.turn)) await startNext(step);
  const run = scriptOf(step.turn);
  if (run) {
    const { script_memory_mb: memoryMb } = await step.settings();
    if (cause instanceof Diverged) run.error = describeError(cause);
    else if (cause.outOfMemory) run.error = memoryLimit({ memoryMb });
    else
      run.error = {
        name: "SandboxDied",
        message: `The script's process kept dying at the same step: ${cause.message}`,
      };
    await windDown(step, run, []);
  }
  await stopIfLooping(step);
}

/** A turn that is out of time pauses in the middle of its script, and so does one whose subagent or root has paused. */
async function pauseIfHeld(step: Step, run: ScriptRun): Promise<void> {
  const { settings } = (await step.toolbox()).context;
  const deadline = step.session.parent ? undefined : deadlineOf(settings, step.turn);
  let pause = deadline === undefined ? undefined : timeLimitReached(settings, step.turn);
  if (deadline !== undefined) run.wakeAt = Math.min(run.wakeAt ?? Infinity, deadline);
  pause ??= pauseOfRoot(await rootOfSubagent(step));
  for (const id of run.subagents) {
    const subagent = await step.services.store.sessions.get(id);
    if (subagent?.checkpoint.state === "paused" && !isActive(subagent)) pause ??= subagent.checkpoint.turn.pause;
  }
  if (pause) await stopTurn(step, { state: "paused", pause });
}
