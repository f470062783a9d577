import { timed } from "../../core/events.ts";
import { rootOf, type Session, type Snapshot, type TurnState } from "../../core/session.ts";
import type { Effect } from "../../core/tools.ts";
import { Notebook } from "./notebook.ts";
import { takeSnapshot } from "./take.ts";
import type { StepDraft } from "../engine/step/draft.ts";
import type { StepHooks } from "../engine/step/hooks.ts";
import { loadSession } from "../engine/step/step.ts";

// A subagent cannot change its root's checkpoint, yet its effects are part of the root's turn. So whichever of them acts
// first leaves the snapshot in the root's notebook, and the root takes it from there.

const MAX_REMOTE_CALLS = 20;

/** A turn's number comes again after a rewind. Its place in the log does not. */
const snapshotNote = (turn: TurnState): string => `${turn.afterEvent}.before${turn.earlierSpans ?? ""}`;
const remoteNote = (turn: TurnState): string => `${turn.afterEvent}.remote`;
const withCalls = (calls: string[] = [], more: string[] = []): string[] =>
  [...new Set([...calls, ...more])].slice(0, MAX_REMOTE_CALLS);

export function rewindHooks(home: string): StepHooks {
  return {
    beforeCall: (step, { summary, effects }) => prepareForEffects(home, step, summary, effects),
    turnEnded: (step) => concludeEffects(home, step),
    // What people changed since the turn ended is not its work, so it needs a new snapshot.
    async turnReopened({ turn }) {
      turn.snapshot = undefined;
      turn.earlierSpans = (turn.earlierSpans ?? 0) + 1;
    },
  };
}

function notebookOf(home: string, { session }: StepDraft): Notebook {
  return new Notebook(home, rootOf(session));
}

async function rootSession(step: StepDraft): Promise<Session> {
  const { session, checkpoint } = step;
  return session.parent ? loadSession(step, rootOf(session)) : { ...session, checkpoint };
}

/** Notes, before a call is released, what a rewind of this turn will need. */
async function prepareForEffects(home: string, step: StepDraft, summary: string, effects: Effect[]): Promise<void> {
  const { turn, session } = step;
  if (!effects.includes("write") && !effects.includes("execute")) return;
  // Also for a remote call: a server on this machine may well write to the workspace.
  turn.snapshot ??= await snapshotOfTurn(home, step);
  const before = turn.remoteCalls;
  if (!effects.includes("network") || before?.length === MAX_REMOTE_CALLS) return;
  turn.remoteCalls = withCalls(before, [summary]);
  if (!session.parent) return;
  const note = remoteNote((await rootSession(step)).checkpoint.turn);
  notebookOf(home, step).write(note, withCalls(notebookOf(home, step).read(note), [summary]));
}

async function snapshotOfTurn(home: string, step: StepDraft): Promise<Snapshot> {
  const root = await rootSession(step);
  const notebook = notebookOf(home, step);
  const note = snapshotNote(root.checkpoint.turn);
  const known = notebook.read<Snapshot>(note);
  if (known) return known;
  if (!(await step.settings()).snapshots) return notebook.writeOnce(note, { off: "the setting `snapshots` was off" });
  const snapshot = notebook.writeOnce(note, await takeSnapshot(home, root));
  if ("off" in snapshot) {
    const text = `Rewind is off for this turn's file changes: ${snapshot.off}.`;
    await step.store.events.append(root.id, [timed({ type: "notice", level: "warning", text })]);
  }
  return snapshot;
}

/** Ends a turn that had effects with a second snapshot, so that a rewind leaves alone what people change afterwards. */
async function concludeEffects(home: string, step: StepDraft): Promise<void> {
  const { turn, session } = step;
  if (session.parent) return;
  const notebook = notebookOf(home, step);
  const subagentCalls = notebook.read<string[]>(remoteNote(turn));
  if (subagentCalls) turn.remoteCalls = withCalls(turn.remoteCalls, subagentCalls);
  turn.snapshot ??= notebook.read<Snapshot>(snapshotNote(turn));
  if (!turn.snapshot || "off" in turn.snapshot) return;
  const after = await takeSnapshot(home, session);
  turn.snapshot = { tree: turn.snapshot.tree, after: "tree" in after ? after.tree : undefined };
}
