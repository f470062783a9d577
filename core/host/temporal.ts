import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Client } from "@temporalio/client";
import type { ClientConnectConfig } from "@temporalio/envconfig";
import { messageOf, UsageError } from "../errors.ts";
import { CONVERSATION_WORKFLOW, type SignalName, WORKFLOW_TASK_TIMEOUT_MS } from "../protocol.ts";
import type { Session } from "../session.ts";
import { pickVariables } from "./environment/variables.ts";
import { createOnce } from "./files/create-once.ts";
import { type Environment, homeOf, makePrivateFolder } from "./paths.ts";

/** The queue that this home's worker serves. Its name is random, so homes that share a server never share work. */
export function homeTaskQueue(env: Environment): string {
  const file = join(makePrivateFolder(homeOf(env)), "task-queue");
  createOnce(file, `perdure-${randomBytes(5).toString("hex")}`);
  return readFileSync(file, "utf8").trim();
}

/** Whether the environment names a Temporal server, so that the local one is not wanted. */
export function namesTemporalServer(env: Environment): boolean {
  return Boolean(env.TEMPORAL_ADDRESS || env.TEMPORAL_PROFILE || env.TEMPORAL_CONFIG_FILE);
}

/**
 * The environment in which to connect to the stack's server at `address`. A key or a certificate with no server named
 * is meant for other work. It would turn TLS on, which the local server does not speak.
 */
export function withStackAddress(env: Environment, address: string | undefined): Environment {
  const isCredential = (name: string): boolean => /^TEMPORAL_(API_KEY$|TLS|GRPC_META_)/.test(name);
  const kept = namesTemporalServer(env) ? env : pickVariables(env, (name) => !isCredential(name));
  return { ...kept, TEMPORAL_ADDRESS: address ?? env.TEMPORAL_ADDRESS };
}

/** The environment with the address that its Temporal profile names, if it names a server only that way. */
export async function withProfileAddress(env: Environment): Promise<Environment> {
  if (env.TEMPORAL_ADDRESS || !namesTemporalServer(env)) return env;
  return { ...env, TEMPORAL_ADDRESS: (await temporalConfig(env)).connectionOptions.address ?? "localhost:7233" };
}

/** Address, namespace, TLS and API key, as Temporal's own environment configuration defines them. */
export async function temporalConfig(env: Environment): Promise<ClientConnectConfig & { namespace: string }> {
  const { loadClientConnectConfig } = await import("@temporalio/envconfig");
  const variables = Object.entries(env).filter((entry): entry is [string, string] => Boolean(entry[1]));
  try {
    const config = loadClientConnectConfig({
      overrideEnvVars: Object.fromEntries(variables),
      // A profile that the user keeps for other work must not reach a server that was named by address alone.
      disableFile: !env.TEMPORAL_PROFILE && !env.TEMPORAL_CONFIG_FILE,
    });
    return { ...config, namespace: config.namespace ?? "default" };
  } catch (error) {
    throw new UsageError(`Cannot read Temporal's configuration: ${messageOf(error)}. Check the TEMPORAL_* variables.`);
  }
}

/** Starts the session's workflow if it is not running: it then loads its checkpoint from the store. */
export async function signalSession(
  client: Client,
  session: Session,
  signal: SignalName,
  { title, input }: { title?: string; input?: number } = {},
): Promise<void> {
  await client.workflow.signalWithStart(CONVERSATION_WORKFLOW, {
    workflowId: session.id,
    taskQueue: session.taskQueue,
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
    staticSummary: session.checkpoint.title || title,
    signal,
    signalArgs: [input],
  });
}
