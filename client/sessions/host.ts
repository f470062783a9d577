import { randomBytes, randomUUID } from "node:crypto";
import { rmSync } from "node:fs";
import { UnavailableError, UsageError } from "../../core/errors.ts";
import { turnEnvironment, writeEnvironment } from "../../core/host/environment/saved.ts";
import {
  NO_VARIABLES,
  type OwnVariables,
  sealVariables,
  withOwnVariables,
} from "../../core/host/environment/sealed.ts";
import { type Environment, sessionFolder, unstoredPrefixOf } from "../../core/host/paths.ts";
import type { HostReply, HostRequest } from "../../core/host-request.ts";
import type { Hash, Json } from "../../core/json.ts";
import { HOST_COMMAND_WORKFLOW, WORKFLOW_TASK_TIMEOUT_MS } from "../../core/protocol.ts";
import { type Identity, identityOf } from "../../core/session.ts";
import type { Settings } from "../../core/settings/index.ts";
import type { Backend } from "./backend.ts";
import { checkIdentity } from "./identity.ts";
import { findSession } from "./lookup.ts";
import { newVariables, savedPart, type UserOptions, withMovedSecrets } from "./secrets.ts";
import { placeOf, type SettingsOptions, settleSettings } from "./turn-settings.ts";
import { hasWorker, noWorker } from "./watchdog.ts";

const WORKER_CHECK_MS = 5000;

/** A session, or without one the settings of a new session. */
export interface HostOptions extends SettingsOptions, UserOptions {
  sessionId?: string;
}

/** Runs a command on the host of a session, or without one on the host that a new session with these settings would have. */
export async function callHost<Result>(
  backend: Backend,
  target: HostOptions,
  command: string,
  args: Json = null,
): Promise<Result> {
  if (target.sessionId !== undefined) {
    const session = await findSession(backend.store, target.sessionId);
    const { id, taskQueue } = session;
    checkIdentity(session, target);
    // Between turns a session keeps no keys, so the command brings its own, for MCP servers among others.
    const env = savedPart(backend, session, backend.env, NO_VARIABLES);
    const lent = !turnEnvironment(backend.home, id) && writeEnvironment(backend.home, id, env, randomUUID());
    try {
      return await send(backend, taskQueue, { command, args, sessionId: id });
    } finally {
      if (lent) rmSync(lent, { force: true });
    }
  }
  const place = placeOf(backend, target.workspace);
  const own = newVariables(backend, target);
  const request = { ...target, ...place, env: withOwnVariables(place.env, own) };
  // What is offered can depend on the model, but a missing key is no reason to refuse, or to ask about trust twice.
  const { settings, env } = await settleSettings({ ...request, usesModel: true }).catch(() =>
    settleSettings({ ...request, confirmTrust: undefined, usesModel: false }),
  );
  const variables = withMovedSecrets(own, target, env);
  const host = {
    ...place,
    ...identityOf(target),
    settings,
    env: savedPart(backend, target, env, variables),
    variables,
  };
  return callNewHost(backend, host, command, args);
}

/** Where and how a session that is not stored yet would run. */
export interface NewHost extends Identity {
  workspace: string;
  taskQueue: string;
  settings: Settings;
  env: Environment;
  variables?: OwnVariables;
}

export async function callNewHost<Result>(
  backend: Backend,
  host: NewHost,
  command: string,
  args: Json = null,
): Promise<Result> {
  const { home } = backend;
  const { workspace, taskQueue, settings, env, variables } = host;
  const unstored = {
    ...identityOf(host),
    workspace,
    settings,
    secrets: variables && sealVariables(backend.env, variables),
  };
  const sessionId = unstoredPrefixOf(command) + randomBytes(6).toString("hex");
  writeEnvironment(home, sessionId, env);
  try {
    return await send(backend, taskQueue, { command, args, sessionId, unstored });
  } finally {
    rmSync(sessionFolder(home, sessionId), { recursive: true, force: true });
  }
}

async function send<Result>(backend: Backend, taskQueue: string, request: HostRequest): Promise<Result> {
  const { records } = backend.store;
  const client = await backend.temporal(taskQueue);
  const posted = await records.post(request);
  const workflow = await client.workflow.start(HOST_COMMAND_WORKFLOW, {
    workflowId: `command-${posted.slice(0, 16)}`,
    taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    workflowExecutionTimeout: "1 hour",
    staticSummary: request.command,
    args: [posted, request.command],
  });
  let unserved = false;
  const check = setInterval(async (): Promise<void> => {
    unserved = !(await hasWorker(client, taskQueue).catch(() => true));
    if (unserved) await workflow.terminate("No worker").catch(() => {});
  }, WORKER_CHECK_MS);
  try {
    const answer = (await workflow.result()) as Hash;
    const reply = await records.peek<HostReply>(answer);
    await records.discard(answer);
    if ("value" in reply) return reply.value as Result;
    throw reply.error.name === "UsageError"
      ? new UsageError(reply.error.message)
      : new UnavailableError(reply.error.message);
  } catch (error) {
    throw unserved ? new UnavailableError(noWorker(taskQueue)) : error;
  } finally {
    clearInterval(check);
    await records.discard(posted);
  }
}
