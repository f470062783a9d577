import { describeError, UsageError } from "../../core/errors.ts";
import { MissingKey } from "../../core/host/encryption/keyring.ts";
import { StoreError } from "../../core/host/store/database.ts";
import { homeOf } from "../../core/host/paths.ts";
import { missingFiles } from "../../core/host/takeover/local-files.ts";
import type { Hash, Json } from "../../core/json.ts";
import type { HostReply, HostRequest, UnstoredSession } from "../../core/host-request.ts";
import { firstCheckpoint, identityOf, type Session } from "../../core/session.ts";
import { NeedsAnotherWorker } from "../engine/needs-another-worker.ts";
import type { Services } from "../engine/step/services.ts";
import { loadSession } from "../engine/step/step.ts";
import type { HostCommand } from "../engine/step/host-command.ts";
import { resolveCall } from "../engine/control/resolve.ts";
import { checkJob, planScript, previewAmend } from "../engine/script/dry-runs.ts";
import { fileCommands } from "./files.ts";
import { historyCommands } from "./history.ts";
import { slashCommands } from "./slash.ts";
import { listTools, searchTools } from "./tools.ts";

const COMMANDS: Record<string, HostCommand> = {
  tools: async (_, { toolbox }) => listTools(await toolbox()),
  searchTools,
  "unfit-rules": async (_, { toolbox }) => (await toolbox()).unfitRules,
  plan: planScript,
  previewAmend,
  checkJob,
  resolve: resolveCall,
  ...fileCommands,
  ...historyCommands,
  ...slashCommands,
};

/** These are better run where the session's files are, but must still work when those are lost. */
const NEED_NO_FILES = new Set(["tools", "searchTools", "resolve", "release"]);

/** With `isPatient`, it throws if another worker would do better. Without, the client is told what is missing. */
export async function runHostCommand(
  services: Services,
  requestId: Hash,
  signal: AbortSignal,
  isPatient = false,
): Promise<Hash> {
  const { records } = services.store;
  let reply: HostReply;
  try {
    const { command, args, sessionId, unstored } = await records.peek<HostRequest>(requestId);
    const session = unstored
      ? await blankSession(services, sessionId, unstored)
      : await loadSession(services, sessionId);
    const toolbox = (): ReturnType<Services["toolboxes"]["inspect"]> => services.toolboxes.inspect(session, unstored);
    const context = (): ReturnType<Services["toolboxes"]["contextOf"]> =>
      services.toolboxes.contextOf(session, unstored);
    const run = COMMANDS[command];
    if (!run) throw new UsageError(`This host's worker does not know "${command}". Upgrade it.`);
    const missing = await missingFiles({ store: services.store, home: homeOf(services.env), session });
    if (missing && (isPatient || !NEED_NO_FILES.has(command))) throw NeedsAnotherWorker.forFiles(missing);
    reply = { value: ((await run(args, { services, session, toolbox, context, requestId, signal })) ?? null) as Json };
  } catch (error) {
    if (isPatient && error instanceof NeedsAnotherWorker) throw error;
    // A person waits for the answer, and a key does not turn up by itself.
    if (signal.aborted || (error instanceof StoreError && !(error instanceof MissingKey))) throw error;
    reply = { error: describeError(error) };
  }
  return records.post(reply);
}

export async function blankSession({ store }: Services, id: string, unstored: UnstoredSession): Promise<Session> {
  const { workspace } = unstored;
  const projectRules = await store.permissions.of({ workspace });
  const counters = {
    createdAt: 0,
    updatedAt: 0,
    step: 0,
    lastEvent: 0,
    lastInput: 0,
    secretsVersion: 0,
    interruptions: 0,
  };
  return {
    ...identityOf(unstored),
    id,
    workspace,
    taskQueue: "",
    traceId: "",
    checkpoint: firstCheckpoint("", ""),
    rules: [],
    projectRules,
    ...counters,
  };
}
