import { existsSync } from "node:fs";
import { messageOf, UsageError } from "../../core/errors.ts";
import { refsOf, Repository } from "../../core/host/history/repository.ts";
import type { RewindPlan, RewindRequest } from "../../core/host/history/rewind-plan.ts";
import { databaseFile } from "../../core/host/history/session-files.ts";
import { checkpointAfter, type PastTurn, turnsBack } from "../../core/host/history/turns.ts";
import { homeOf, sessionFolder } from "../../core/host/paths.ts";
import { listProcesses } from "../../core/host/processes/index.ts";
import { recordOf } from "../../core/host/store/records.ts";
import { upgradeCheckpoint } from "../../core/host/store/upgrade.ts";
import { type Checkpoint, isActive, type Session } from "../../core/session.ts";
import { plural } from "../../core/text.ts";
import type { HostScope } from "../engine/step/host-command.ts";
import { Step } from "../engine/step/step.ts";
import { captureWorkspace, retain } from "./capture.ts";
import { Notebook } from "./notebook.ts";
import { planRestoration, restore } from "./restore.ts";
import { readable } from "./scan.ts";
import type { Span } from "./targets.ts";

// A rewind writes down what it will do, commits the conversation's step, and only then changes files. A retry that finds
// the step committed finishes the files from the note, and an undo reads the same note.

const MAX_NAMED_PATHS = 30;

interface RewindNote {
  plan: RewindPlan;
  span: Span | undefined;
  previous: Checkpoint;
}

/** Where a session is to land, and what to take back on the way. */
interface Course {
  checkpoint: Checkpoint;
  spans: Span[];
  kept: string[];
}

export async function rewind(request: RewindRequest, scope: HostScope): Promise<RewindPlan> {
  const { services, session, requestId, signal } = scope;
  const home = homeOf(services.env);
  const repository = new Repository(home, session.workspace, signal);
  const notebook = new Notebook(home, session.id);
  const runId = requestId.slice(0, 16);
  const proof = { rewind: requestId };

  let note = notebook.read<RewindNote>(runId);
  if (!note || !(await services.store.records.find(recordOf(proof).hash))) {
    requireIdle(session, request.step);
    const course = request.undo ? undoing(session, notebook) : await goingBack(scope, repository, request.turns ?? 1);
    note = await planOf(course, session, repository, home);
    // A plan that was made while the worker shut down may wrongly lack a snapshot.
    signal.throwIfAborted();
    if (request.dryRun) return note.plan;
    if (note.span) await retain(repository, refsOf(session.traceId), [note.span.before, note.span.after]);
    notebook.write(runId, note);

    const step = new Step(services, session);
    const { usage, inbox, cancelledAt } = session.checkpoint;
    const turn = { ...course.checkpoint.turn, runId, afterEvent: session.lastEvent };
    step.changes.checkpoint = { ...course.checkpoint, usage, inbox, cancelledAt, turn };
    step.put(proof);
    const text = `${request.undo ? "Undid a rewind" : "Rewound"}: the conversation goes on from ${turn.number === 0 ? "its start" : `the end of turn ${turn.number}`}.`;
    step.emit({ type: "notice", level: "info", text });
    if (!(await step.commit())) throw movedOn(session);
  }
  if (note.span) {
    await restore(repository, note.span).catch((error: unknown): never => {
      throw new Error(
        `The conversation was rewound, but not every file (${messageOf(error)}). Fix that, run "perdure rewind ${session.id} --undo", and rewind again.`,
      );
    });
  }
  return { ...note.plan, applied: true };
}

function movedOn({ id }: Session): UsageError {
  return new UsageError(`The session ${id} has changed meanwhile, so nothing was rewound. Look again, and repeat.`);
}

function requireIdle(session: Session, expectedStep: number | undefined): void {
  const { id, checkpoint, step } = session;
  if (isActive(session) || checkpoint.state === "paused")
    throw new UsageError(`The session ${id} is in the middle of a turn. Let it end, or run "perdure cancel ${id}".`);
  if (step !== (expectedStep ?? step)) throw movedOn(session);
}

function undoing({ id, checkpoint: { turn } }: Session, notebook: Notebook): Course {
  const note = turn.runId ? notebook.read<RewindNote>(turn.runId) : undefined;
  if (!note) throw new UsageError(`The session ${id} has no rewind to undo. One can be undone until the next turn.`);
  return { checkpoint: upgradeCheckpoint(note.previous), spans: note.span ? [note.span] : [], kept: [] };
}

async function goingBack({ services, session }: HostScope, repository: Repository, count: number): Promise<Course> {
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
    taken.push(turn);
  }

  const spans: Span[] = [];
  const kept: string[] = [];
  for (const { number, snapshot, remoteCalls = [] } of taken.reverse()) {
    for (const call of remoteCalls) kept.push(`${call} (a remote call in turn ${number})`);
    if (!snapshot) continue;
    const span = "off" in snapshot ? snapshot.off : await spanOf(repository, home, snapshot).catch(messageOf);
    if (typeof span === "string") kept.push(`the file changes of turn ${number} (${span})`);
    else spans.push(span);
  }
  if (taken.some((turn) => turn.snapshot) && existsSync(databaseFile(home, id)))
    kept.push("changes to the session's SQL database");
  const settings = taken[0]?.conversation.settings ?? checkpoint.settings;
  return { checkpoint: checkpointAfter(landing, { ...checkpoint, settings }, 0), spans, kept: [...new Set(kept)] };
}

/** Without a snapshot of the turn's end, all that has changed since its start counts as its work. */
async function spanOf(
  repository: Repository,
  home: string,
  { tree, after }: { tree: string; after?: string },
): Promise<Span> {
  await repository.git(["cat-file", "-e", tree]).catch((): never => {
    throw new Error("its snapshot is not on this host");
  });
  return { before: tree, after: after ?? (await captureWorkspace(repository, home)) };
}

async function planOf(course: Course, session: Session, repository: Repository, home: string): Promise<RewindNote> {
  const { id: sessionId, step, checkpoint: previous } = session;
  const {
    span,
    files = [],
    left = [],
  } = course.spans.length > 0 ? await planRestoration(repository, course.spans) : {};
  // Ignored paths are the most, and the least surprising.
  const paths = [...left].sort(([, a], [, b]) => Number(a === "ignored") - Number(b === "ignored"));
  const processes = await listProcesses(sessionFolder(home, sessionId));
  const kept = [
    ...course.kept,
    ...paths.slice(0, MAX_NAMED_PATHS).map(([path, reason]) => `${readable(path)} (${reason})`),
    ...(paths.length > MAX_NAMED_PATHS ? [`${paths.length - MAX_NAMED_PATHS} more paths that no snapshot holds`] : []),
    ...processes.filter(({ status }) => status === "running").map(({ command }) => `${command} (still running)`),
  ];
  const turns = { fromTurn: previous.turn.number, toTurn: course.checkpoint.turn.number };
  return { plan: { sessionId, step, ...turns, files, kept, applied: false }, span, previous };
}
