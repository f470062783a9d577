import { UsageError } from "../../core/errors.ts";
import { timed } from "../../core/events.ts";
import { inheritFiles } from "../../core/host/history/session-files.ts";
import { checkpointAfter, type PastTurn, turnsBack } from "../../core/host/history/turns.ts";
import { Retention } from "../../core/host/store/retention.ts";
import { identityOf, type Session } from "../../core/session.ts";
import { isHosted } from "../../core/settings/processes.ts";
import { plural } from "../../core/text.ts";
import type { Backend } from "../sessions/backend.ts";
import { callHost } from "../sessions/host.ts";
import { findSession, idTaken, newOrigin } from "../sessions/lookup.ts";
import { storedSettings } from "../sessions/turn-settings.ts";
import { findRoot } from "./root.ts";

export interface ForkOptions {
  /** The fork's id. */
  id?: string;
  /** The last turn to keep, from 1. Default: the last one that has finished. */
  turn?: number;
}

export async function fork(backend: Backend, sessionId: string, options: ForkOptions): Promise<{ sessionId: string }> {
  const { store, home } = backend;
  const parent = await findRoot(backend, sessionId);
  const turn = await findTurn(backend, parent, options.turn);
  const ancestors = [{ sessionId: parent.id, turn: turn.number, step: turn.step, lastEvent: parent.lastEvent }];
  const origin = { ...newOrigin(options.id, parent.workspace, parent.taskQueue), ...identityOf(parent), ancestors };
  const note = isHosted((await storedSettings(store, parent)).sandbox)
    ? " The hosted workspace is not copied: the fork starts in a new sandbox."
    : "";
  const text = `Forked from ${parent.id} after turn ${turn.number}, with its conversation and stored values.${note}`;
  const retention = new Retention(store.database);
  const made = await retention.fork(parent, turn.step, {
    origin,
    checkpoint: checkpointAfter(turn, parent.checkpoint, 0),
    records: [],
    rules: parent.rules,
    secrets: await store.secrets.of(parent.id),
    events: [timed({ type: "notice", level: "info", text })],
  });
  if (!made) {
    await findSession(store, parent.id);
    throw idTaken(origin.id);
  }
  try {
    if (backend.isRemote(parent.taskQueue)) await callHost(backend, { sessionId: origin.id }, "inherit", parent.id);
    else await inheritFiles(home, parent.id, origin.id);
  } catch (error) {
    await retention.remove(origin.id);
    throw error;
  }
  return { sessionId: origin.id };
}

async function findTurn({ store }: Backend, { id, checkpoint }: Session, number?: number): Promise<PastTurn> {
  let last: number | undefined;
  for await (const turn of turnsBack(store.records, checkpoint.pastTurns)) {
    last ??= turn.number;
    if (turn.number === (number ?? last)) return turn;
  }
  throw new UsageError(
    last === undefined
      ? `The session ${id} has no finished turn to fork from. Let its turn end, or cancel it.`
      : `The session ${id} has ${plural(last, "finished turn")}. Name one from 1 to ${last}.`,
  );
}
