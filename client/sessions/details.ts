import { sessionFolder } from "../../core/host/paths.ts";
import { listProcesses, type ProcessInfo } from "../../core/host/processes/index.ts";
import type { Session } from "../../core/session.ts";
import type { Usage } from "../../core/usage.ts";
import type { Backend } from "./backend.ts";
import { resultOf, type SessionSummary, summaryOf, type TurnResult } from "./lookup.ts";
import { storedSettings } from "./turn-settings.ts";

/** A session, with the result of its current or last turn. */
export interface SessionDetails extends Omit<SessionSummary, "usage">, TurnResult {
  /** What began that turn. */
  turnKind: "prompt" | "script" | "compact";
  totalUsage: Usage;
  provider: string | null;
  model: string | null;
  traceId: string;
  runId: string;
  taskQueue: string;
  /** The `seq` of its newest event. */
  lastEvent: number;
  /** Known only on the session's own host. */
  processes: ProcessInfo[];
  uiUrl: string | null;
}

export async function detailsOf(backend: Backend, session: Session): Promise<SessionDetails> {
  const { store, home } = backend;
  const { id, traceId, taskQueue, lastEvent, checkpoint } = session;
  const { provider, model } = await storedSettings(store, session);
  return {
    ...(await summaryOf(store, session)),
    ...(await resultOf(store, session)),
    turnKind: checkpoint.turn.kind,
    totalUsage: checkpoint.usage,
    provider: provider ?? null,
    model: model ?? null,
    traceId,
    runId: checkpoint.turn.runId,
    taskQueue,
    lastEvent,
    processes: await listProcesses(sessionFolder(home, id)),
    uiUrl: await backend.uiUrl(id),
  };
}
