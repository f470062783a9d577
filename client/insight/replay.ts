import { describeError, UsageError } from "../../core/errors.ts";
import { plural } from "../../core/text.ts";
import { type Edit, prepareEdit } from "../../sandbox/edit.ts";
import { type AskedCall, type Program, type Sandbox, SandboxDied, type ScriptEnd } from "../../sandbox/engine.ts";
import { createSandbox } from "../../sandbox/index.ts";
import type { JournalSlice, JournalStart, Settled } from "../../sandbox/journal.ts";
import { NOT_JOURNALED } from "../../sandbox/cpython/protocol.ts";
import { type Difference, isSameJson, Playback, type Progress } from "./playback.ts";
import { importsOf, type RecordedScript, type Recording } from "./recording.ts";

export interface ReplayOptions {
  /** Only the script with this number. */
  number?: number;
  /** Runs in place of that script, or of the session's last one that ran. */
  edit?: Edit;
}

interface Conclusion {
  /**
   * - `same`: the same calls and the same end.
   * - `changed`: the same calls and another end.
   * - `diverged`: a call differs.
   * - `unfinished`: the same calls as far as the journal goes, for a script that waits, was cancelled or crashed.
   * - `refused`: it failed its check, so nothing ran.
   * - `skipped`: it ran in CPython, and cannot be replayed.
   */
  verdict: "same" | "changed" | "diverged" | "unfinished" | "refused" | "skipped";
  /** False if the recorded script did not repeat itself, or an edit was refused, diverged or failed in a new way. */
  ok: boolean;
  end: ScriptEnd | null;
  recordedEnd: ScriptEnd | null;
  difference: Difference | null;
}

export type ReplayEntry =
  ({ type: "script"; edited: boolean } & RecordedScript) | Progress | ({ type: "end" } & Conclusion);

export interface Replay {
  sessionId: string;
  /** Each script, then its calls and logs, then its end. The scripts run while this is read. */
  entries: AsyncGenerator<ReplayEntry, void>;
}

/** A journal without its results, which may be large and are read as they are needed. */
interface Outline {
  program: Program | undefined;
  calls: AskedCall[];
  end: ScriptEnd | null;
}

/** Runs scripts again from their journals, with no model, tool or server. */
export async function* replay(recording: Recording, options: ReplayOptions = {}): AsyncGenerator<ReplayEntry, void> {
  const scripts = await choose(recording, options);
  const sandbox = createSandbox();
  try {
    for (const script of scripts) {
      yield { type: "script", ...script, edited: options.edit !== undefined };
      yield { type: "end", ...(yield* replayScript(sandbox, recording, script, options.edit)) };
    }
  } finally {
    await sandbox.close();
  }
}

async function choose(recording: Recording, { number, edit }: ReplayOptions): Promise<RecordedScript[]> {
  const { scripts, sessionId } = recording;
  const chosen = scripts.filter((script) => number === undefined || script.number === number);
  if (number !== undefined && chosen.length === 0)
    throw new UsageError(`There is no script ${number}: session ${sessionId} has ${plural(scripts.length, "script")}.`);
  if (!edit) return chosen;
  for (const script of chosen.filter((own) => number !== undefined || own.sessionId === sessionId).reverse()) {
    if ((await outlineOf(recording, script)).program) return [script];
  }
  const problem = number === undefined ? `No script of session ${sessionId} ran` : `Script ${number} failed its check`;
  throw new UsageError(`${problem}, so there are no results to run an edit against. Use "perdure run-script" instead.`);
}

async function outlineOf({ readChain }: Recording, { journal, number }: RecordedScript): Promise<Outline> {
  let outline: Outline | undefined;
  for await (const record of readChain<JournalStart | JournalSlice>(journal)) {
    outline ??= { program: "program" in record ? record.program : undefined, calls: [], end: null };
    if (!("turns" in record)) continue;
    for (const { asked } of record.turns) for (const call of asked) outline.calls.push(call);
    outline.end = record.end ?? outline.end;
  }
  if (outline) return outline;
  throw new UsageError(`The journal of script ${number} is no longer in the store. Choose another with --number.`);
}

async function* replayScript(
  sandbox: Sandbox,
  recording: Recording,
  script: RecordedScript,
  edit: Edit | undefined,
): AsyncGenerator<Progress, Conclusion> {
  const { program, calls, end: recordedEnd } = await outlineOf(recording, script);
  const refused = { verdict: "refused", recordedEnd, difference: null } as const;
  if (!program) return { ...refused, ok: true, end: recordedEnd };
  if (edit && [edit.language, program.language].includes("cpython"))
    throw new UsageError(`${NOT_JOURNALED}, so an edit cannot be replayed. Use "perdure run-script" instead.`);
  if (program.language === "cpython") return { ...refused, verdict: "skipped", ok: true, end: recordedEnd };
  const prepared = edit
    ? await prepareEdit(
        sandbox,
        { program, calls, workspace: recording.workspace, imports: await importsOf(recording) },
        edit,
      )
    : { ok: true as const, program };
  if (!prepared.ok) return { ...refused, ok: false, end: prepared };

  const machine = sandbox.start(prepared.program);
  const playback = new Playback(machine, calls, script.startedAt);
  let ran = edit !== undefined;
  try {
    // An edit that no longer fails needs the results that came after the failure. After a cancel there are none.
    const takesLate = edit && !(recordedEnd?.ok === false && recordedEnd.error.name === "Cancelled");
    const late: Settled[] = [];
    for await (const record of recording.readChain<JournalStart | JournalSlice>(script.journal)) {
      if (playback.isOver) break;
      if (!("turns" in record)) continue;
      for (const { settled, clock } of record.turns) yield* playback.deliver(settled, clock);
      ran ||= record.turns.length > 0;
      if (takesLate) for (const settled of record.late ?? []) late.push(settled);
    }
    if (edit) yield* playback.deliver(late, []);
  } catch (error) {
    if (!(error instanceof SandboxDied)) throw error;
    playback.end = { ok: false, error: describeError(error) };
  } finally {
    machine.dispose();
  }
  playback.finish();
  for (const call of playback.waiting.values()) yield { type: "call", ...call };
  const isStuck = ran && playback.waiting.size === 0 && !playback.difference;
  return conclude(playback.end ?? (isStuck ? deadlock(recordedEnd) : null), playback.difference, recordedEnd, !!edit);
}

/** In a live run the worker detects a deadlock, and not the sandbox, so a replay has to detect it too. */
function deadlock(recorded: ScriptEnd | null): ScriptEnd {
  if (recorded?.ok === false && recorded.error.name === "Deadlock") return recorded;
  return { ok: false, error: { name: "Deadlock", message: "The script waits, but for no call or timer." } };
}

function conclude(
  end: ScriptEnd | null,
  difference: Difference | undefined,
  recordedEnd: ScriptEnd | null,
  edited: boolean,
): Conclusion {
  const ends = { end, recordedEnd, difference: difference ?? null };
  if (difference) return { verdict: "diverged", ok: false, ...ends };
  if (!end || !recordedEnd) return { verdict: "unfinished", ok: !edited || end?.ok !== false, ...ends };
  // An error's line number is left out, since an edit moves lines.
  const gist = (of: ScriptEnd): unknown => (of.ok ? { value: of.value } : [of.error.name, of.error.message]);
  if (isSameJson(gist(end), gist(recordedEnd))) return { verdict: "same", ok: true, ...ends };
  // A script that has returned still waits for the calls that it left running, and can be cancelled there.
  if (!edited && !recordedEnd.ok && recordedEnd.error.name === "Cancelled")
    return { verdict: "unfinished", ok: true, ...ends };
  return { verdict: "changed", ok: edited && end.ok, ...ends };
}
