import { randomUUID } from "node:crypto";
import { UsageError } from "../../core/errors.ts";
import { waitFor } from "../../core/host/store/changes.ts";
import { isMidTurn, scriptOf } from "../../core/phases.ts";
import { isActive, type Session } from "../../core/session.ts";
import type { Backend } from "./backend.ts";
import { approvePending, currentUser } from "./decisions.ts";
import type { Prompt } from "../media/prompt.ts";
import { currentResult, findSession, NothingToResume, resultOf, type TurnResult } from "./lookup.ts";
import { placeInLog, submit, type TurnOptions } from "./submit.ts";
import { Turn } from "./turn.ts";

/** How long `cancel` and `pause` wait to see their effect. After that, it still takes effect later. */
const PATIENCE_MS = { cancel: 30_000, pause: 5000 };

export async function stop(backend: Backend, session: Session, signal: "cancel" | "pause"): Promise<TurnResult> {
  const { store } = backend;
  const hasStopped = (now: Session): boolean => !(signal === "pause" ? isActive(now) : isMidTurn(now));
  if (hasStopped(session)) return resultOf(store, session);
  // The workflow may not have heard of the newest input, if it has ended or its sender died.
  await backend.signal(session, "wake", { input: session.lastInput });
  await backend.signal(session, signal);
  const patience = AbortSignal.timeout(PATIENCE_MS[signal]);
  const tookEffect = async (): Promise<boolean> => {
    const now = await findSession(store, session.id);
    return patience.aborted || hasStopped(now) || (signal === "cancel" && now.checkpoint.cancelledAt > session.step);
  };
  await waitFor(store, session.id, tookEffect);
  return currentResult(store, session.id);
}

/** To resume a script is to amend it, which takes one that has run. */
function checkResumable(session: Session): void {
  const { state, turn } = session.checkpoint;
  if (isMidTurn(session) || !turn.hasNotRun) return;
  throw new NothingToResume(
    state === "failed"
      ? "There is nothing to resume: the last script was refused before it ran. Fix it first."
      : "There is nothing to resume: the last script was cancelled before it began. Run it again.",
  );
}

export async function resume(
  backend: Backend,
  session: Session,
  prompt: Prompt | undefined,
  options: TurnOptions,
): Promise<Turn> {
  if (prompt === undefined) {
    // A stored request would have the session count as running until a worker had found it to be for nothing.
    if (!isActive(session) && session.checkpoint.state === "completed") return attach(backend, session, {});
    const after = async (): Promise<void> => {
      await reviveSubagents(backend, session, options);
      if (options.yes) await approvePending(backend, session, options.by);
    };
    return submit(backend, { kind: "resume", first: () => checkResumable(session), after }, options);
  }
  return submit(backend, { kind: "prompt", prompt, first: () => stop(backend, session, "cancel") }, options);
}

export interface AttachOptions extends Pick<TurnOptions, "signal" | "yes"> {
  /** The `input` of an earlier `Turn`, to follow that one, whatever the session has done since. */
  input?: number;
}

/** Follows the current turn from its start, or gives the last one again. It also revives a workflow that was terminated. */
export async function attach(backend: Backend, session: Session, { signal, yes, input }: AttachOptions): Promise<Turn> {
  const receipt = input === undefined ? undefined : await backend.store.inputs.receiptOf(session.id, input);
  if (input !== undefined && !receipt) throw new UsageError(`The session ${session.id} has had no input ${input}.`);
  const { state, turn } = session.checkpoint;
  if (yes && state === "running")
    await backend.store.inputs.add(session.id, randomUUID(), { kind: "approve", by: currentUser() }, []);
  if (isActive(session)) await backend.signal(session, "wake", { input: session.lastInput });
  await reviveSubagents(backend, session, { yes });
  if (yes && state === "running") await approvePending(backend, session);
  if (receipt) return new Turn(backend, session, placeInLog(receipt), { signal });
  const after = isActive(session) && state !== "running" ? session.lastEvent : turn.afterEvent;
  return new Turn(backend, session, { input: session.lastInput, after, stopsAfter: session.lastEvent }, { signal });
}

async function reviveSubagents(
  backend: Backend,
  session: Session,
  { yes, by = currentUser() }: Pick<TurnOptions, "yes" | "by">,
): Promise<void> {
  const { sessions, inputs } = backend.store;
  for (const id of scriptOf(session.checkpoint.turn)?.subagents ?? []) {
    const subagent = await sessions.get(id);
    if (subagent?.checkpoint.state !== "running") continue;
    if (yes) await inputs.add(id, randomUUID(), { kind: "approve", by }, []);
    await backend.signal(subagent, "wake");
    await reviveSubagents(backend, subagent, { yes, by });
  }
}
