// Only what changes while a session's calls run is its work. So a snapshot is taken before a call that may write, and
// another once no call runs. What changes while the session waits, for a person or for the model, is someone else's.
import { messageOf } from "../../core/errors.ts";
import { releaseSnapshotsBetween } from "../../core/host/history/reclaim.ts";
import { sessionFolder } from "../../core/host/paths.ts";
import { indexed } from "../../core/host/processes/records.ts";
import { missingFiles } from "../../core/host/takeover/local-files.ts";
import { intervalsOf, rootOf, type Session, type Snapshot, type TurnState } from "../../core/session.ts";
import { isHosted } from "../../core/settings/processes.ts";
import { formatCount } from "../../core/text.ts";
import type { Effect } from "../../core/tools.ts";
import type { StepDraft } from "../engine/step/draft.ts";
import type { StepHooks } from "../engine/step/hooks.ts";
import { loadSession } from "../engine/step/step.ts";
import { isUnchanged, takeSnapshot } from "./take.ts";

const MAX_REMOTE_CALLS = 20;
/** The checkpoint lists them, and a script that never ends must not make it grow for ever. */
const MAX_INTERVALS = 1000;
const TOO_MANY = `others changed the workspace between its calls more than ${formatCount(MAX_INTERVALS)} times`;

export function rewindHooks(home: string): StepHooks {
  return {
    beforeCall: (step, { summary, effects }) => prepareForCall(home, step, summary, effects),
    afterCalls: (step) => endIntervals(home, step),
    async turnEnded(step) {
      if (!step.session.parent) for (const subagent of await subagentsOfTurn(step)) adopt(step.turn, subagent);
      await endIntervals(home, step);
    },
    lapsDropped: (step, time, subagents) => dropSnapshots(home, step, time, subagents),
    // The turn's earlier record has the snapshots so far.
    turnReopened: async ({ turn }) => void (turn.snapshot = undefined),
  };
}

async function prepareForCall(home: string, step: StepDraft, summary: string, effects: Effect[]): Promise<void> {
  const { turn, session } = step;
  // A remote call counts too: a server on this machine may well write to the workspace.
  const mayWrite = effects.includes("write") || effects.includes("execute");
  if (mayWrite && effects.includes("network")) noteRemoteCalls(turn, [summary]);
  const { snapshot } = turn;
  if (snapshot && ("off" in snapshot || !snapshot.after)) return;
  // A call that only reads may be waiting for a command that writes.
  if (mayWrite || (snapshot && indexed(sessionFolder(home, session.id), "live").length > 0))
    turn.snapshot = snapshot ? await nextInterval(home, step, snapshot) : await firstInterval(home, step);
}

function noteRemoteCalls(turn: TurnState, calls: string[]): void {
  turn.remoteCalls = [...new Set([...(turn.remoteCalls ?? []), ...calls])].slice(0, MAX_REMOTE_CALLS);
}

async function firstInterval(home: string, step: StepDraft): Promise<Snapshot> {
  const { snapshots, tools, manifests, sandbox } = await step.settings();
  if (isHosted(sandbox)) return { off: "the workspace is in a hosted sandbox, of which no snapshots are taken" };
  if (!snapshots) return { off: "the setting `snapshots` was off" };
  // Whatever changes in the workspace meanwhile is the server's own doing, which no user may see or take back.
  if (step.session.user !== undefined && !tools && manifests.length === 0)
    return { off: "the session has a user, and was given no tool for files" };
  const snapshot = await takeSnapshot(home, await rootSession(step));
  if ("off" in snapshot) {
    const text = `Rewind is off for this turn's file changes: ${snapshot.off}.`;
    await step.store.events.warn(rootOf(step.session), text);
  }
  return snapshot;
}

/** Usually nothing has changed since the last interval, which then simply goes on. */
async function nextInterval(
  home: string,
  step: StepDraft,
  last: Exclude<Snapshot, { off: string }>,
): Promise<Snapshot> {
  const root = await rootSession(step);
  const now = await takeSnapshot(home, root);
  if ("off" in now || (await isUnchanged(home, root, { before: last.after ?? last.tree, after: now.tree })))
    return { ...last, after: undefined };
  const others = intervalsOf(last);
  return others.length < MAX_INTERVALS ? { tree: now.tree, others } : { off: TOO_MANY };
}

/** Each pause between calls takes snapshots, and a rewind needs only those at the ends of the turn's intervals. */
async function dropSnapshots(
  home: string,
  step: StepDraft,
  time: { from: number; to: number },
  subagents: Session[],
): Promise<void> {
  const { store, turn } = step;
  for (const subagent of subagents) adopt(turn, subagent);
  if (intervalsOf(turn.snapshot).length > MAX_INTERVALS) turn.snapshot = { off: TOO_MANY };
  const root = await rootSession(step);
  const turns = [root, ...(await store.sessions.subagentsOf(root.id))].map(({ checkpoint }) => checkpoint.turn);
  const needed = [turn, ...turns].flatMap(({ snapshot }) => intervalsOf(snapshot));
  const kept = new Set(needed.flatMap(({ tree, after = tree }) => [tree, after]));
  // The next drop tries again.
  await releaseSnapshotsBetween(home, root, time, kept).catch((error: unknown) => {
    const text = `The snapshots of old laps were not removed: ${messageOf(error)}`;
    step.warn(text);
  });
}

async function endIntervals(home: string, step: StepDraft): Promise<void> {
  const open = intervalsOf(step.turn.snapshot).some(({ after }) => !after);
  // A worker without the session's files may cancel it, and must not record their absence as its work.
  const canSee = open && !(await missingFiles({ store: step.store, home, session: step.session }));
  const now = canSee && (await takeSnapshot(home, await rootSession(step)));
  if (!now || "off" in now) return;
  const [last, ...others] = intervalsOf(step.turn.snapshot).map(({ tree, after = now.tree }) => ({ tree, after }));
  if (last) step.turn.snapshot = { ...last, others };
}

/** A subagent's snapshots are kept under its root's name, since a rewind is of the root's turns. */
function rootSession(step: StepDraft): Promise<Session> | Session {
  return step.session.parent ? loadSession(step, rootOf(step.session)) : step.session;
}

export async function subagentsOfTurn({
  store,
  session,
  turn,
}: Pick<StepDraft, "store" | "session" | "turn">): Promise<Session[]> {
  const subagents = await store.sessions.subagentsOf(session.id);
  const [first] = subagents.length > 0 ? await store.events.page(session.id, turn.afterEvent) : [];
  return subagents.filter(({ createdAt }) => first !== undefined && createdAt >= first.at);
}

/** Makes a subagent's effects part of its root's turn. */
function adopt(turn: TurnState, subagent: Session): void {
  const { snapshot, remoteCalls } = subagent.checkpoint.turn;
  if (remoteCalls) noteRemoteCalls(turn, remoteCalls);
  if (!snapshot || !turn.snapshot || "off" in snapshot) turn.snapshot = snapshot ?? turn.snapshot;
  else if (!("off" in turn.snapshot))
    turn.snapshot.others = [...(turn.snapshot.others ?? []), ...intervalsOf(snapshot)];
}
