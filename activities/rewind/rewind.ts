// A rewind writes down what it will do, commits the conversation's step, and only then changes files. A retry that finds
// the step committed finishes the files from what was written, and an undo reads the same.
import { messageOf, UsageError } from "../../core/errors.ts";
import { refsOf, Repository } from "../../core/host/history/repository.ts";
import { rewindNotice, type RewindPlan, type RewindRequest } from "../../core/host/history/rewind-plan.ts";
import { homeOf, sessionFolder } from "../../core/host/paths.ts";
import { listProcesses } from "../../core/host/processes/index.ts";
import { isMidTurn } from "../../core/phases.ts";
import type { Session } from "../../core/session.ts";
import { keepRemoteCalls } from "../engine/ledger/rewound.ts";
import type { HostScope } from "../engine/step/host-command.ts";
import { Step } from "../engine/step/step.ts";
import { retain } from "./capture.ts";
import { type Course, goingBack, undoing } from "./course.ts";
import { type PastRewind, proofOf, readRewinds, writeRewind } from "./past-rewinds.ts";
import { planRestoration, restore } from "./restore.ts";
import { readable } from "./scan.ts";

const MAX_NAMED_PATHS = 30;

export async function rewind(request: RewindRequest, scope: HostScope): Promise<RewindPlan> {
  const { services, session, requestId, signal } = scope;
  const home = homeOf(services.env);
  const repository = new Repository(home, session.workspace, signal);
  const past = await readRewinds(home, session.id, services.store.records);

  let done = past.find((earlier) => earlier.requestId === requestId);
  if (!done) {
    requireIdle(session, request.step);
    const course = request.undo ? undoing(session, past, request.undo) : await goingBack(scope, repository, request);
    done = await planOf(course, session, repository, home, past.length + 1);
    // A plan that was made while the worker shut down may wrongly lack a snapshot.
    signal.throwIfAborted();
    if (request.dryRun) return done.plan;
    if (done.span) await retain(repository, refsOf(session.traceId), [done.span.before, done.span.after]);
    writeRewind(home, session.id, requestId, done);
    await commit(scope, course, done.plan);
  }
  const { span: interval, plan } = done;
  if (interval) {
    await restore(repository, interval).catch((error: unknown): never => {
      throw new Error(
        `The conversation was rewound, but not every file (${messageOf(error)}). Fix that, run "perdure rewind ${session.id} --undo ${plan.number}", and rewind again.`,
      );
    });
  }
  return { ...plan, applied: true };
}

async function commit(scope: HostScope, course: Course, plan: RewindPlan): Promise<void> {
  const { services, session, requestId, toolbox } = scope;
  const step = new Step(services, session);
  const { usage, inbox, cancelledAt } = session.checkpoint;
  const turn = { ...course.checkpoint.turn, afterEvent: session.lastEvent };
  step.changes.checkpoint = { ...course.checkpoint, usage, inbox, cancelledAt, turn, webhook: undefined };
  if (!course.undoes) await keepRemoteCalls(step, toolbox);
  step.put(proofOf(requestId));
  step.emit({ type: "notice", level: "info", text: rewindNotice(plan, Boolean(course.undoes)) });
  if (!(await step.commit())) throw movedOn(session);
}

function movedOn({ id }: Session): UsageError {
  return new UsageError(`The session ${id} has changed meanwhile, so nothing was rewound. Look again, and repeat.`);
}

function requireIdle(session: Session, expectedStep: number | undefined): void {
  const { id, step } = session;
  if (isMidTurn(session))
    throw new UsageError(`The session ${id} is in the middle of a turn. Let it end, or run "perdure cancel ${id}".`);
  if (step !== (expectedStep ?? step)) throw movedOn(session);
}

async function planOf(
  course: Course,
  session: Session,
  repository: Repository,
  home: string,
  number: number,
): Promise<PastRewind> {
  const { id: sessionId, step, checkpoint: previous } = session;
  const { intervals, force, checkpoint, undoes } = course;
  const restoration = intervals.length > 0 ? await planRestoration(repository, intervals, force) : undefined;
  const files = restoration?.files ?? [];
  const left = new Map([...course.left, ...(restoration?.left ?? [])]);
  const changing = new Set(files.map(({ path }) => path));
  // Ignored paths are the most, and the least surprising.
  const paths = [...left]
    .filter(([path]) => !course.left.has(path) || !changing.has(readable(path)))
    .sort(([, a], [, b]) => Number(a === "ignored") - Number(b === "ignored"));
  const processes = await listProcesses(sessionFolder(home, sessionId));
  const mayOverwriteCopy = restoration?.isLost && files.some(({ action }) => action === "restore");
  const kept = [
    ...course.kept,
    ...(mayOverwriteCopy
      ? ["changes to files that no snapshot holds (check that no file above has their only copy)"]
      : []),
    ...paths.slice(0, MAX_NAMED_PATHS).map(([path, reason]) => `${readable(path)} (${reason})`),
    ...(paths.length > MAX_NAMED_PATHS ? [`${paths.length - MAX_NAMED_PATHS} more paths`] : []),
    ...processes.filter(({ status }) => status === "running").map(({ command }) => `${command} (still running)`),
  ];
  const turns = { fromTurn: previous.turn.number, toTurn: checkpoint.turn.number };
  const plan = { sessionId, number, step, ...turns, files, kept, applied: false };
  return { plan, span: restoration?.interval, previous, landedOn: checkpoint.turn.runId, undoes };
}
