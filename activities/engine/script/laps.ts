// `continue_with` ends a lap of a script and starts the next: the same program with a new input, journal and id.
import { randomBytes } from "node:crypto";
import { dropLaps, useInLap } from "../../../core/host/store/laps.ts";
import type { Hash, Json } from "../../../core/json.ts";
import { enterPhase, roundOf } from "../../../core/phases.ts";
import type { LapMark, LapState, ScriptRun } from "../../../core/session.ts";
import { formatCount } from "../../../core/text.ts";
import { callEvent, resultEvent } from "../calls/describe.ts";
import { harmsTwice } from "../conduct.ts";
import { closeScript } from "../ledger/close-script.ts";
import { hasActed } from "../ledger/ledger.ts";
import { readScript } from "../ledger/recorded.ts";
import type { Step } from "../step/step.ts";
import { storedValues } from "../step/stored-values.ts";
import { closeJournal } from "./finish.ts";
import { dropRemains } from "./lap-remains.ts";
import { peekOf, programOfRun } from "./scopes.ts";
import { newRun } from "./start.ts";

const MAX_NOTES = 20;

export async function endLap(step: Step, run: ScriptRun, input: Json): Promise<void> {
  const { turn } = step;
  const toolbox = await step.toolbox();
  const end = { ok: true, value: null, next: { input } } as const;
  const journal = await closeJournal(step, run, end);
  // Only a run's first lap can close what an earlier script left open. A page for each of the others would have no end.
  if (!run.lap?.floor) {
    const peek = peekOf({ step, toolbox, signal: new AbortController().signal });
    await closeScript(step, toolbox, run, { journal, completed: true, continued: true }, peek);
  }
  const lap = await lapAfter(step, run, journal);
  step.emit({ ...resultEvent(run, end, run.startedAt), preview: `Goes on with lap ${lap.number}.`, journal });

  const { clock: _, ...program } = (await programOfRun({ step, run }))!;
  const start = { program: { ...program, input, seed: randomBytes(16).toString("hex") } };
  const next: ScriptRun = {
    ...newRun(step, start, `${run.summary.replace(/ \(lap \d+\)$/, "")} (lap ${lap.number})`, run.answers),
    // A lap can end in the step that it began in, and so have that step's id.
    id: `${step.id}-${lap.number}`,
    name: run.name,
    // The word that let the first lap past the ledger holds for the others.
    directive: run.directive && "repeat",
    lap,
    logs: run.logs,
    refusals: run.refusals,
    attachments: run.attachments,
    notes: [...new Set(run.notes)].slice(-MAX_NOTES),
  };
  enterPhase(turn, { kind: "script", run: next, round: roundOf(turn) });
}

async function lapAfter(step: Step, run: ScriptRun, journal: Hash): Promise<LapState> {
  const lap = { ...run.lap, number: (run.lap?.number ?? 1) + 1, isNew: true };
  if (lap.firstActed || !(run.hasActed || run.reused)) return lap;
  const ended = { script: run.id, journal };
  const calls = await readScript(step, await step.toolbox(), ended);
  // The ledger may need this lap, so the floor is laid anew, above it.
  const didHarm = calls.some((call) => hasActed(call) && harmsTwice(call.conduct));
  return didHarm ? { ...lap, firstActed: ended, floor: undefined } : lap;
}

/** For the start of a step, when all that the earlier laps wrote has been committed and so has a known place. */
export async function beginLap(step: Step, run: ScriptRun, lap: LapState): Promise<void> {
  const { session } = step;
  const { language, source, input } = (await programOfRun({ step, run }))!;
  const here: LapMark = {
    lap: lap.number,
    step: session.step,
    event: session.lastEvent,
    at: Date.now(),
    logged: run.logs.total ?? 0,
  };
  const kept = (await step.toolbox()).context.settings.script_laps_kept;
  if (!lap.floor) lap.floor = lap.mark = here;
  else if (lap.mark && kept > 0 && lap.number - lap.mark.lap >= kept) {
    if (lap.mark.lap > lap.floor.lap) await dropBetween(step, run, lap.floor, lap.mark);
    lap.mark = here;
  }
  lap.isNew = undefined;
  run.startedAt = Date.now();
  step.emit({ ...callEvent(run, input === null ? {} : { input }), script: { language, source }, lap: lap.number });
}

async function dropBetween(step: Step, { logs }: ScriptRun, floor: LapMark, mark: LapMark): Promise<void> {
  const { session, checkpoint, changes } = step;
  // What is still stored stays, however long ago a lap wrote it.
  const inUse = [...(await storedValues(step)).values()].map(({ hash }) => hash).concat(checkpoint.values ?? []);
  changes.first.push(
    ...inUse.map((hash) => useInLap(session.id, hash, step.number)),
    ...dropLaps(session.id, floor, mark),
  );
  await dropRemains(step, { from: floor.at, to: mark.at });
  if (logs.after !== undefined && logs.after < mark.event) [logs.after, logs.dropped] = [mark.event, mark.logged];
  const text = `Laps ${formatCount(floor.lap)} to ${formatCount(mark.lap - 1)} are no longer kept. The setting script_laps_kept says how many are.`;
  step.emit({ type: "notice", level: "info", text });
}
