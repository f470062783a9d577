// Notices that the store has gone back, and marks the sessions that a worker must then hold.
import type { Client } from "@temporalio/client";
import { isMidTurn } from "../../phases.ts";
import type { StepRef } from "../../protocol.ts";
import type { Session } from "../../session.ts";
import type { Store } from "../store/index.ts";
import { lastPosition } from "./witness.ts";

/** Ends the epoch `last`, and makes suspects of all open sessions. `seen` is a later epoch, which the store has lost. */
export async function noticeRestore(store: Store, last: number, seen = 0): Promise<void> {
  const open = (await store.sessions.list()).filter(isMidTurn);
  for (const { id } of open.slice()) open.push(...(await store.sessions.subagentsOf(id)).filter(isMidTurn));
  const number = Math.max(Date.now(), last + 1, seen + 1);
  await store.epochs.begin({ number, copy: await store.database.copyId() }, last, open);
}

/** The store's epoch. A new one begins if the database is a copy, which tells of a restore even if Temporal has gone back too. */
export async function currentEpoch(store: Store): Promise<number> {
  const [{ number, copy }, actual] = await Promise.all([store.epochs.current(), store.database.copyId()]);
  if (copy === actual) return number;
  await (copy === null ? store.epochs.noteFirstCopy(actual) : noticeRestore(store, number));
  return (await store.epochs.current()).number;
}

/**
 * Compares a session with where Temporal saw it, and says whether that was ahead. The session must have been read
 * after that, since a store that was never restored is then never behind.
 */
export async function compareWithWitness(
  store: Store,
  session: Session,
  { after, stamp }: Omit<StepRef, "sessionId">,
  epoch: number,
): Promise<boolean> {
  const seen = stamp?.epoch ?? 0;
  if (stamp && !session.traceId.startsWith(stamp.trace)) return false;
  if (seen <= epoch && after <= session.step) return false;
  // The session has been held, and its workflow has yet to hear of that.
  if (seen < epoch && session.checkpoint.restored?.epoch === epoch) return false;
  if (seen >= epoch) await noticeRestore(store, epoch, seen);
  // Also if it was idle when the store was saved: it has had turns since.
  await store.epochs.addSuspect(session, Math.min(seen, epoch));
  return true;
}

/** For a workflow that cannot speak for itself: it may have ended, and a new one would know nothing. */
export async function compareWithHistory(store: Store, client: Client, session: Session): Promise<void> {
  const position = await lastPosition(client, session);
  if (!position) return;
  const [epoch, now] = await Promise.all([currentEpoch(store), store.sessions.get(session.id)]);
  if (now) await compareWithWitness(store, now, { after: position.step, stamp: position.stamp }, epoch);
}
