import type { SessionEvent } from "../../core/events.ts";
import { type ExportedSession, readExportFile, valuesOf } from "../history/export-format.ts";
import type { Store } from "../../core/host/store/index.ts";
import type { Hash } from "../../core/json.ts";
import { scriptOf } from "../../core/phases.ts";
import type { Checkpoint, ScriptRun, Session } from "../../core/session.ts";
import { settingsSchema } from "../../core/settings/index.ts";
import { wholeLog } from "../history/inherited.ts";
import { findSession } from "../sessions/lookup.ts";

export interface RecordedScript {
  /** From 1: the session's scripts in order, then its subagents'. */
  number: number;
  sessionId: string;
  id: string;
  summary: string;
  startedAt: number;
  journal: Hash;
}

/** All that a replay needs of a session, from the store or from an exported file. */
export interface Recording {
  sessionId: string;
  workspace: string;
  settings: Hash;
  scripts: RecordedScript[];
  /** The session's own log. */
  events(): AsyncIterable<SessionEvent> | Iterable<SessionEvent>;
  /** A chain's values, oldest first. */
  readChain<Value>(head: Hash): AsyncIterable<Value>;
}

interface Source {
  id: string;
  workspace: string;
  checkpoint: Pick<Checkpoint, "settings">;
  unfinished?: ScriptRun;
  events: Recording["events"];
}

/** @internal */
export async function recordingInStore(store: Store, sessionId: string): Promise<Recording> {
  const session = await findSession(store, sessionId);
  const sourceOf = (stored: Session): Source => ({
    ...stored,
    unfinished: scriptOf(stored.checkpoint.turn),
    events: () => wholeLog(store, stored),
  });
  const subagents = (await store.sessions.subagentsOf(session.id)).sort((a, b) => a.createdAt - b.createdAt);
  return recordingOf(sourceOf(session), subagents.map(sourceOf), (head) => store.records.readChain(head));
}

export function recordingInFile(path: string): Promise<Recording> {
  const exported = readExportFile(path);
  const subagents = exported.subagents.toSorted((a, b) => a.createdAt - b.createdAt);
  const sourceOf = (session: ExportedSession): Source => ({ ...session, events: () => session.events });
  return recordingOf(sourceOf(exported.session), subagents.map(sourceOf), (head) => valuesOf(exported, head));
}

async function recordingOf(
  session: Source,
  subagents: Source[],
  readChain: Recording["readChain"],
): Promise<Recording> {
  const scripts: RecordedScript[] = [];
  for (const { id: sessionId, unfinished, events } of [session, ...subagents]) {
    let started: Pick<RecordedScript, "id" | "summary" | "startedAt"> | undefined;
    const keep = (id: string, journal: Hash): void => {
      if (started?.id === id) scripts.push({ number: scripts.length + 1, sessionId, ...started, journal });
      started = undefined;
    };
    for await (const event of events()) {
      if (event.type === "tool_call" && event.script)
        started = { id: event.id, summary: event.summary, startedAt: event.at };
      else if (event.type === "tool_result" && event.journal) keep(event.id, event.journal);
    }
    if (unfinished) keep(unfinished.id, unfinished.journal);
  }
  return {
    sessionId: session.id,
    workspace: session.workspace,
    settings: session.checkpoint.settings,
    scripts,
    events: session.events,
    readChain,
  };
}

/** The packages that the session's scripts could import. */
export async function importsOf({ readChain, settings }: Recording): Promise<string[]> {
  let stored: unknown;
  for await (const record of readChain(settings)) stored = record;
  return settingsSchema.pick({ imports: true }).strip().parse(stored).imports;
}
