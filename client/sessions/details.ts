import { sessionFolder } from "../../core/host/paths.ts";
import { listProcesses, type ProcessInfo } from "../../core/host/processes/index.ts";
import { describeSandbox } from "../../core/host/sandboxes/describe.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { PromptContent, ScriptSource, Session } from "../../core/session.ts";
import { mediaNames, textOf } from "../../core/transcript.ts";
import type { SandboxInfo } from "../../core/slash-reports.ts";
import type { Usage } from "../../core/usage.ts";
import type { Backend } from "./backend.ts";
import { resultOf, type SessionSummary, summaryOf, type TurnResult } from "./lookup.ts";
import { storedSettings } from "./turn-settings.ts";

/** A prompt or a script that has been sent, and that no turn has taken in yet. */
export interface QueuedInput {
  kind: "prompt" | "script";
  text: string;
  /** The names of a prompt's images, sounds and PDFs. */
  media: string[];
}

/** A session, with the result of its current or last turn. */
export interface SessionDetails extends Omit<SessionSummary, "usage">, TurnResult {
  /** What began that turn. */
  turnKind: "prompt" | "script" | "compact";
  /** The oldest first. */
  queued: QueuedInput[];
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
  /** Null until a command has needed one. Known only on the session's own host. */
  sandbox: SandboxInfo | null;
  uiUrl: string | null;
}

async function queuedIn({ inputs, records }: Store, { id, checkpoint, lastInput }: Session): Promise<QueuedInput[]> {
  const unread = lastInput > checkpoint.inbox ? await inputs.after(id, checkpoint.inbox) : [];
  const queued: QueuedInput[] = [];
  for (const input of [...checkpoint.queue, ...unread]) {
    if (input.kind === "script")
      queued.push({ kind: "script", text: (await records.get<ScriptSource>(input.script)).source, media: [] });
    if (input.kind !== "prompt") continue;
    const content = await records.get<PromptContent>(input.content);
    queued.push({ kind: "prompt", text: textOf(content), media: mediaNames(content) });
  }
  return queued;
}

export async function detailsOf(backend: Backend, session: Session): Promise<SessionDetails> {
  const { store, home } = backend;
  const { id, traceId, taskQueue, lastEvent, checkpoint } = session;
  const { provider, model, sandbox } = await storedSettings(store, session);
  return {
    ...(await summaryOf(store, session)),
    ...(await resultOf(store, session)),
    turnKind: checkpoint.turn.kind,
    queued: await queuedIn(store, session),
    totalUsage: checkpoint.usage,
    provider: provider ?? null,
    model: model ?? null,
    traceId,
    runId: checkpoint.turn.runId,
    taskQueue,
    lastEvent,
    processes: await listProcesses(sessionFolder(home, id), backend.env),
    sandbox: await describeSandbox(store, home, session, sandbox, backend.env),
    uiUrl: await backend.uiUrl(id),
  };
}
