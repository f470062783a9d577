import { existsSync } from "node:fs";
import { messageOf, UsageError } from "../../core/errors.ts";
import type { Repository } from "../../core/host/history/repository.ts";
import type { RewindRequest } from "../../core/host/history/rewind-plan.ts";
import { databaseFile } from "../../core/host/history/session-files.ts";
import { checkpointAfter, type PastTurn, turnsBack } from "../../core/host/history/turns.ts";
import { homeOf } from "../../core/host/paths.ts";
import { upgradeCheckpoint } from "../../core/host/store/upgrade.ts";
import { type Checkpoint, intervalsOf, type Session, type Snapshot } from "../../core/session.ts";
import { plural } from "../../core/text.ts";
import type { HostScope } from "../engine/step/host-command.ts";
import { captureWorkspace, notesOf } from "./capture.ts";
import { compare, type Interval, joinIntervals } from "./compare.ts";
import { type PastRewind, rewindToUndo, runIdOf } from "./past-rewinds.ts";
import { type Left, NOT_THE_SESSIONS } from "./targets.ts";

/** Where a session is to land, what to take back on the way, and what is known to stay. */
export interface Course {
  checkpoint: Checkpoint;
  intervals: Interval[];
  force: boolean;
  kept: string[];
  left: Left;
  undoes?: number;
}

/** The files come back at any time, and the conversation too while that would drop no later turn. */
export function undoing({ id, checkpoint }: Session, past: PastRewind[], which: true | number): Course {
  const { number, rewind } = rewindToUndo(past, id, which);
  const hasMovedOn = checkpoint.turn.runId !== rewind.landedOn;
  return {
    checkpoint: hasMovedOn ? checkpoint : upgradeCheckpoint(rewind.previous),
    intervals: rewind.span ? [rewind.span] : [],
    force: true,
    kept: hasMovedOn ? [`what rewind ${number} did to the conversation (it has gone on since)`] : [],
    left: new Map(),
    undoes: number,
  };
}

export async function goingBack(
  { services, session, requestId }: HostScope,
  repository: Repository,
  { turns: count = 1, force = false }: RewindRequest,
): Promise<Course> {
  const { id, checkpoint } = session;
  const home = homeOf(services.env);
  const last = checkpoint.turn.number;
  if (!Number.isInteger(count) || count < 1 || count > last) {
    const advice = last === 0 ? "There is nothing to take back" : `Take back from 1 to ${last}`;
    throw new UsageError(`The session ${id} has ${plural(last, "turn")}. ${advice}.`);
  }
  const taken: PastTurn[] = [];
  let landing: PastTurn | undefined;
  for await (const turn of turnsBack(services.store.records, checkpoint.pastTurns)) {
    if (turn.number <= last - count) {
      landing = turn;
      break;
    }
    taken.unshift(turn);
  }

  const settings = taken[0]?.conversation.settings ?? checkpoint.settings;
  const landed = checkpointAfter(landing, { ...checkpoint, settings }, 0);
  landed.turn.runId = runIdOf(requestId);
  const course: Course = { checkpoint: landed, intervals: [], force, kept: [], left: new Map() };
  for (const { number, snapshot, remoteCalls = [] } of taken) {
    for (const call of remoteCalls) course.kept.push(`${call} (a remote call in turn ${number})`);
    const intervals = snapshot ? await intervalsOnHost(repository, home, snapshot).catch(messageOf) : [];
    if (typeof intervals === "string") course.kept.push(`the file changes of turn ${number} (${intervals})`);
    else await addTurn(course, repository, number, intervals);
  }
  if (taken.some((turn) => turn.snapshot) && existsSync(databaseFile(home, id)))
    course.kept.push("changes to the session's SQL database");
  // A turn that was resumed after its end names its subagents' intervals in each of its records.
  return { ...course, intervals: await joinIntervals(repository, course.intervals), kept: [...new Set(course.kept)] };
}

/** Where the closing snapshot failed, all that has changed since the opening one counts. */
export async function intervalsOnHost(repository: Repository, home: string, snapshot: Snapshot): Promise<Interval[]> {
  if ("off" in snapshot) throw new Error(snapshot.off);
  await repository.git(["cat-file", "-e", snapshot.tree]).catch((): never => {
    throw new Error("its snapshot is not on this host");
  });
  const intervals: Interval[] = [];
  for (const { tree, after } of intervalsOf(snapshot))
    intervals.push({ before: tree, after: after ?? (await captureWorkspace(repository, home)) });
  return joinIntervals(repository, intervals);
}

async function addTurn(course: Course, repository: Repository, number: number, intervals: Interval[]): Promise<void> {
  for (const [index, { before, after }] of intervals.entries()) {
    course.intervals.push({ before, after });
    const [{ head: was }, { head }] = [await notesOf(repository, before), await notesOf(repository, after)];
    if (head && was !== undefined && head !== was)
      course.kept.push(`the git commit ${head.slice(0, 12)} (made or checked out in turn ${number})`);
    const next = intervals[index + 1];
    const gap = next && (await compare(repository, { before: after, after: next.before }));
    for (const { path } of gap?.changed ?? []) course.left.set(path, NOT_THE_SESSIONS);
  }
}
