import { writeFile } from "node:fs/promises";
import { UsageError } from "../../core/errors.ts";
import { type TimedEvent, timed } from "../../core/events.ts";
import { releaseEnvironment } from "../../core/host/environment/release.ts";
import { writeEnvironment } from "../../core/host/environment/saved.ts";
import { sealVariables } from "../../core/host/environment/sealed.ts";
import { isFolder } from "../../core/host/files/look.ts";
import { hasOpenTurn } from "../../core/phases.ts";
import { damagedExport, type ExportedSession, readExportFile } from "./export-format.ts";
import { databaseFile, removeFiles } from "../../core/host/history/session-files.ts";
import { checkpointAfter, type PastTurn } from "../../core/host/history/turns.ts";
import { recordOf, type StoredRecord } from "../../core/host/store/records.ts";
import { Retention, type SessionWithLog } from "../../core/host/store/retention.ts";
import { type Hash, isJsonObject } from "../../core/json.ts";
import { identityOf, type SessionOrigin, type TurnRecord } from "../../core/session.ts";
import { storedSettingsSchema } from "../../core/settings/stored.ts";
import { oneLine } from "../../core/text.ts";
import type { Message } from "../../core/transcript.ts";
import type { Backend } from "../sessions/backend.ts";
import { newOrigin } from "../sessions/lookup.ts";
import { resolveWorkspace, type SettingsOptions, settleSettings } from "../sessions/turn-settings.ts";
import { ImportChecks } from "./import-checks.ts";
import { importedSettings } from "./import-settings.ts";

/** Without `workspace`, the session keeps its folder if that exists here, and otherwise takes the current one. */
export interface ImportOptions extends Pick<SettingsOptions, "workspace" | "configFile" | "mcpConfig"> {
  /** Default: the id in the file. */
  id?: string;
}

export interface ImportResult {
  sessionId: string;
  workspace: string;
  /** What of the file was left out. */
  warnings: string[];
}

const NO_SNAPSHOT = { off: "its snapshot was not imported" };

export async function importSession(backend: Backend, path: string, options: ImportOptions): Promise<ImportResult> {
  const { store, taskQueue, home } = backend;
  const file = readExportFile(path);
  const checks = new ImportChecks(file, path);
  const { session } = file;
  const remote = backend.isRemote(taskQueue);
  const workspace = resolveWorkspace(
    options.workspace ?? (remote || isFolder(session.workspace) ? session.workspace : "."),
    remote,
  );
  const root = newOrigin(options.id ?? session.id, workspace, taskQueue);

  const local = await settleSettings({
    ...options,
    user: session.user,
    workspace,
    env: backend.env,
    usesModel: false,
    remote,
  });
  const theirs = checks.read(session.checkpoint.settings, "the settings", storedSettingsSchema);
  const { settings, ignored } = importedSettings(local.settings, theirs);
  const settingsRecord = recordOf(settings);
  const warnings = [...local.warnings];
  if (ignored.length > 0)
    warnings.push(
      `This machine's settings apply in place of the file's: ${ignored.join(", ")}. To add to them, give --config or --mcp-config with the next prompt.`,
    );
  if (remote && file.database.length > 0)
    warnings.push("Its SQL database was left out. To keep it, import on the machine that runs the session.");
  if (file.database.length === 0 && session.events.some(usesOwnDatabase))
    warnings.push(
      "The session used its SQL database, but the file has none. To keep its tables, export it again on the machine that runs it.",
    );
  const unset = session.secrets ?? [];
  if (session.user !== undefined) {
    const advice =
      unset.length > 0
        ? ` Its secrets are not in the file, so give them with its next turn: ${oneLine(unset.join(", "), 400)}.`
        : "";
    warnings.push(`The session acts for the user "${session.user}", with the context that the file gives.${advice}`);
  }
  if (!hasEnded(session))
    warnings.push(`Turn ${session.checkpoint.turn.number} had not ended, so the conversation goes on from before it.`);

  // A fork's past names its parent's subagents, which keep their ids.
  const rename = (id: string): string =>
    id === session.id || id.startsWith(`${session.id}.sub-`) ? root.id + id.slice(session.id.length) : id;
  const adopt = (exported: ExportedSession, origin: SessionOrigin): SessionWithLog =>
    land(
      exported,
      { ...origin, ...identityOf(session), createdAt: exported.createdAt },
      checks,
      settingsRecord.hash,
      rename,
    );
  const main = adopt(session, root);
  const subagents = file.subagents.map((subagent): SessionWithLog => {
    const { id, parent } = subagent;
    if (!parent || !id.startsWith(session.id) || !/^\.sub-\w{1,40}$/.test(id.slice(session.id.length)))
      throw damagedExport(path, `"${oneLine(id)}" is not a subagent of ${oneLine(session.id)}`);
    const link = { ...parent, sessionId: rename(parent.sessionId), rootId: root.id };
    return adopt(subagent, { ...newOrigin(undefined, workspace, taskQueue), id: rename(id), parent: link });
  });

  // The worker's own values must not stand in for the user's.
  main.secrets = sealVariables(backend.env, {
    added: Object.fromEntries(unset.map((name) => [name, null])),
    secrets: {},
  });
  main.emitted = file.emitted;
  main.records = [...file.records.values(), settingsRecord, ...main.records];
  if (workspace !== session.workspace) announceMove(main);
  for (const text of warnings) main.events.push(timed({ type: "notice", level: "warning", text }));
  const retention = new Retention(store.database);
  if (!(await retention.adopt([main, ...subagents])))
    throw new UsageError(`There is already a session ${root.id}. Import this one under another id, with --id.`);
  try {
    writeEnvironment(home, root.id, local.env);
    await releaseEnvironment(store, home, root.id, true);
    if (!remote && file.database.length > 0) await writeFile(databaseFile(home, root.id), file.database);
  } catch (error) {
    await retention.remove(root.id);
    await removeFiles(home, root.id);
    throw error;
  }
  return { sessionId: root.id, workspace, warnings };
}

function usesOwnDatabase(event: TimedEvent): boolean {
  return (
    event.type === "tool_call" && event.name === "sql" && isJsonObject(event.arguments) && !event.arguments.db_path
  );
}

function hasEnded({ checkpoint }: ExportedSession): boolean {
  return !hasOpenTurn(checkpoint);
}

/** Every past turn takes the new settings too, or a fork or rewind would bring the file's own back. */
function land(
  exported: ExportedSession,
  origin: SessionOrigin,
  checks: ImportChecks,
  settings: Hash,
  rename: (id: string) => string,
): SessionWithLog {
  const { checkpoint: was, step } = exported;
  const records: StoredRecord[] = [];
  let last: PastTurn | undefined;
  for (const { number, conversation, snapshot, remoteCalls } of checks.turnsOf(exported)) {
    const turn: TurnRecord = { number, step, conversation: { ...conversation, settings }, remoteCalls };
    if (snapshot) turn.snapshot = NO_SNAPSHOT;
    const record = recordOf(turn, last?.hash);
    records.push(record);
    last = { ...turn, hash: record.hash };
  }
  const checkpoint = checkpointAfter(last, { settings, title: oneLine(was.title) }, exported.events.length);
  checkpoint.usage = was.usage;
  if (hasEnded(exported)) {
    checkpoint.state = was.state;
    checkpoint.turn = { ...checkpoint.turn, ...was.turn, number: checkpoint.turn.number };
  }
  const events = exported.events.map(({ seq: _, ...event }): TimedEvent =>
    event.type === "tool_call" && event.subagent ? { ...event, subagent: rename(String(event.subagent)) } : event,
  );
  return { origin, checkpoint, records, events, step };
}

/** The system prompt is frozen, and names the old folder. */
function announceMove({ origin, checkpoint, records }: SessionWithLog): void {
  if (!checkpoint.prefix) return;
  const text = `This conversation has moved. The workspace is now ${origin.workspace}, and its files may differ.`;
  const record = recordOf({ role: "user", content: [{ type: "text", text }] } satisfies Message, checkpoint.transcript);
  records.push(record);
  checkpoint.transcript = record.hash;
}
