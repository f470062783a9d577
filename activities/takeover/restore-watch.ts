import type { Client } from "@temporalio/client";
import {
  compareWithHistory,
  compareWithWitness,
  currentEpoch,
  noticeRestore,
} from "../../core/host/takeover/restores.ts";
import { callsSince } from "../../core/host/takeover/witness.ts";
import { signalSession } from "../../core/host/temporal.ts";
import { hasOpenTurn, isMidTurn } from "../../core/phases.ts";
import type { Position, Stamp, StepRef } from "../../core/protocol.ts";
import type { Session } from "../../core/session.ts";
import { holdTurn } from "../engine/control/hold.ts";
import type { Services } from "../engine/step/services.ts";
import { loadSession } from "../engine/step/step.ts";

/** A restore shows first in the sessions that were used last. Any other is compared when it is next signalled. */
const COMPARED_AT_START = 100;
const START_DEADLINE_MS = 10_000;

/** How a session stands before one of its activities does anything. */
export interface Standing {
  session: Session;
  stamp: Stamp;
  /** Set if it must be held first. It pauses the turn. */
  hold?(): Promise<Position>;
}

/** Keeps a worker from going on with a session whose store has gone back. */
export class RestoreWatch {
  readonly #services: Services;
  readonly #client: Client;
  #wokenIn: number | undefined;

  constructor(services: Services, client: Client) {
    this.#services = services;
    this.#client = client;
  }

  /** To be awaited before the worker polls, since a call's retry may come from a workflow that is far ahead. */
  async start(): Promise<void> {
    const { store, log } = this.#services;
    const open = (await store.sessions.list({ limit: COMPARED_AT_START })).filter(isMidTurn);
    const compareAll = (): Promise<unknown> =>
      Promise.all(open.map((session) => compareWithHistory(store, this.#client, session)));
    await this.#client
      .withDeadline(Date.now() + START_DEADLINE_MS, compareAll)
      .catch((error: unknown) => log.warn({ err: error }, "Cannot compare the store with Temporal's histories"));
    this.#wakeSuspects(await currentEpoch(store));
  }

  /** `seen` is where the session's workflow last saw it. */
  async standing(sessionId: string, seen?: Omit<StepRef, "sessionId">): Promise<Standing> {
    const { store } = this.#services;
    let [epoch, session] = await Promise.all([currentEpoch(store), loadSession(this.#services, sessionId)]);
    if (seen && (await compareWithWitness(store, session, seen, epoch))) epoch = await currentEpoch(store);
    this.#wakeSuspects(epoch);
    if (epoch > 0 && (await this.#hasRunBefore(session, epoch))) await store.epochs.addSuspect(session, 0);
    const stamp = { trace: session.traceId.slice(0, 12), epoch };
    const suspect = epoch > 0 && hasOpenTurn(session.checkpoint) ? await store.epochs.suspect(sessionId) : undefined;
    if (!suspect) return { session, stamp };
    const hold = async (): Promise<Position> => {
      const { calls, unseen } = await callsSince(this.#client, session, suspect, epoch);
      const position = await holdTurn(this.#services, sessionId, epoch, calls, unseen);
      await store.epochs.dropSuspect(sessionId);
      return position;
    };
    return { session, stamp, hold };
  }

  /** An activity ends only once its call has an outcome. If the store has none, it has gone back within one step. */
  async checkFinished(finished: string[], { next, stamp }: Position): Promise<boolean> {
    const { store } = this.#services;
    for (const { id } of next.kind === "script" ? next.calls : []) {
      if (!finished.includes(id) || !(await store.calls.isOpen(id))) continue;
      await noticeRestore(store, stamp?.epoch ?? 0);
      return false;
    }
    return true;
  }

  /** A script that goes on after a restore makes its subagents again, under the ids that they had. */
  async #hasRunBefore(session: Session, epoch: number): Promise<boolean> {
    if (!session.parent || session.step > 0) return false;
    const { checkpoint } = await loadSession(this.#services, session.parent.rootId);
    if (checkpoint.restored?.turn !== checkpoint.turn.number) return false;
    return (await callsSince(this.#client, session, { step: 0, epoch: 0 }, epoch)).calls.length > 0;
  }

  /** A session is held by its own workflow, so that has to run. */
  #wakeSuspects(epoch: number): void {
    if (epoch === 0 || epoch === this.#wokenIn) return;
    this.#wokenIn = epoch;
    const { store, log } = this.#services;
    const wakeAll = async (): Promise<void> => {
      const ids = await store.epochs.suspectIds();
      if (ids.length > 0) log.warn({ sessions: ids.length }, "The store has been restored. Its open sessions are held");
      for (const id of ids) {
        const session = await store.sessions.get(id);
        // A subagent that has not begun waits for its caller to start it.
        if (!session || !isMidTurn(session) || (session.parent && session.step === 0)) continue;
        await signalSession(this.#client, session, "wake");
      }
    };
    wakeAll().catch((error: unknown) => log.warn({ err: error }, "Some sessions will be held only at their next step"));
  }
}
